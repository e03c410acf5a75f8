"""A job that the cache could not answer at a glance: solve it, and build and test what is missing."""

import contextlib
import os
from dataclasses import replace
from typing import TYPE_CHECKING

from condabuild_tools.building import finishing, other_engines
from condabuild_tools.building.compiler_cache import CompilerCache
from condabuild_tools.building.conda_build_engine import CondaBuildRun, built_files
from condabuild_tools.building.inputs import key_of, solved_inputs
from condabuild_tools.building.store import Verdict
from condabuild_tools.building.verification import failure_in, verify
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import remove
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.results import JobResult
from condabuild_tools.core.secrets import secrets_in
from condabuild_tools.planning.collapsing import check_shared_solve
from condabuild_tools.planning.staging import stage
from condabuild_tools.solving.resolver import Resolver
from condabuild_tools.solving.run_requirements import final_index
from condabuild_tools.solving.workbench import Workbench

if TYPE_CHECKING:
    from condabuild_tools.building.pipeline import JobRun


class Attempt:
    def __init__(self, run: "JobRun") -> None:
        self._run = run
        job, options = run.job, run.options
        self._resolver = Resolver(
            run.services,
            job,
            run.parents,
            known=run.history.known(),
            strict=options.locked,
            as_of=options.as_of,
        )
        roots = tuple(tool.root for tool in run.tools)
        self.bench = Workbench(
            run.services, self._resolver, run.folder, run.log, run.script_variables(), roots
        )
        self._conda_build = CondaBuildRun(job, self.bench, run.sources)
        self._background = contextlib.ExitStack()
        self._found: tuple[Artifact, ...] | None = None
        #: As conda-build finalised them.
        self.recipes: list[str] = []

    def run(self) -> JobResult:
        run = self._run
        with self._background:
            self.resolve("build" if run.options.goal == "build" else "stop")
            if not self._found and run.options.goal == "build":
                self._found = self._build()
                return self._verified(self._found, is_new=True)
        if run.options.goal == "build":
            assert self._found
            return self._verified(self._found, is_new=False)
        run.history.record(self._lock, self._resolver.has_solved)
        verdict = self._found and run.verdict_on(self._found, self._key, self._lock)
        if self._found and verdict:
            return run.success("cached", "nothing changed", self._found, self._lock, verdict)
        reason = "it is built, but has yet to pass its tests" if self._found else run.why(self._inputs)
        planned = run.success(
            "planned", reason, self._found or self._resolver.outputs, self._lock, Verdict((), ())
        )
        return replace(planned, recipes=tuple(self.recipes))

    def resolve(self, unless_cached: str) -> None:
        """Solve every environment. The `mamba` engine then goes straight on to `build` or `provision`."""
        run, job = self._run, self._run.job
        run.stage("solving")
        stage(run.recipe, job.files, job.relabel, job.config, run.folder)
        if job.is_v1:
            other_engines.resolve_v1(job, self.bench)
            self._settle()
            return

        def decide(recipes: list[str]) -> str:
            self.recipes = recipes
            self._settle()
            if unless_cached == "stop" or (
                unless_cached == "build" and (self._found or run.options.engine != "mamba")
            ):
                return "stop"
            self._start_building()
            cache = CompilerCache.for_job(job, run.options.compiler_cache, run.folder, run.services)
            if cache and not (unless_cached == "provision" and run.options.compiler_cache == "sccache"):
                self._background.enter_context(cache.running())
                self._conda_build.compiler_cache = cache
            return unless_cached

        self._conda_build.run(decide, job.reads_source)

    def _settle(self) -> None:
        run = self._run
        self._lock: Lock = run.history.settle(self._resolver.lock, self._resolver.has_solved)
        run.result = replace(run.result, environments=self._lock.by_role())
        check_shared_solve(run.job, self._lock)
        self._inputs = {**run.inputs, **solved_inputs(run.job, self._lock, run.parents)}
        self._key = key_of(self._inputs)
        is_keyable = all(parent.path for parent in run.parents)
        self._found = run.store.find(self._key) if is_keyable and not run.options.force else None
        self._moment = int(os.environ.get("SOURCE_DATE_EPOCH") or self._lock.solved.timestamp())
        self.bench.variables["SOURCE_DATE_EPOCH"] = str(self._moment)
        # So that a build which fails is tried again with the same packages.
        run.history.record(self._lock, self._resolver.has_solved)

    def _start_building(self) -> None:
        run = self._run
        run.stage("building")
        run.log(f"--- Building {run.job.id}: {run.why(self._inputs)}")
        for role in ("build", "host"):
            run.log(
                f"--- {role}: "
                + ", ".join(f"{p.name} {p.version} {p.build}" for p in self._lock.packages(role))
            )
        self.bench.download(self._lock.packages("build", "host"))
        # By now, the jobs that started with this one and had nothing to do are gone.
        self.bench.variables["CPU_COUNT"] = str(run.cpu_count())

    def _build(self) -> tuple[Artifact, ...]:
        """Finish the packages and store them. The `mamba` engine has built them by now."""
        run, job = self._run, self._run.job
        if job.is_v1:
            self._start_building()
            other_engines.build_with_rattler(job, self.bench, run.sources, self._lock)
        elif run.options.engine != "mamba":
            self._start_building()
            other_engines.build_with_conda(run.options.engine, job, self.bench, run.sources, self._lock)
        elif cache := self._conda_build.compiler_cache:
            run.result = replace(
                run.result, compiler_cache=cache.statistics(), compilations=self._conda_build.compilations
            )
        files = built_files(run.folder)
        origins = run.sources.origins(run.folder) if job.is_v1 else {}
        git_info = "".join(run.sources.descriptions) if job.is_v1 else ""
        for file in (file for file in files if file.suffix == ".conda"):
            finishing.rewrite_info(
                file,
                lambda index: final_index(index, job, self._resolver.local),
                self._moment,
                origins,
                git_info,
            )
        try:
            for file in files:
                finishing.refuse_leaks(file, secrets_in(run.variables) | run.sources.credentials())
        except RecipesError:
            remove(run.folder)
            raise
        artifacts = [Artifact.from_file(file) for file in files]
        if missing := {output.name for output in job.outputs} - {artifact.name for artifact in artifacts}:
            raise RecipesError(f"the build ended without a package for {', '.join(sorted(missing))}")
        order = [output.name for output in job.outputs]
        artifacts.sort(
            key=lambda artifact: order.index(artifact.name) if artifact.name in order else len(order)
        )
        return run.store.add(self._key, artifacts, run.log.path)

    def _verified(self, artifacts: tuple[Artifact, ...], *, is_new: bool) -> JobResult:
        run = self._run
        reason = run.why(self._inputs) if is_new else "nothing changed"
        run.built(self._key, self._inputs)
        self._resolver.set_outputs(artifacts)
        verdict = None if is_new else run.verdict_on(artifacts, self._key, self._lock)
        if verdict is None:
            reason = reason if is_new else "not rebuilt, but tested again"
            run.stage("testing" if run.options.test else "auditing")
            verdict = verify(artifacts, run.job, self.bench, test=run.options.test)
            if run.job.wheel_variants and not failure_in(verdict):
                from condabuild_tools.building.wheel_step import with_wheels

                run.stage("making wheels")
                verdict = with_wheels(verdict, artifacts, run.job, self.bench, test=run.options.test)
            run.result = replace(run.result, tests=verdict.tests, findings=verdict.findings, log=run.log.path)
            # The real packages may have asked for test environments that the planned ones did not.
            self._lock = Lock(self._resolver.lock.environments, self._lock.solved)
            if failure := failure_in(verdict):
                raise failure
            run.store.add_verdict(
                self._key, run.test_key(artifacts, self._lock, test=run.options.test), verdict
            )
        run.remember(self._key, run.history.record(self._lock, self._resolver.has_solved))
        return run.success("built" if is_new else "cached", reason, artifacts, self._lock, verdict)
