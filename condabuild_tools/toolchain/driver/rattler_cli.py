"""Has rattler-build render a recipe with the pins that it is given, and no others."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .rattler_json import Output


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
        command = [program, "build", "--render-only", "--color=never", "--log-style=plain"]
        command += [f"--recipe={recipe}", "--ignore-recipe-variants", f"--variant-config={pins_file}"]
        command += [f"--target-platform={self.subdir}", f"--build-platform={self.build_subdir}"]
        done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False)
        if done.returncode:
            raise ValueError(done.stderr[max(done.stderr.find("Error"), 0) :])
        outputs: list[Output] = json.loads(done.stdout or "[]")
        return outputs
