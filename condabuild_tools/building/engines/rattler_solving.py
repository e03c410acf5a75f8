"""Has rattler-build solve a recipe.yaml's environments, from the lock or within the job's constraints.

It cannot solve an output before the outputs that it needs are built, nor a staging output without building
it. So each is solved as a recipe of its own, against records that stand in for the outputs before it.
"""

import json
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.building.engines.rattler_pool import Channels, Pool, RunExports
from condabuild_tools.core import specs
from condabuild_tools.core.files import write_json
from condabuild_tools.core.job import Job
from condabuild_tools.core.metadata import IndexJson
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.job_channels import Records, locked_records
from condabuild_tools.solving.rattler_build import RattlerBuild, RattlerBuildError
from condabuild_tools.solving.resolver import Packages, origins
from condabuild_tools.solving.solver import UnsolvableError, package_of, published_by
from condabuild_tools.toolchain.driver.rattler_json import (
    Dependencies,
    Environment,
    FinalSpec,
    Output,
    Requirement,
    Requirements,
)


@dataclass(frozen=True)
class SolvedEnvironment:
    role: str
    subdir: str
    wanted: list[str]
    packages: Packages


@dataclass(frozen=True)
class SolvedOutput:
    rendered: Output
    artifact: Artifact
    #: Those of its staging outputs, and then its own.
    environments: list[SolvedEnvironment]
    dependencies: Dependencies


class RattlerSolver:
    def __init__(self, job: Job, build_dir: BuildDirectory, program: RattlerBuild) -> None:
        self._job = job
        self._build_dir = build_dir
        self._resolver = build_dir.resolver
        self._program = program
        self._subdirs = {"build": job.build_subdir, "host": job.subdir}
        #: Those of the packages that were asked for by name, in any attempt.
        self._run_exports: dict[Package, RunExports] = {}

    def solve(self, outputs: Sequence[Output]) -> list[SolvedOutput]:
        """Solve each output, and give the resolver the environments and the planned packages."""
        solved = self._from_known_lock(outputs)
        if solved is None:
            self._resolver.leave_the_lock("answer to what the recipe requires")
            solved = self._solve_all(outputs, self._from_sources)
            environments = [each.packages for output in solved for each in output.environments]
            if _offer_a_choice(environments):
                # The build will see only these packages, so record what rattler-build makes of those.
                solved = self._solve_all(outputs, self._only(environments))
        for output in solved:
            for each in output.environments:
                self._resolver.add_to_lock(each.role, each.subdir, each.wanted, each.packages)
        return solved

    def _from_known_lock(self, outputs: Sequence[Output]) -> list[SolvedOutput] | None:
        known, sources = self._resolver.known, {each.name for each in self._build_dir.services.sources}
        locked = known.solutions("build", "host") if known else []
        usable = [each for each in locked if all(p.is_local or p.channel in sources for p in each)]
        local = {each.name for each in self._job.outputs} | {each.name for each in self._resolver.local}
        # With nothing locked, only a recipe that needs no channel can be answered.
        if not usable and set(map(specs.name_of, self._job.specs("build", "host"))) - local:
            return None
        try:
            solved = self._solve_all(outputs, self._only(usable))
        except UnsolvableError:
            return None
        environments = (each for output in solved for each in output.environments)
        is_locked = all(
            self._resolver.is_locked(e.role, e.subdir, e.wanted, e.packages) for e in environments
        )
        return solved if is_locked else None

    def _only(self, environments: Sequence[Packages]) -> Channels:
        records = locked_records(environments, self._build_dir)
        return lambda _: [records]

    def _from_sources(self, names: set[str]) -> list[Records]:
        index = self._build_dir.services.index
        channels: list[Records] = [{} for _ in index.sources]
        for subdir in set(self._subdirs.values()):
            for source, channel, reached in zip(
                index.sources, channels, index.reachable(names, subdir), strict=True
            ):
                for record in published_by(self._resolver.as_of, reached):
                    channel[package_of(source.name, record["fn"], record)] = record
        return channels

    def _solve_all(self, outputs: Sequence[Output], channels: Channels) -> list[SolvedOutput]:
        self._resolver.set_outputs([])
        folder = Path(tempfile.mkdtemp(prefix="solve-", dir=self._build_dir.folder))
        pool = Pool(self._job, self._resolver, folder, channels, self._run_exports)
        pool.recall_run_exports(self._build_dir.services.packages)
        stagings: dict[str, tuple[Dependencies, list[SolvedEnvironment]]] = {}
        solved = []
        for output in outputs:
            recipe, environments, inherited = output["recipe"], [], []
            for staging in recipe.get("staging_caches", []):
                requirements = staging.get("requirements", {})
                key = json.dumps([staging["name"], requirements, _pins_of(requirements, output)])
                if key not in stagings:
                    stagings[key] = self._solve_one(output, requirements, pool)
                    environments += stagings[key][1]
                inherited += _inherited(output, staging["name"], stagings[key][0])
            dependencies, own = self._solve_one(output, recipe.get("requirements", {}), pool)
            dependencies["run"]["depends"] += inherited
            self._resolver.set_outputs([*self._resolver.outputs, _planned(output, dependencies)])
            solved.append(
                SolvedOutput(output, self._resolver.outputs[-1], [*environments, *own], dependencies)
            )
        return solved

    def _solve_one(
        self, output: Output, requirements: Requirements, pool: Pool
    ) -> tuple[Dependencies, list[SolvedEnvironment]]:
        """Solve until rattler-build has known the run exports of every package that it was asked for."""
        while True:
            try:
                dependencies, environments = self._attempt(output, requirements, pool)
            except UnsolvableError as error:
                # The pin may be of a package that only a run export brings.
                if "pin_compatible" not in error.message:
                    raise
                _, environments = self._attempt(output, _of_the_environments(requirements), pool)
                if not pool.learn_run_exports(_named_in(environments)):
                    raise
            else:
                if not pool.learn_run_exports(_named_in(environments)):
                    return dependencies, environments

    def _attempt(
        self, output: Output, requirements: Requirements, pool: Pool
    ) -> tuple[Dependencies, list[SolvedEnvironment]]:
        recipe = pool.folder / "recipe.yaml"
        write_json(recipe, _alone(output, requirements))
        pins = {key: [value] for key, value in output["build_configuration"]["variant"].items()}
        try:
            results = self._program.render(recipe, pins, pool.write(self._resolver.local))
        except RattlerBuildError as error:
            raise self._unsolvable(output, error.message) from None
        own = next(each for each in results if _name(each) == _name(output))
        dependencies = own["finalized_dependencies"]
        found = {"build": dependencies["build"], "host": dependencies["host"]}
        return dependencies, [self._environment(role, each, pool) for role, each in found.items() if each]

    def _environment(self, role: str, solved: Environment, pool: Pool) -> SolvedEnvironment:
        packages = pool.packages([(record["subdir"], record["fn"]) for record in solved["resolved"]])
        # A lock is of what the recipe asks for, as it is for a meta.yaml.
        ours = {str(specs.parse(each.spec)) for each in self._job.constraints if each.from_pin}
        wanted = sorted(spec for spec in _texts(solved["specs"]) if spec not in ours)
        return SolvedEnvironment(role, self._subdirs[role], wanted, packages)

    def _unsolvable(self, output: Output, explanation: str) -> UnsolvableError:
        job = self._job
        constraints = [each for each in job.constraints if f"{each.name} " in explanation]
        hint = "\n".join(origins(job, constraints, job.specs("build", "host"), explanation))
        message = f"the environments of {_name(output)} cannot be solved for {job.subdir}\n{explanation}"
        return UnsolvableError(message, hint=hint or "Check the recipe's requirements.")


def _of_the_environments(requirements: Requirements) -> Requirements:
    """Return only what decides the build and host environments."""
    return {
        "build": requirements.get("build", []),
        "host": requirements.get("host", []),
        "ignore_run_exports": requirements.get("ignore_run_exports", {}),
    }


def _named_in(environments: Sequence[SolvedEnvironment]) -> list[Package]:
    return [p for each in environments for p in each.packages if p.name in map(specs.name_of, each.wanted)]


def _offer_a_choice(environments: Sequence[Packages]) -> bool:
    """Say whether two of the environments have different packages of one name."""
    packages = {package for each in environments for package in each}
    return len({package.name for package in packages}) < len(packages)


def _name(output: Output) -> str:
    return output["recipe"]["package"]["name"]


def _texts(final: Iterable[FinalSpec]) -> list[str]:
    return list(dict.fromkeys(each.get("source") or each["spec"] for each in final))


def _alone(output: Output, requirements: Requirements) -> dict[str, object]:
    """Return a recipe with these requirements, and of the output only what bears on their solve."""
    recipe, configuration = output["recipe"], output["build_configuration"]
    build = recipe["build"]
    settings = {
        key: value for key, value in build.items() if key in ("string", "noarch", "merge_build_and_host_envs")
    }
    if build.get("python", {}).get("version_independent"):
        settings["python"] = {"version_independent": True}
    settings["variant"] = {"use_keys": list(configuration["variant"])}
    # For `pin_subpackage` to refer to.
    siblings = [
        {"package": {"name": name, "version": each["version"]}, "build": {"string": each["build_string"]}}
        for name, each in configuration["subpackages"].items()
        if name != _name(output)
    ]
    itself = {"package": recipe["package"], "build": settings, "requirements": _as_written(requirements)}
    return {"recipe": {"name": _name(output)}, "outputs": [*siblings, itself]}


def _as_written(rendered: object) -> object:
    """Turn each rendered `pin_subpackage` and `pin_compatible` back into the call."""
    if isinstance(rendered, list):
        return [_call(each) if isinstance(each, dict) else each for each in rendered]
    assert isinstance(rendered, dict)
    return {key: _as_written(each) for key, each in rendered.items()}


def _call(pin: dict[str, dict[str, str | bool]]) -> str:
    ((function, given),) = pin.items()
    bounds = {} if given.get("exact") else {"lower_bound": None, "upper_bound": None}
    keywords = [f"{key}={value!r}" for key, value in {**bounds, **given}.items() if key != "name"]
    return f"${{{{ {function}({given['name']!r}, {', '.join(keywords)}) }}}}"


def _pins_of(requirements: Requirements, output: Output) -> list[object]:
    """Return the values that an output gives the bare names among a staging output's requirements."""
    wanted: list[Requirement] = [*requirements.get("build", []), *requirements.get("host", [])]
    variant = output["build_configuration"]["variant"]
    return [variant.get(spec.replace("-", "_")) for spec in wanted if isinstance(spec, str)]


def _inherited(output: Output, staging_name: str, staging: Dependencies) -> list[FinalSpec]:
    """Return the run exports that reach an output through the staging output that it inherits."""
    recipe = output["recipe"]
    inheritance = recipe.get("inherits_from")
    if not (inheritance and inheritance["cache_name"] == staging_name and inheritance["inherit_run_exports"]):
        return []
    ignored = recipe.get("requirements", {}).get("ignore_run_exports", {})
    return [
        each
        for each in staging["run"]["depends"]
        if specs.name_of(each.get("spec", "")) not in ignored.get("by_name", [])
        and each.get("run_export") not in ignored.get("from_package", [])
    ]


def identity_of(output: Output) -> IndexJson:
    recipe = output["recipe"]
    return {
        "name": _name(output),
        "version": str(recipe["package"]["version"]),
        "build": recipe["build"]["string"],
        "build_number": recipe["build"].get("number", 0),
        "subdir": output["build_configuration"]["target_platform"],
    }


def _planned(output: Output, dependencies: Dependencies) -> Artifact:
    run = dependencies["run"]
    index = identity_of(output) | {
        "depends": _texts(run["depends"]),
        "constrains": _texts(run["constraints"]),
    }
    return Artifact(index, run.get("run_exports", {}))
