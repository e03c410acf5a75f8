"""rattler-build, unmodified, on the job's locked packages. It builds every recipe.yaml."""

import contextlib
import io
from collections.abc import Mapping, Sequence
from pathlib import Path

from ruamel.yaml import YAML

from condabuild_tools.building.compiler_cache import CompilerCache
from condabuild_tools.building.engines.engine import Engine, EngineOutput, built_files
from condabuild_tools.building.engines.rattler_solving import RattlerSolver, SolvedOutput, identity_of
from condabuild_tools.building.preloading import load_checks
from condabuild_tools.building.prepare import PreparedJob
from condabuild_tools.building.rendered_recipe import only_filenames
from condabuild_tools.core import archive
from condabuild_tools.core.concurrency import in_thread
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import SECTIONS
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.recipe_source import urls_of
from condabuild_tools.core.specs import name_of
from condabuild_tools.planning import v1_requirements, v1_sources
from condabuild_tools.planning.staging import staged_folder
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.rattler_build import RattlerBuild, ScriptFailedError
from condabuild_tools.solving.resolver import check_channels
from condabuild_tools.solving.run_requirements import for_nightly
from condabuild_tools.testing.environments import lock_tests
from condabuild_tools.testing.package_tests import PackageTests
from condabuild_tools.toolchain.driver.rattler_json import Output
from condabuild_tools.toolchain.script_environment import ON_WINDOWS


def create(prepared: PreparedJob, build_dir: BuildDirectory) -> Engine:
    return RattlerEngine(prepared, build_dir)


class RattlerEngine:
    def __init__(self, prepared: PreparedJob, build_dir: BuildDirectory) -> None:
        self._job = prepared.job
        self._options = prepared.options
        self._sources = prepared.sources
        self._build_dir = build_dir
        self._program = RattlerBuild(prepared.job, build_dir)
        self._recipe_file = staged_folder(build_dir.folder, prepared.job.recipe_file) / "recipe.yaml"
        self._left_to_others: list[Artifact] = []

    def solve(self) -> Sequence[str]:
        job, build_dir = self._job, self._build_dir
        rendered = self._program.render(self._recipe_file, job.config)
        if rendered and self._adapt_requirements(rendered[0]["recipe"].get("context", {})):
            rendered = self._program.render(self._recipe_file, job.config)
        own = {output.name for output in job.outputs}
        outputs = [each for each in rendered if identity_of(each)["name"] in own]
        self._left_to_others = [Artifact(identity_of(each)) for each in rendered if each not in outputs]
        solved = RattlerSolver(job, build_dir, self._program).solve(outputs)
        for output in solved:
            for environment in output.environments:
                check_channels(job.specs(environment.role), environment.packages)
        for output, artifact in zip(solved, build_dir.resolver.outputs, strict=True):
            tests = PackageTests.of_recipe_yaml(output.rendered["recipe"].get("tests", []))
            if tests.imports and self._options.test and self._options.goal == "build":
                # Imports run with conda-build's variables.
                build_dir.services.driver.warm_up()
            lock_tests(artifact, tests, job, build_dir, required=self._options.test)
        return [_finalised(output) for output in solved] if self._options.goal == "solve" else []

    def build(self, lock: Lock) -> EngineOutput:
        folder, cache = self._build_dir.folder, self._compiler_cache()
        with cache.running() if cache else contextlib.nullcontext():
            try:
                self._run(lock, cache, run_scripts=True)
            except ScriptFailedError as error:
                raise RecipesError(f"the build script failed ({error.message})") from None
            statistics = cache.statistics() if cache else {}
        planned = {artifact.package.filename for artifact in self._build_dir.resolver.outputs}
        for file in built_files(folder):
            if file.name not in planned:
                raise RecipesError(
                    f"rattler-build wrote {file.name}, which is not among the planned packages"
                )
            _check_used(file, lock)
        git_info = "".join(self._sources.descriptions)
        origins = self._sources.origins(folder)
        return EngineOutput(
            statistics, origins=origins, git_info=git_info, needs_compressing=True, needs_dating=True
        )

    def provision(self, lock: Lock) -> None:
        # sccache needs its server, which would be gone by the time that anything is compiled.
        cache = self._compiler_cache() if self._options.compiler_cache != "sccache" else None
        with contextlib.suppress(ScriptFailedError):
            self._run(lock, cache, run_scripts=False)

    def close(self) -> None:
        """Nothing runs between the steps."""

    def _compiler_cache(self) -> CompilerCache | None:
        build_dir = self._build_dir
        return CompilerCache.for_job(self._job, self._options, build_dir.folder, build_dir.services)

    def _run(self, lock: Lock, cache: CompilerCache | None, *, run_scripts: bool) -> None:
        job, build_dir = self._job, self._build_dir
        self._use_local_sources()
        arguments = self._program.recipe_arguments(self._recipe_file, job.config)
        arguments += [f"--output-dir={build_dir.folder / 'output'}", "--no-build-id", "--test=skip"]
        # The payload is packed again with fixed times, so its first compression is the quickest.
        arguments.append("--package-format=conda:1")
        if self._left_to_others:
            # It has no other way to leave an output out.
            arguments.append("--skip-existing=all")
        if ON_WINDOWS or "nushell" in map(name_of, job.specs("build")):
            # bash does not start these scripts, so they get the variant's `env` only by inheriting it.
            arguments.append("--env-isolation=none")
        variables: Mapping[str, str] = {}
        steps = []
        if cache:
            variables = cache.variables(build_dir.variables)
            # Where the two environments are one, the wrappers would be packaged.
            steps.append(f'[[ $BUILD_PREFIX == "$PREFIX" ]] || {cache.wrapping_command} "$BUILD_PREFIX"')
        steps.append("true" if run_scripts else "false")
        offer = self._program.offer(
            lock.solutions("build", "host"), unpacked=True, listing=self._left_to_others
        )
        in_thread(load_checks)
        self._program.run(arguments, offer, variables=variables, before_script="\n".join(steps))

    def _adapt_requirements(self, context: Mapping[str, object]) -> bool:
        """Edit the staged recipe's requirements where the job asks for that, and say whether it does."""
        job = self._job
        own = [Artifact({"name": each.name, "version": each.version}) for each in job.outputs]
        local = [*own, *self._build_dir.resolver.local]
        narrowed = {spec: for_nightly(spec, job, local) for spec in job.specs(*SECTIONS)}
        replaced = {name_of(spec): new for spec, new in narrowed.items() if new != spec}
        pinned = {each.name: each.spec for each in job.constraints if each.from_pin}
        if not (replaced or pinned or any("::" in spec for spec in narrowed)):
            return False
        section = "host" if job.specs("host") else "build"
        text = self._recipe_file.read_text(encoding="utf-8")
        text = v1_requirements.adapted(text, context, replaced, {section: pinned})
        self._recipe_file.write_text(text, encoding="utf-8")
        return True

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
        text = v1_sources.with_sources(text, entries, self._job.recipe_file.parent, self._job.used_pins)
        self._recipe_file.write_text(text, encoding="utf-8")


def _finalised(output: SolvedOutput) -> str:
    """Return an output's recipe, with the packages of its environments in the place of its requirements."""
    requirements: dict[str, object] = {}
    for role, environment in (("build", output.dependencies["build"]), ("host", output.dependencies["host"])):
        if environment:
            files = (archive.split_filename(record["fn"]) for record in environment["resolved"])
            requirements[role] = sorted(f"{each.name} {each.version} {each.build}" for each in files)
    artifact = output.artifact
    requirements |= {"run": artifact.depends, "run_constraints": artifact.index["constrains"]}
    requirements["run_exports"] = dict(artifact.run_exports)
    stream = io.StringIO()
    given = {section: each for section, each in requirements.items() if each}
    YAML().dump({**output.rendered["recipe"], "requirements": given}, stream)
    return stream.getvalue()


def _check_used(package: Path, lock: Lock) -> None:
    """Fail unless each environment that rattler-build records in a package is one of the lock's."""
    text = archive.read_info(package, archive.RENDERED_RECIPE)[archive.RENDERED_RECIPE]
    rendered: Output = YAML(typ="safe").load(only_filenames(text.decode()))
    for dependencies in filter(
        None, (rendered["finalized_dependencies"], rendered.get("finalized_cache_dependencies"))
    ):
        for role, environment in (("build", dependencies.get("build")), ("host", dependencies.get("host"))):
            used = {record["fn"] for record in environment["resolved"]} if environment else set()
            locked = [{each.filename for each in packages} for packages in lock.solutions(role)]
            if used and used not in locked:
                nearest = min(locked, key=lambda each: len(each ^ used), default=set())
                raise RecipesError(
                    f"the {role} environment of {package.name} differs from the lock in "
                    + ", ".join(sorted(used ^ nearest)),
                    hint="Give the recipe a bound on those packages.",
                )
