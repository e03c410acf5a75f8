"""Enters a job's build environment: the folder that a failure left, or else a new one."""

import os
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path

from condabuild_tools.building.attempt import Attempt
from condabuild_tools.building.pipeline import JobRun
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import read_json, remove, write_json
from condabuild_tools.solving.activation import activation
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain import script_environment


def is_kept(folder: Path, services: Services) -> bool:
    return (read_json(folder / "kept.json") or {}).get("workspace") == str(services.workspace.root)


def provision(run: JobRun) -> None:
    """Install the environments and unpack the source, but run no script."""
    if run.job.is_v1:
        hint = "Build it; if that fails, `recipes shell` enters the folder that it leaves."
        raise InputError("rattler-build cannot set a recipe.yaml up without building it", hint=hint)
    run.prepare()
    with locked(run.folder):
        remove(run.folder)
        run.folder.mkdir(parents=True)
        Attempt(run).resolve("provision")
        write_json(run.folder / "kept.json", {"workspace": run.services.workspace.root})


def enter(folder: Path, command: Sequence[str], services: Services) -> int:
    """With no command, an interactive shell. After a failed test it is the test environment."""
    scripts = [*folder.glob("work/build_env_setup.sh"), *folder.glob("output/bld/*/work/build_env.sh")]
    if (folder / "test_env").exists():
        where = folder / "test_tmp" if (folder / "test_tmp").exists() else folder
        setup = f"export PREFIX={shlex.quote(str(folder / 'test_env'))}\n" + activation([folder / "test_env"])
    elif scripts:
        where, setup = scripts[0].parent, f". {shlex.quote(str(scripts[0]))} >&2\n"
    else:
        where, setup = folder, activation([*folder.glob("_h_env*"), *folder.glob("_build_env")])
    services.report(Notice(f"Entering {where}"))
    words = command or ["env", r"PS1=(recipes) \W \$ ", "bash", "--norc", "-i"]
    launch: list[str | Path] = ["bash", "-c", f'{setup}\nexec "$@"', "bash", *words]
    if sandbox := services.sandbox:
        launch = sandbox.wrap(launch, folder)
    env = {**script_environment.allowed(), "HOME": str(folder / "home")}
    with locked(folder):
        os.utime(folder)
        return subprocess.call(launch, cwd=where, env=env)
