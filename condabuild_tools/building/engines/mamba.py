"""conda-build in the driver, asking this process for every solve, environment and download."""

import contextlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import cast

from condabuild_tools.building.compiler_cache import CompilerCache
from condabuild_tools.building.engines.engine import Engine, EngineOutput, built_files
from condabuild_tools.building.prepare import PreparedJob
from condabuild_tools.core import archive, batch
from condabuild_tools.core.archive import is_noarch_python
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import read_json
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.metadata import IndexJson
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.planning.staging import staged_folder
from condabuild_tools.solving.activation import activation
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.testing.environments import lock_tests
from condabuild_tools.testing.package_tests import PackageTests, with_interpreters
from condabuild_tools.toolchain.driver.messages import PlannedOutput, Proceed, SolvedPackage
from condabuild_tools.toolchain.driver_client import Handlers, Task, TaskError


def create(prepared: PreparedJob, build_dir: BuildDirectory) -> Engine:
    return MambaEngine(prepared, build_dir)


class MambaEngine:
    """One task of the driver both solves and builds, so that the recipe is finalised only once."""

    def __init__(self, prepared: PreparedJob, build_dir: BuildDirectory) -> None:
        self._job = prepared.job
        self._options = prepared.options
        self._sources = prepared.sources
        self._build_dir = build_dir
        self._resolver = build_dir.resolver
        self._running = contextlib.ExitStack()
        self._task: Task | None = None
        self._offered: dict[str, Package] = {}
        self._collected: set[Path] = set()
        self._compiler_cache: CompilerCache | None = None
        self._compilations: dict[str, dict[str, int]] = {}

    def solve(self) -> Sequence[str]:
        job, build_dir = self._job, self._build_dir
        if job.reads_source:
            self._sources.place(build_dir.folder)
        arguments = {
            "recipe": staged_folder(build_dir.folder, job.recipe_file),
            "folder": build_dir.folder,
            "subdir": job.subdir,
            "build_subdir": job.build_subdir,
            "clobber_file": self._sources.clobber_file(build_dir.folder),
            "reads_source": job.reads_source,
            "wants_recipes": self._options.goal == "solve",
            "error_overlinking": bool(job.flags.error_overlinking),
            "error_overdepending": job.flags.error_overdepending,
        }
        sandbox = build_dir.services.sandbox
        task = build_dir.services.driver.task(
            "build",
            arguments,
            folder=build_dir.folder,
            variables=build_dir.variables,
            log=build_dir.log,
            handlers=self._handlers(),
            sandbox=sandbox and sandbox.reading(*build_dir.readable),
        )
        self._task = self._running.enter_context(task)
        recipes: list[str] = self._task.run_until("resolved")["recipes"]
        return recipes

    def build(self, lock: Lock) -> EngineOutput:
        cache = self._compiler_cache = self._open_compiler_cache()
        if cache is None:
            self._proceed(provision_only=False)
            return EngineOutput(needs_compressing=True)
        with cache.running():
            self._proceed(provision_only=False)
            return EngineOutput(cache.statistics(), self._compilations, needs_compressing=True)

    def provision(self, lock: Lock) -> None:
        # sccache needs its server, which would be gone by the time that anything is compiled.
        if self._options.compiler_cache != "sccache":
            self._compiler_cache = self._open_compiler_cache()
        self._proceed(provision_only=True)

    def close(self) -> None:
        self._running.close()

    def _open_compiler_cache(self) -> CompilerCache | None:
        build_dir = self._build_dir
        return CompilerCache.for_job(self._job, self._options, build_dir.folder, build_dir.services)

    def _proceed(self, *, provision_only: bool) -> None:
        """Let the waiting task run to its end."""
        assert self._task
        variables = dict(self._build_dir.variables)
        if self._compiler_cache:
            variables |= self._compiler_cache.variables(variables)
        folder = self._build_dir.folder
        if not self._job.reads_source:
            self._sources.place(folder)
        elif any(folder.glob("work/*")):
            self._sources.empty_checkouts(folder)
        launcher = self._build_dir.launcher()
        proceed = Proceed(variables=variables, launcher=launcher, provision_only=provision_only)
        try:
            with self._running:
                self._task.answer(proceed)
                self._task.run_to_end()
        except TaskError as error:
            status = re.search(r"exit status (\d+)|died with <?([\w.]+)", error.message)
            if error.kind == "BuildScriptException" and status:
                raise RecipesError(f"the build script failed ({status[0]})") from None
            raise

    def _handlers(self) -> Handlers:
        return {
            **self._sources.handlers(self._build_dir.folder),
            "solve": self._solve,
            "run_exports": lambda filename: self._resolver.run_exports(self._offered[filename]),
            "planned": self._planned,
            "link": self._link,
            "activation": self._activation,
            "prepend_variables": self._prepend_variables,
            "discard": self._discard,
            "packaging": self._count_compilations,
        }

    def _solve(self, role: str, subdir: str, specs: list[str]) -> list[SolvedPackage]:
        self._collect_built_outputs()
        # conda-build solves run requirements only for `pin_depends`; those shape the package as host's do.
        packages = self._resolver.solve("build" if role == "build" else "host", subdir, specs)
        self._offered |= {package.filename: package for package in packages}
        return [{"name": p.name, "version": p.version, "build": p.build, "fn": p.filename} for p in packages]

    def _planned(self, outputs: list[PlannedOutput]) -> None:
        self._resolver.set_outputs(
            Artifact(cast(IndexJson, output["index"]), output["run_exports"]) for output in outputs
        )
        for artifact, output in zip(self._resolver.outputs, outputs, strict=True):
            requires = with_interpreters(output["test_requires"], artifact.depends, output["test_suffixes"])
            tests = PackageTests(requires=requires)
            lock_tests(artifact, tests, self._job, self._build_dir, required=self._options.test)

    def _collect_built_outputs(self) -> None:
        """Give the resolver the outputs built so far, since the next one's environment may need them."""
        for file in set(built_files(self._build_dir.folder)) - self._collected:
            self._collected.add(file)
            built = Artifact.from_file(file)
            others = [each for each in self._resolver.outputs if each.exact_spec != built.exact_spec]
            self._resolver.set_outputs([built, *others])

    def _link(self, prefix: str, subdir: str, filenames: list[str]) -> list[str]:
        """Install an environment, and return the Python sources that its noarch packages brought."""
        folder = Path(prefix)
        unpacked = self._build_dir.install([self._offered[name] for name in filenames], folder, subdir)
        if self._compiler_cache and folder.name == "_build_env":
            self._compiler_cache.wrap_compilers(folder)
        # An abi3 package is installed as a noarch one is, although it is for one platform.
        noarch = (archive.stem(each.filename) for each, at in unpacked.items() if is_noarch_python(at))
        records = (read_json(folder / "conda-meta" / f"{name}.json") or {} for name in noarch)
        return [file for record in records for file in record.get("files", ()) if file.endswith(".py")]

    def _discard(self, environment: str) -> None:
        """Take an environment away. If this does not, the task removes it itself."""
        # A sandboxed recipe could swap it for a link meanwhile.
        if self._build_dir.services.sandboxed:
            return
        for entry in self._build_dir.folder.glob("_*_env*"):
            if entry.name == environment:
                self._build_dir.services.discard(entry)

    def _count_compilations(self, filename: str) -> None:
        """Count the compilations since the last package. The top-level script's go to the first."""
        totals = self._compiler_cache.statistics() if self._compiler_cache else {}
        if totals:
            earlier = list(self._compilations.values())
            counts = {key: total - sum(each[key] for each in earlier) for key, total in totals.items()}
            self._compilations[filename] = counts
            self._build_dir.log(
                f"--- {filename}: {sum(counts.values())} compilations, {counts['hits']} cached"
            )

    def _prepend_variables(self, script: str, variables: dict[str, str]) -> None:
        file = self._build_dir.inside(script)
        batch.write_script(file, batch.set_variables(variables) + file.read_text(encoding="utf-8"))

    def _activation(self, prefixes: list[str]) -> str:
        # conda-build's scripts can call `conda`, though nothing else of its environment.
        conda = self._build_dir.services.driver.prefix / "condabin"
        return f'export PATH="$PATH:{conda}"\n' + activation(
            [self._build_dir.inside(each) for each in prefixes]
        )
