"""rattler-build, unmodified, on the job's locked packages. It builds every recipe.yaml."""

import os
from collections.abc import Sequence
from pathlib import Path

from condabuild_tools.building.engines.engine import Engine, EngineOutput
from condabuild_tools.building.engines.locked_channel import write_locked_channel
from condabuild_tools.building.prepare import PreparedJob
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import write_json
from condabuild_tools.core.job import Output
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.metadata import IndexJson
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.recipe_source import urls_of
from condabuild_tools.core.specs import as_prefix, name_of
from condabuild_tools.planning import v1_sources
from condabuild_tools.planning.staging import staged_folder
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.toolchain.environments import program_in


def create(prepared: PreparedJob, build_dir: BuildDirectory) -> Engine:
    return RattlerEngine(prepared, build_dir)


class RattlerEngine:
    def __init__(self, prepared: PreparedJob, build_dir: BuildDirectory) -> None:
        self._job = prepared.job
        self._sources = prepared.sources
        self._build_dir = build_dir
        self._recipe_file = staged_folder(build_dir.folder, prepared.job.recipe) / "recipe.yaml"

    def solve(self) -> Sequence[str]:
        """Solve what rattler-build will ask for."""
        resolver = self._build_dir.resolver
        for output in self._job.outputs:
            planned = self._planned(output)
            resolver.set_outputs([*resolver.outputs, planned])
        for output, artifact in zip(self._job.outputs, resolver.outputs, strict=True):
            resolver.solve_tests(artifact, output.requirements["test"])
        return ()

    def _planned(self, output: Output) -> Artifact:
        """Solve an output's build and host environments, and describe it well enough to solve against."""
        wanted = {role: [as_prefix(spec) for spec in specs] for role, specs in output.requirements.items()}
        from_build = self._run_exports("build", self._job.build_subdir, wanted["build"], [])
        strong = from_build.get("strong", [])
        from_host = self._run_exports("host", self._job.subdir, wanted["host"], strong)
        if output.subdir == "noarch":
            exported = [*from_build.get("noarch", []), *from_host.get("noarch", [])]
        else:
            exported = [*strong, *from_host.get("strong", []), *from_host.get("weak", [])]
        index: IndexJson = {
            "name": output.name,
            "version": output.version,
            "build": output.build,
            "build_number": 0,
            "subdir": output.subdir,
            "depends": sorted({*wanted["run"], *exported}),
        }
        return Artifact(index, {"weak": wanted["run_exports"]})

    def _run_exports(
        self, role: str, subdir: str, specs: list[str], added: list[str]
    ) -> dict[str, list[str]]:
        """Solve one environment. Returns, by kind, the run exports of the packages that `specs` name."""
        resolver, named = self._build_dir.resolver, {name_of(spec) for spec in specs}
        exports: dict[str, list[str]] = {}
        for package in resolver.solve(role, subdir, [*specs, *added]):
            if package.name in named:
                for kind, exported in resolver.run_exports(package).items():
                    exports.setdefault(kind, []).extend(exported)
        return exports

    def build(self, lock: Lock) -> EngineOutput:
        build_dir, sources = self._build_dir, self._sources
        prefix = build_dir.services.driver.prefix
        self._use_local_sources()
        variables = {
            f"CONDA_OVERRIDE_{name[2:].upper()}": version
            for name, version in self._job.virtual_packages.items()
        }
        variables["RATTLER_CACHE_DIR"] = str(build_dir.folder / "rattler")
        variables["PATH"] = os.pathsep.join(
            [build_dir.variables.get("PATH", os.environ["PATH"]), str(prefix / "bin")]
        )
        program = program_in(prefix, "rattler-build")
        if status := build_dir.run(
            [program, *self._arguments(lock)], cwd=build_dir.folder, variables=variables
        ):
            raise RecipesError(f"rattler-build failed (exit status {status})")
        return EngineOutput(origins=sources.origins(build_dir.folder), git_info="".join(sources.descriptions))

    def close(self) -> None:
        """Nothing runs between the steps."""

    def _use_local_sources(self) -> None:
        """Bring each source into the build directory, and point the staged recipe at it."""
        folder = self._build_dir.folder
        self._sources.place(folder)
        entries = self._sources.entries(folder)
        for position, entry in enumerate(entries):
            if urls_of(entry):
                path, _ = self._sources.handlers(folder)["download"](entry)
                entries[position] = {**entry, "url": Path(path).as_uri()}
        text = self._recipe_file.read_text(encoding="utf-8")
        text = v1_sources.with_sources(text, entries, self._job.recipe_file.parent)
        self._recipe_file.write_text(text, encoding="utf-8")

    def _arguments(self, lock: Lock) -> list[str | Path]:
        job, folder = self._job, self._build_dir.folder
        write_json(folder / "variants.yaml", job.config)
        configs = [self._recipe_file.with_name("variants.yaml"), folder / "variants.yaml"]
        arguments: list[str | Path] = ["build", "--recipe", self._recipe_file, "--ignore-recipe-variants"]
        arguments += [f"--variant-config={path}" for path in configs if path.exists()]
        arguments += ["--target-platform", job.subdir]
        arguments += ["--channel", write_locked_channel(job, self._build_dir, lock).as_uri()]
        arguments += ["--output-dir", folder / "output", "--no-build-id", "--test=skip"]
        arguments += ["--package-format=conda", "--log-style=simple", "--color=never"]
        # What it inherits is already only the allow-list.
        arguments.append("--env-isolation=none")
        return arguments
