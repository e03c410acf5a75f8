"""Has conda-build finalise a meta.yaml and, as the `mamba` engine, build it."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from condabuild_tools.building.compiler_cache import CompilerCache
from condabuild_tools.core import archive
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import confined, read_json
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.planning.sources import JobSources
from condabuild_tools.planning.staging import staged_folder
from condabuild_tools.solving.activation import activation
from condabuild_tools.solving.workbench import Workbench
from condabuild_tools.testing.package_tests import with_interpreters
from condabuild_tools.toolchain.driver_client import TaskError

#: Given the finalised recipes, says `build`, `provision` or `stop`.
Decide = Callable[[list[str]], str]


def built_files(folder: Path) -> list[Path]:
    found = (confined(path, folder) for path in sorted(folder.glob("output/*/*")) if archive.is_package(path))
    return [path for path in found if path.parent.name not in ("bld", "broken") and not path.is_symlink()]


class CondaBuildRun:
    def __init__(self, job: Job, bench: Workbench, sources: JobSources) -> None:
        self._job = job
        self._bench = bench
        self._sources = sources
        self._resolver = bench.resolver
        self._offered: dict[str, Package] = {}
        self._collected: set[Path] = set()
        #: May be set until `decide` returns.
        self.compiler_cache: CompilerCache | None = None
        #: By filename, the compiler cache's `hits` and `misses` since the package before it.
        self.compilations: dict[str, dict[str, int]] = {}

    def run(self, decide: Decide, needs_source: bool) -> None:
        job, bench = self._job, self._bench

        def resolved(recipes: list[str]) -> dict[str, Any]:
            action = decide(recipes)
            if action != "stop" and not needs_source:
                self._sources.place(bench.folder)
            cached = self.compiler_cache.variables(bench.variables) if self.compiler_cache else {}
            return {"action": action, "variables": {**bench.variables, **cached}}

        if needs_source:
            self._sources.place(bench.folder)
        arguments = {
            "recipe": staged_folder(bench.folder, job.recipe),
            "folder": bench.folder,
            "subdir": job.subdir,
            "build_subdir": job.build_subdir,
            "channels": [source.name for source in bench.services.sources],
            "clobber_file": self._sources.clobber_file(bench.folder),
        }
        handlers: dict[str, Callable[..., Any]] = {
            **self._sources.handlers(bench.folder),
            "solve": self._solve,
            "run_exports": lambda filename: self._resolver.run_exports(self._offered[filename]),
            "planned": self._planned,
            "resolved": resolved,
            "link": self._link,
            "activation": self._activation,
            "packaging": self._count_compilations,
        }
        sandbox = bench.services.sandbox
        try:
            bench.services.driver.run(
                "build",
                arguments,
                folder=bench.folder,
                variables=bench.variables,
                log=bench.log,
                handlers=handlers,
                sandbox=sandbox and sandbox.reading(*bench.readable),
            )
        except TaskError as error:
            status = re.search(r"exit status (\d+)|died with <?([\w.]+)", error.message)
            if error.kind == "BuildScriptException" and status:
                raise RecipesError(f"the build script failed ({status[0]})") from None
            raise

    def _solve(self, role: str, subdir: str, specs: list[str]) -> list[dict[str, str]]:
        self._collect_built_outputs()
        # conda-build solves run requirements only for `pin_depends`; those shape the package as host's do.
        packages = self._resolver.solve("build" if role == "build" else "host", subdir, specs)
        self._offered |= {package.filename: package for package in packages}
        return [{"name": p.name, "version": p.version, "build": p.build, "fn": p.filename} for p in packages]

    def _planned(self, outputs: list[Mapping[str, Any]]) -> None:
        self._resolver.set_outputs(Artifact(output["index"], output["run_exports"]) for output in outputs)
        for artifact, output in zip(self._resolver.outputs, outputs, strict=True):
            requires = with_interpreters(output["test_requires"], artifact.depends, output["test_suffixes"])
            self._resolver.solve_tests(artifact, requires)

    def _collect_built_outputs(self) -> None:
        """One output's environment may need another, which now exists."""
        for file in set(built_files(self._bench.folder)) - self._collected:
            self._collected.add(file)
            built = Artifact.from_file(file)
            others = [each for each in self._resolver.outputs if each.exact_spec != built.exact_spec]
            self._resolver.set_outputs([built, *others])

    def _link(self, prefix: str, subdir: str, filenames: list[str]) -> list[str]:
        """Returns the Python sources that noarch packages brought."""
        folder = Path(prefix)
        unpacked = self._bench.install([self._offered[name] for name in filenames], folder, subdir)
        if self.compiler_cache and folder.name == "_build_env":
            self.compiler_cache.wrap_compilers(folder)
        noarch = (archive.stem(package.filename) for package in unpacked if package.subdir == "noarch")
        records = (read_json(folder / "conda-meta" / f"{name}.json") or {} for name in noarch)
        return [file for record in records for file in record.get("files", ()) if file.endswith(".py")]

    def _count_compilations(self, filename: str) -> None:
        """What the recipe's top-level script compiled counts for the first package."""
        totals = self.compiler_cache.statistics() if self.compiler_cache else {}
        if totals:
            earlier = list(self.compilations.values())
            counts = {key: total - sum(each[key] for each in earlier) for key, total in totals.items()}
            self.compilations[filename] = counts
            self._bench.log(f"--- {filename}: {sum(counts.values())} compilations, {counts['hits']} cached")

    def _activation(self, prefixes: list[str]) -> str:
        # conda-build's scripts can call `conda`, though nothing else of its environment.
        conda = self._bench.services.driver.prefix / "condabin"
        return f'export PATH="$PATH:{conda}"\n' + activation([self._bench.inside(each) for each in prefixes])
