"""Runs one of scripts/ in the locked environment of the tool that it drives."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from condabuild_tools.core import process
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain import script_environment
from condabuild_tools.toolchain.environments import Tool, program_in, provision

SCRIPTS = Path(__file__).parent / "scripts"


def ask(
    tool: Tool,
    script: str,
    request: object,
    services: Services,
    *,
    variables: Mapping[str, str] | None = None,
    readable: Sequence[Path] = (),
) -> Any:
    """Give a script the request as JSON, and return the JSON that it answers with.

    `readable` is what the script may see of the machine where there is a sandbox.
    """
    python = program_in(
        provision(tool, services.cache, services.report, services.toolchain_channel), "python"
    )
    sandbox = services.sandbox
    lines: list[str] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder, answer = Path(scratch), Path(scratch, "answer.json")
        question = folder / "request.json"
        question.write_text(json.dumps(request, default=str))
        command: list[str | Path] = [python, "-P", SCRIPTS / script, question, answer]
        path = os.pathsep.join([str(python.parent), os.defpath])
        env = script_environment.for_conda(folder, {"PATH": path, "TMPDIR": scratch, **(variables or {})})
        confined = sandbox.reading(SCRIPTS, *readable).wrap(command, folder) if sandbox else command
        process.run(confined, env=env, cwd=folder, log=lines.append)
        if not answer.exists():
            raise RecipesError(f"{tool.name} failed: {' '.join(lines[-1:])}")
        return json.loads(answer.read_bytes())
