"""Has rattler-build render a recipe with the pins that it is given, and no others."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import psutil

from .rattler_cli import cause_in, outputs_in, recipe_arguments, without_certificates
from .rattler_json import Output

MAX_TEXT_BYTES = 1 << 20
MAX_JINJA_MEMORY = 256 << 20


class WrongRecipeError(Exception):
    def __init__(self, cause: str, line: int | None) -> None:
        super().__init__(cause)
        self.line = line


@dataclass(frozen=True)
class Renderer:
    folder: Path
    subdir: str
    build_subdir: str

    def render(self, recipe: Path, pins: Mapping[str, object]) -> list[Output]:
        """Return each output for each of its variants, in the order of building."""
        pins_file = self.folder / "pins.yaml"
        pins_file.write_text(json.dumps(pins, ensure_ascii=False), encoding="utf-8")
        search_path = os.pathsep.join(str(Path(sys.prefix, name)) for name in ("bin", "Library/bin"))
        program = shutil.which("rattler-build", path=search_path) or "rattler-build"
        command = [program, *recipe_arguments(recipe, pins_file, self.subdir, self.build_subdir)]
        command += ["--render-only", "--color=never", "--log-style=plain"]
        done = _run_in_little_memory(command, os.environ | without_certificates(recipe, pins, os.environ))
        if done.returncode:
            line = re.search(r"YAML: (\d+):\d+", done.stderr) or re.search(r"recipe\.yaml:(\d+)", done.stderr)
            raise WrongRecipeError(cause_in(done.stderr), int(line[1]) if line else None)
        outputs = outputs_in(done.stdout)
        if any(len(json.dumps(output["recipe"])) > MAX_TEXT_BYTES for output in outputs):
            raise WrongRecipeError(f"renders to more than the limit of {MAX_TEXT_BYTES >> 20} MiB", None)
        return outputs


def _run_in_little_memory(command: list[str], env: Mapping[str, str]) -> "subprocess.CompletedProcess[str]":
    """Watch what it uses. A kernel limit would count its threads' stacks, of which it has one per core."""
    pipe = subprocess.PIPE
    with psutil.Popen(command, env=env, stdout=pipe, stderr=pipe, encoding="utf-8") as child:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                printed = child.communicate(timeout=0.02)
                return subprocess.CompletedProcess(command, child.returncode, *printed)
            with contextlib.suppress(psutil.NoSuchProcess):
                if child.memory_info().rss > MAX_JINJA_MEMORY:
                    child.kill()
                    cause = f"rendering needs more than the limit of {MAX_JINJA_MEMORY >> 20} MiB of memory"
                    raise WrongRecipeError(cause, None)
