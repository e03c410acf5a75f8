"""Enters a job's build environment: the folder that a failure left, or else a new one."""

import shlex
import subprocess
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from condabuild_tools.building import build_paths, cmd_shell, steps
from condabuild_tools.building.engines.engine import ProvisioningEngine
from condabuild_tools.building.engines.mamba import MambaEngine
from condabuild_tools.building.engines.rattler import RattlerEngine
from condabuild_tools.building.job_log import JobLog
from condabuild_tools.building.prepare import PreparedJob
from condabuild_tools.building.solve_history import SolveHistory
from condabuild_tools.core import batch
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.events import JobStage, Notice
from condabuild_tools.core.files import mark_used
from condabuild_tools.solving.activation import activation, export
from condabuild_tools.solving.build_directory import TEST_PREFIX
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain import script_environment
from condabuild_tools.toolchain.script_environment import ON_WINDOWS, SCRIPT_SUFFIX


def provision(prepared: PreparedJob, services: Services, cpu_count: int) -> Path:
    """Install the job's environments and unpack its source, but run no script. Returns the folder."""
    job = prepared.job
    history = SolveHistory(job, prepared.options, services)
    log_file = services.workspace.job_state(job.id) / "build.log"
    log = JobLog(job.id, log_file, services.cache.work, prepared.variables, services.report)
    with locked(log_file), build_paths.claimed(job.id, services.cache) as folder, closing(log):
        build_paths.make_empty(folder)
        services.report(JobStage(job.id, "solving"))
        build_dir = steps.set_up(prepared, history.known(), folder, log, services, cpu_count)
        engine: ProvisioningEngine = (RattlerEngine if job.is_v1 else MambaEngine)(prepared, build_dir)
        with closing(engine):
            engine.solve()
            lock = steps.lock(prepared, build_dir, history).lock
            assert lock
            services.report(JobStage(job.id, "installing"))
            steps.download(lock, build_dir)
            engine.provision(lock)
        build_paths.keep(folder, job, services.workspace)
    return folder


def enter(folder: Path, command: Sequence[str], services: Services, *, verbose: bool) -> int:
    """With no command, an interactive shell. After a failed test it is the test environment."""
    setups = ("work/build_env_setup", "output/bld/*/work/build_env")
    scripts = [script for name in setups for script in folder.glob(name + SCRIPT_SUFFIX)]
    if test_prefix := next(folder.glob(f"{TEST_PREFIX}*"), None):
        where = folder / "test_tmp" if (folder / "test_tmp").exists() else folder
        set_variables = batch.set_variables if ON_WINDOWS else export
        setup = set_variables({"PREFIX": str(test_prefix)}) + activation([test_prefix])
    elif scripts:
        where = scripts[0].parent
        setup = f'call "{scripts[0]}"\n' if ON_WINDOWS else f". {shlex.quote(str(scripts[0]))}\n"
    else:
        where = build_paths.moved_work(folder) or folder
        setup = activation([*folder.glob("_h_env*"), *folder.glob("_build_env")])
    services.report(Notice(f"Entering {where}"))
    env = {**script_environment.allowed(), "HOME": str(folder / "home")}
    with locked(folder):
        mark_used(folder)
        if ON_WINDOWS:
            return cmd_shell.enter(setup, command, folder, cwd=where, env=env, verbose=verbose)
        launch = _in_bash(setup, command, folder, verbose)
        if services.sandbox:
            return subprocess.call(services.sandbox.wrap(launch, folder), cwd=where, env=env)
        image = build_paths.image_of_kept(folder, for_tests=bool(test_prefix))
        if container := services.images.open(image) if image else None:
            container = container.with_gpu_driver()
            launch = [*container.launcher([folder, services.cache.compiler]), *launch]
            env["PATH"] = container.path
        return subprocess.call(launch, cwd=where, env=env)


def _in_bash(setup: str, command: Sequence[str], folder: Path, verbose: bool) -> list[str]:
    words = command or ["env", r"PS1=(recipes) \W \$ ", "bash", "--norc", "-i"]
    script = f"{{\n{setup}\n:\n}} >&2\n" if verbose else _quietly(setup, folder / "activation.log")
    script += 'exec "$@"'
    return ["bash", "-c", script, "bash", *words]


def _quietly(setup: str, log: Path) -> str:
    """Compilers' activation scripts list every variable that they set. Show that only if one gives up."""
    file = shlex.quote(str(log))
    show = shlex.quote(f"cat {file} >&9")
    return f"exec 9>&2\ntrap {show} EXIT\n{{\n{setup}\n:\n}} >{file} 2>&1\ntrap - EXIT\nexec 9>&-\n"
