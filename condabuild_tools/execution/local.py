"""Runs jobs on this machine, each in a thread that drives processes of its own."""

import contextlib
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.building.run import run_job
from condabuild_tools.core import process
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import Job, Plan
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.results import JobResult
from condabuild_tools.core.specs import as_prefix, name_of
from condabuild_tools.execution.scheduler import schedule
from condabuild_tools.solving.services import Services

MEMORY_FOR_A_JOB = 4 << 30
#: A run that is over sooner gains nothing from downloading ahead.
_PREFETCH_AFTER_SECONDS = 10


def cores() -> int:
    """CPU_COUNT in the user's environment limits the whole run."""
    if (limit := os.environ.get("CPU_COUNT", "")).isdecimal() and int(limit):
        return int(limit)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def default_capacity() -> int:
    return max(1, min(cores(), _memory() // MEMORY_FOR_A_JOB))


def _memory() -> int:
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    import psutil  # Slow to import, and a run with nothing to do is mostly imports.

    return psutil.virtual_memory().total


class LocalExecutor:
    def __init__(self, options: BuildOptions, services: Services, capacity: int | None = None) -> None:
        self.capacity = capacity or default_capacity()
        self._options = options
        self._services = services
        self._pool = ThreadPoolExecutor(self.capacity)
        self._started: set[str] = set()
        #: The running jobs that share the cores. A noarch job would hold its share idle.
        self._compiling: set[str] = set()
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self._ended.set()
        if error_type:
            process.stop_all()
        self._pool.shutdown(cancel_futures=True)

    def submit(self, job: Job, dependencies: Sequence[Artifact]) -> "Future[JobResult]":
        self._started.add(job.id)
        if job.platform != "noarch":
            self._compiling.add(job.id)
        return self._pool.submit(self._run, job, dependencies)

    def _run(self, job: Job, dependencies: Sequence[Artifact]) -> JobResult:
        def share() -> int:
            return max(1, cores() // len(self._compiling | {job.id}))

        try:
            return run_job(job, dependencies, self._options, self._services, share)
        finally:
            self._compiling.discard(job.id)

    def download_ahead(self, plan: Plan) -> None:
        """While early jobs compile, fetch what later ones will probably need. A miss costs only bandwidth."""
        if self._ended.wait(_PREFETCH_AFTER_SECONDS):
            return
        from condabuild_tools.solving.solver import Request

        services = self._services
        own = {output.name for job in plan.runnable for output in job.outputs}
        for job, role in ((job, role) for job in plan.runnable for role in ("build", "host")):
            has_lock = self._options.locked or bool(services.workspace.committed_locks(job))
            specs = [as_prefix(spec) for spec in job.specs(role) if name_of(spec) not in own]
            if specs and job.id not in self._started and not has_lock and not self._ended.is_set():
                subdir = job.build_subdir if role == "build" else job.subdir
                constraints = [each.spec for each in job.constraints]
                request = Request(
                    specs, subdir, constraints, (), job.virtual_packages, as_of=self._options.as_of
                )
                with contextlib.suppress(
                    RecipesError, OSError, ValueError, RuntimeError, process.Interrupted
                ):
                    urls = {
                        package: services.index.url_of(package) for package in services.solver.solve(request)
                    }
                    services.packages.unpacked(urls, f"Downloading ahead for {job.id}")


def run_locally(
    plan: Plan,
    options: BuildOptions,
    services: Services,
    capacity: int | None = None,
    on_result: Callable[[JobResult], None] = lambda _: None,
) -> list[JobResult]:
    # Planning a job starts no process, so more threads would only contend.
    with LocalExecutor(options, services, 1 if options.goal == "plan" else capacity) as executor:
        if options.goal == "build":
            threading.Thread(target=executor.download_ahead, args=[plan], daemon=True).start()
        return schedule(plan, executor, services.report, on_result)
