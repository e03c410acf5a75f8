"""Runs one job: prepare, look up, solve, look up again, build, finish, verify."""

import contextlib
import time
import traceback
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from condabuild_tools.building import build_paths
from condabuild_tools.building.job_cache import JobCache
from condabuild_tools.building.job_log import JobLog
from condabuild_tools.building.options import BuildOptions
from condabuild_tools.building.preloading import load_checks
from condabuild_tools.building.prepare import PreparedJob, job_variables, prepare
from condabuild_tools.building.shared_cache import build_store
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import JobStage, Notice
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.record import BuildRecord
from condabuild_tools.core.results import JobResult, Status
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe

if TYPE_CHECKING:
    from condabuild_tools.solving.build_directory import BuildDirectory

#: The job's share of the cores, at the moment of asking.
CpuCount = Callable[[], int]
Result = TypeVar("Result")
_UNCHANGED = "nothing changed"


def run_job(
    job: Job, dependencies: Sequence[Artifact], options: BuildOptions, services: Services, cpu_count: CpuCount
) -> JobResult:
    """Take the job as far as `options.goal`. `dependencies` are the packages of the jobs that it needs."""
    started = time.monotonic()
    run = _JobRun(job, options, services, cpu_count)
    with contextlib.closing(run.log):
        try:
            result = run.run(dependencies)
        except Exception as error:
            result = run.failure(error)
    return replace(result, seconds=time.monotonic() - started)


def cached_result(
    job: Job, dependencies: Sequence[Artifact], options: BuildOptions, services: Services
) -> JobResult | None:
    """The result, if the cache has it without a solve. This machine need not be able to build the job."""
    if job.container or job.test_container:
        # Its key depends on the image, which only the machine that builds is to pull.
        return None
    store = build_store(services, contributes=True)
    with contextlib.suppress(RecipesError):
        cache = JobCache(prepare(job, dependencies, options, services), store, services)
        if record := cache.look_up():
            return JobResult(job, "cached", _UNCHANGED, record=record, log=store.log(record.key))
    return None


def load_steps(recipes: Sequence[Recipe]) -> None:
    """Import what a job that is built will need, which a run with nothing to do is spared."""
    from condabuild_tools.building import steps  # noqa: F401
    from condabuild_tools.building.engines import mamba, rattler  # noqa: F401

    # conda-build's own imports leave time for them. rattler-build leaves none until it builds.
    if not all(recipe.is_v1 for recipe in recipes):
        load_checks()


class _JobRun:
    def __init__(self, job: Job, options: BuildOptions, services: Services, cpu_count: CpuCount) -> None:
        self._job = job
        self._options = options
        self._services = services
        self._cpu_count = cpu_count
        is_building = options.goal == "build"
        self._store = build_store(services, contributes=is_building)
        log_file = services.workspace.job_state(job.id) / ("build.log" if is_building else "solve.log")
        self.log = JobLog(
            job.id, log_file, services.cache.work, job_variables(job, services), services.report
        )
        #: Grows with each step, so that a failure still reports what is known.
        self._record = BuildRecord()
        self._may_keep_folder = False

    def run(self, dependencies: Sequence[Artifact]) -> JobResult:
        services = self._services
        prepared = prepare(self._job, dependencies, self._options, services)
        self._record = prepared.record
        cache = JobCache(prepared, self._store, services)
        if record := cache.look_up():
            return self._result("cached", _UNCHANGED, record)
        if self._options.goal == "plan":
            record = replace(self._record, artifacts=_as_rendered(self._job))
            return JobResult(self._job, "planned", cache.why_it_would_run(), record=record)

        with contextlib.ExitStack() as held:
            # One run at a time writes the log, and one builds these inputs.
            held.enter_context(locked(self.log.path, self._report_waiting))
            if is_building := self._options.goal == "build":
                held.enter_context(locked(cache.shortcut_file, self._report_waiting))
            if record := cache.look_up():
                return self._result("cached", _UNCHANGED, record)
            claim = build_paths.claimed(self._job.id, services.cache, solving_only=not is_building)
            folder = held.enter_context(claim)
            return self._undisturbed(lambda: self._run_in(folder, prepared, cache))

    def _undisturbed(self, attempt: Callable[[], Result]) -> Result:
        """Repeat an attempt whose packages changed under it. This ends, as each has more copies."""
        from condabuild_tools.solving.borrowed_packages import PackagesChangedError

        while True:
            try:
                return attempt()
            except PackagesChangedError as error:
                text = f"{error}, so the job tries again with a copy of its own"
                self.log(f"--- {text}")
                self._services.report(Notice(f"{self._job.id}: {text}", warning=True))

    def _run_in(self, folder: Path, prepared: PreparedJob, cache: JobCache) -> JobResult:
        self._may_keep_folder = self._options.goal == "build"
        if self._may_keep_folder:
            build_paths.forget_kept(self._job.id, self._services.workspace)
        keep_for = prepared.job if self._may_keep_folder else None
        with (
            build_paths.fresh(folder, self._services, keep_for=keep_for),
            self.log.timing(prepared.job.timeout),
        ):
            return self._solve_build_and_verify(folder, prepared, cache)

    def _solve_build_and_verify(self, folder: Path, prepared: PreparedJob, cache: JobCache) -> JobResult:
        # Imported only now: a run with nothing to do is mostly imports.
        from condabuild_tools.building import steps
        from condabuild_tools.building.engines import engine_for

        build_dir = steps.set_up(
            prepared, cache.history.known(), folder, self.log, self._services, self._cpu_count()
        )
        with contextlib.closing(engine_for(prepared, build_dir)) as engine, contextlib.ExitStack() as held:
            self._report("solving")
            recipes = engine.solve()
            self._record = steps.lock(prepared, build_dir, cache.history)
            if self._options.goal == "build":
                # Runs that solved apart can arrive at one key, and the second must not replace the first.
                held.enter_context(locked(self._store.folder(self._record.key), self._report_waiting))
            found = cache.find(self._record)
            if self._options.goal == "solve":
                return self._solved(found, build_dir.resolver.outputs, recipes, cache)
            if found:
                self._record = replace(self._record, artifacts=found)
            else:
                self._report("building")
                self.log(f"--- Building {self._job.id}: {cache.why(self._record)}")
                with build_dir.borrowed.watching():
                    provenance = steps.describe(prepared, self._record, build_dir)
                    built = steps.build(
                        prepared, self._record, provenance, engine, build_dir, self._cpu_count
                    )
                self._record = cache.add(built, self.log.path)

        cache.note_last_build(self._record)
        build_dir.resolver.set_outputs(self._record.artifacts)
        build_dir.use_container(prepared.containers.test)
        if found and (verified := cache.verified(self._record)):
            self._record, reason = verified, _UNCHANGED
        else:
            reason = "not rebuilt, but tested again" if found else cache.why(self._record)
            unverified = self._record
            self._undisturbed(lambda: self._verify(prepared.job, unverified, build_dir))
            cache.add_verification(self._record)
        cache.add_shortcut(self._record, has_solved=build_dir.resolver.has_solved)
        return self._result("cached" if found else "built", reason, self._record)

    def _verify(self, job: Job, unverified: BuildRecord, build_dir: "BuildDirectory") -> None:
        """Audit and test the packages, then make their wheels. Raises if any of that fails."""
        from condabuild_tools.building.verification import failure_in, verify

        test = self._options.test
        self._report("testing" if test else "auditing")
        with build_dir.borrowed.watching():
            self._record = verify(unverified, job, build_dir, test=test)
            if job.wheel_variants and not failure_in(self._record):
                from condabuild_tools.building.wheel_step import with_wheels

                self._report("making wheels")
                self._record = with_wheels(self._record, job, build_dir, test=test)
        # The real packages may have asked for test environments that the planned ones did not.
        assert self._record.lock
        lock = replace(self._record.lock, environments=build_dir.resolver.lock.environments)
        self._record = replace(self._record, lock=lock)
        if failure := failure_in(self._record):
            raise failure

    def _solved(
        self,
        found: tuple[Artifact, ...] | None,
        planned: Sequence[Artifact],
        recipes: Sequence[str],
        cache: JobCache,
    ) -> JobResult:
        """The result of a run that stops after the solve."""
        record = replace(self._record, artifacts=found or tuple(planned))
        if found and (verified := cache.verified(record)):
            return JobResult(self._job, "cached", _UNCHANGED, record=verified)
        reason = "it is built, but has yet to pass its tests" if found else cache.why(record)
        return JobResult(self._job, "planned", reason, record=record, recipes=tuple(recipes))

    def _report(self, stage: str) -> None:
        self._services.report(JobStage(self._job.id, stage))

    def _report_waiting(self) -> None:
        self._services.report(Notice(f"{self._job.id}: waiting for another run of the same job"))

    def _result(self, status: Status, reason: str, record: BuildRecord) -> JobResult:
        log = self.log.path if self.log.is_started else self._store.log(record.key)
        return JobResult(self._job, status, reason, record=record, log=log)

    def failure(self, error: Exception) -> JobResult:
        result = JobResult.of_error(self._job, error)
        with contextlib.suppress(OSError):
            if not isinstance(error, RecipesError | OSError):
                self.log("".join(traceback.format_exception(error)))
            self.log(f"error: {result.reason}")
        kept = (
            build_paths.kept_folder(self._job.id, self._services.workspace) if self._may_keep_folder else None
        )
        return replace(
            result,
            reason=self.log.mask(result.reason),
            hint=self.log.mask(result.hint),
            record=replace(self._record, artifacts=(), wheels=()),
            log=self.log.path,
            work_folder=kept,
        )


def _as_rendered(job: Job) -> tuple[Artifact, ...]:
    """Stand-ins for the job's packages, which tell its dependents that they will be rebuilt."""
    return tuple(
        Artifact({"name": each.name, "version": each.version, "build": each.build, "subdir": each.subdir})
        for each in job.outputs
    )
