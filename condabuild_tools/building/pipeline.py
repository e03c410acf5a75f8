"""The one way through a job, whatever its engine, platform or executor."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from condabuild_tools.building import inputs as job_inputs
from condabuild_tools.building.job_log import JobLog
from condabuild_tools.building.options import BuildOptions
from condabuild_tools.building.shared_cache import build_store
from condabuild_tools.building.solve_history import SolveHistory
from condabuild_tools.building.store import BuildStore, Verdict
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import JobStage, Notice
from condabuild_tools.core.files import digest, read_json, remove, write_json
from condabuild_tools.core.job import Job
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.process import Interrupted
from condabuild_tools.core.results import JobResult, Status
from condabuild_tools.planning.collapsing import check_shared_solve
from condabuild_tools.planning.host_tools import find_tool
from condabuild_tools.planning.rendering import user_variables
from condabuild_tools.planning.sources import JobSources
from condabuild_tools.solving.lock_file import lock_from_json
from condabuild_tools.solving.services import Services
from condabuild_tools.solving.virtual_packages import has_gpu
from condabuild_tools.workspace.recipes import Recipe

_EVICTED = "its last build is not in the cache"
#: The job's share of the cores, at the moment of asking.
CpuCount = Callable[[], int]


def run_job(
    job: Job, parents: Sequence[Artifact], options: BuildOptions, services: Services, cpu_count: CpuCount
) -> JobResult:
    """`parents` are the packages of all the jobs that it needs."""
    started = time.monotonic()
    run = JobRun(job, parents, options, services, cpu_count)
    try:
        result = run.run()
    except (RecipesError, OSError) as error:
        result = run.failure(error)
    finally:
        run.log.close()
    return replace(result, seconds=time.monotonic() - started)


def cached_result(
    job: Job, parents: Sequence[Artifact], options: BuildOptions, services: Services
) -> JobResult | None:
    """The result, if the cache has it at a glance. This machine need not be able to build the job."""
    run = JobRun(job, parents, options, services, lambda: 1)
    with contextlib.suppress(RecipesError):
        run.prepare()
        return run._without_conda_build()
    return None


def work_folder(job_id: str, services: Services) -> Path:
    """Stable, for reproducible packages; of one length, so that the compiler cache hits across jobs."""
    return (services.cache.work / digest(job_id)[:12]).resolve()


def last_artifacts(job: Job, services: Services) -> tuple[Artifact, ...] | None:
    """What the job last built in this workspace, if that is still in the cache."""
    last = read_json(services.workspace.job_state(job.id) / "last.json")
    return BuildStore(services.cache).find(last["key"]) if last else None


class JobRun:
    def __init__(
        self,
        job: Job,
        parents: Sequence[Artifact],
        options: BuildOptions,
        services: Services,
        cpu_count: CpuCount,
    ) -> None:
        self.job = job
        self.parents = parents
        self.options = options
        self.services = services
        self.cpu_count = cpu_count
        self.folder = work_folder(job.id, services)
        if options.goal != "build":
            # So that it neither waits for a running build nor removes what a failed one left.
            self.folder = self.folder.with_name(f"solve-{self.folder.name}")
        self.variables = {**user_variables(job.passed_env, services), **job.env}
        self._state = services.workspace.job_state(job.id)
        log_name = "build.log" if options.goal == "build" else "solve.log"
        self.log = JobLog(job.id, self._state / log_name, self.folder, self.variables, services.report)
        self.store = build_store(services, contributes=options.goal == "build")
        self._last_inputs: job_inputs.Inputs = (read_json(self._state / "last.json") or {}).get("inputs", {})
        #: Filled in as the job goes, so that a failure still reports what is known.
        self.result = JobResult(job, "planned")

    def prepare(self) -> None:
        """Work out all that can be known without conda-build."""
        job, is_building = self.job, self.options.goal == "build"
        if job.error:
            raise RecipesError(job.error)
        self.recipe = Recipe(job.recipe, job.recipe_file)
        self.tools = []
        for name, declared in job.host_tools.items():
            try:
                self.tools.append(find_tool(name, declared))
            except RecipesError:
                if is_building:
                    raise
        self.sources = JobSources(job.sources, self.recipe, job.source_choices, self.services)
        self.job = job = replace(job, sources=self.sources.pin(online=is_building))
        self.fingerprint = self.sources.fingerprint(online=is_building)
        self.inputs = job_inputs.own_inputs(
            job, self.options.engine, self.fingerprint, self.variables, self.tools
        )
        if self.services.sandboxed:
            # What an untrusted recipe's run stored is never served to a trusted one.
            self.inputs["setting: sandbox"] = "on"
        self.history = SolveHistory(job, self.options, self.services)
        parents = sorted(each.sha256 or each.exact_spec for each in self.parents)
        self._shortcut = digest([self.inputs, parents, self.history.context])[:32]

    def run(self) -> JobResult:
        self.prepare()
        if cached := self._without_conda_build():
            return cached
        if self.options.goal == "plan":
            keys = ("name", "version", "build", "subdir")
            planned = (Artifact({key: getattr(output, key) for key in keys}) for output in self.job.outputs)
            return replace(self.result, reason=self._why_it_would_run(), artifacts=tuple(planned))
        from condabuild_tools.building.attempt import Attempt

        waiting = Notice(f"{self.job.id}: waiting for another run of the same job")
        with locked(self.folder, lambda: self.services.report(waiting)):
            if cached := self._without_conda_build():
                return cached
            with self._fresh_folder():
                return Attempt(self).run()

    @contextlib.contextmanager
    def _fresh_folder(self) -> Iterator[None]:
        is_building = self.options.goal == "build"
        remove(self.folder)
        self.folder.mkdir(parents=True)
        try:
            yield
        except (Interrupted, KeyboardInterrupt):
            remove(self.folder)
            raise
        except BaseException:
            if is_building and any(self.folder.glob("_[bh]*_env*")) | (self.folder / "test_env").exists():
                self.result = replace(self.result, work_folder=self.folder)
                write_json(self.folder / "kept.json", {"workspace": self.services.workspace.root})
            elif not (is_building and (self.folder / "output" / "bld").exists()):
                remove(self.folder)
            raise
        self.services.discard(self.folder)

    def stage(self, name: str) -> None:
        self.services.report(JobStage(self.job.id, name))

    def _without_conda_build(self) -> JobResult | None:
        known = None if self.options.force else self.store.shortcut(self._shortcut)
        if (
            not known
            or not self.history.is_fresh(known)
            or (self.options.locked and not self._is_locked(known))
        ):
            return None
        lock = lock_from_json(known["lock"])
        artifacts = self.store.find(known["key"])
        check_shared_solve(self.job, lock)
        if not artifacts or not (verdict := self.verdict_on(artifacts, known["key"], lock)):
            return None
        self.history.keep(known)
        self.built(known["key"], {**self.inputs, **job_inputs.solved_inputs(self.job, lock, self.parents)})
        return self.success("cached", "nothing changed", artifacts, lock, verdict)

    def _is_locked(self, known: dict[str, Any]) -> bool:
        return bool(known["is_committed"]) or self.history.known() == lock_from_json(known["lock"])

    def _why_it_would_run(self) -> str:
        solved = {
            key: value
            for key, value in self._last_inputs.items()
            if key.startswith(("package:", "parent:", "constraint:"))
            # A plan needs no host tool, so one that is not found says nothing.
            or (key.removeprefix("host tool: ") in self.job.host_tools and key not in self.inputs)
        }
        reason = self.why({**self.inputs, **solved})
        if reason != _EVICTED:
            return reason
        if unbuilt := sorted({each.name for each in self.parents if not each.path}):
            return f"follows {', '.join(unbuilt)}"
        return "rebuilt only if its packages moved or its last build is gone"

    def why(self, inputs: job_inputs.Inputs) -> str:
        if not self._last_inputs:
            return "first build"
        return job_inputs.why(self._last_inputs, inputs) or ("--force" if self.options.force else _EVICTED)

    def test_key(self, artifacts: Sequence[Artifact], lock: Lock, *, test: bool) -> str:
        hashes = {each.package.filename: each.sha256 for each in (*self.parents, *artifacts)}
        installed = sorted(hashes.get(p.filename) or p.hash for p in lock.packages("run", "test"))
        can_run = test and self.job.subdir != self.job.build_subdir and _can_emulate(self.job.subdir)
        gpu = bool(test and self.job.gpu_tests) and has_gpu()
        facts = [[each.sha256 for each in artifacts], installed, self.job.audit, can_run, gpu]
        return digest([*facts, *self.job.wheel_variants, *([] if test else ["--no-test"])])[:24]

    def verdict_on(self, artifacts: Sequence[Artifact], key: str, lock: Lock) -> Verdict | None:
        """Tests that passed also answer a run that asks for none."""
        tested = self.store.verdict(key, self.test_key(artifacts, lock, test=True))
        return (
            tested
            if tested or self.options.test
            else self.store.verdict(key, self.test_key(artifacts, lock, test=False))
        )

    def built(self, key: str, inputs: job_inputs.Inputs) -> None:
        if self.options.goal == "build" and inputs != self._last_inputs:
            write_json(self._state / "last.json", {"format": 1, "key": key, "inputs": inputs})
        log = self.store.folder(key) / "build.log"
        self.result = replace(self.result, log=self.log.path if self.log.is_started else log)

    def remember(self, key: str, record: dict[str, Any]) -> None:
        self.store.add_shortcut(self._shortcut, {"key": key, **record})

    def success(
        self, status: Status, reason: str, artifacts: Sequence[Artifact], lock: Lock, verdict: Verdict
    ) -> JobResult:
        return replace(
            self.result,
            status=status,
            reason=reason,
            artifacts=tuple(artifacts),
            environments=lock.by_role(),
            lock=lock,
            tests=verdict.tests,
            findings=verdict.findings,
            wheels=verdict.wheels,
        )

    def failure(self, error: RecipesError | OSError) -> JobResult:
        reason = self.log.mask(str(error))
        with contextlib.suppress(OSError):
            self.log(f"error: {reason}")
        hint = self.log.mask(getattr(error, "hint", ""))
        return replace(
            self.result, status="failed", reason=reason, hint=hint, artifacts=(), log=self.log.path
        )

    def script_variables(self) -> dict[str, str]:
        """What the recipe's scripts get beyond the allow-list."""
        variables = {**self.variables, "CPU_COUNT": str(self.cpu_count())}
        for tool in self.tools:
            variables["PATH"] = os.pathsep.join(
                [str(tool.program.parent), variables.get("PATH", os.environ["PATH"])]
            )
            variables |= {tool.root_env: str(tool.root)} if tool.root_env else {}
        return variables


def _can_emulate(subdir: str) -> bool:
    from condabuild_tools.testing.fresh_test import can_run

    return can_run(subdir)
