"""Answers one job's requests for environments: from its lock where that still fits, else from the solver."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import date

from condabuild_tools.core import specs as match_specs
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import digest
from condabuild_tools.core.job import Constraint, Job
from condabuild_tools.core.lock import Lock, LockedEnvironment, now
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.core.specs import is_exact, name_of
from condabuild_tools.solving.run_requirements import final_index, for_nightly
from condabuild_tools.solving.services import Services
from condabuild_tools.solving.solver import Request, UnsolvableError

Packages = tuple[Package, ...]


class NotLockedError(RecipesError):
    """Under --locked, a request that the lock does not answer."""


class Resolver:
    def __init__(
        self,
        services: Services,
        job: Job,
        dependencies: Sequence[Artifact],
        *,
        known: Lock | None = None,
        strict: bool = False,
        as_of: date | None = None,
    ) -> None:
        """Answer from the lock `known` where possible. With `strict`, any other request is an error."""
        self._services = services
        self._job = job
        self._dependencies = list(dependencies)
        self.known = known
        self._strict = strict
        self.as_of = as_of
        self._answered: list[LockedEnvironment] = []
        self._started = now()
        #: The job's own packages, planned at first and then built.
        self.outputs: list[Artifact] = []
        #: The workspace's packages. The job's own hide those of the same name from other jobs.
        self.local: list[Artifact] = list(dependencies)
        #: Whether the solver had to be asked.
        self.has_solved = False

    @property
    def lock(self) -> Lock:
        solved = self.known.solved if self.known and not self.has_solved else self._started
        return Lock(tuple(self._answered), solved)

    def set_outputs(self, artifacts: Iterable[Artifact]) -> None:
        given = list(artifacts)
        own = {(each.name, each.package.subdir) for each in given}
        others = [each for each in self._dependencies if (each.name, each.package.subdir) not in own]
        local = [*given, *others]
        self.outputs = [replace(each, index=final_index(each.index, self._job, local)) for each in given]
        self.local = [*self.outputs, *others]

    def artifact(self, package: Package) -> Artifact:
        every = (*self.outputs, *self._dependencies)
        return next(each for each in every if each.package.filename == package.filename)

    def run_exports(self, package: Package) -> dict[str, list[str]]:
        if package.is_local:
            return dict(self.artifact(package).run_exports)
        return self._services.packages.run_exports(package, self._services.index.url_of(package))

    def solve(self, role: str, subdir: str, specs: Iterable[str]) -> Packages:
        """Return an environment's packages, and check that each `channel::spec` comes from that channel."""
        wanted = list(specs)
        packages = self._answer(role, subdir, (spec.rpartition("::")[2] for spec in wanted))
        check_channels(wanted, packages)
        return packages

    def _answer(self, role: str, subdir: str, specs: Iterable[str]) -> Packages:
        wanted = sorted({for_nightly(spec, self._job, self.local) for spec in specs})
        if not wanted:
            return ()
        constraints = self._constraints(role)
        request = self._digest(role, subdir, wanted)
        peers = [each for each in self._answered if (each.role, each.subdir) == (role, subdir)]
        for each in peers:
            # conda-build asks again for what it was given, now with every package pinned.
            is_repeat = request in each.requests or _pins_all(wanted, each.packages)
            if is_repeat and (packages := self._if_it_fits(each, wanted, constraints)):
                return packages
        # conda-build asks for `python` beside `python 3.12.*` in an output, but not at a recipe's top level.
        bounded = {name_of(spec) for spec in wanted if spec != name_of(spec)}
        spellings = {request, self._digest(role, subdir, [spec for spec in wanted if spec not in bounded])}
        packages = self._from_lock(role, spellings, wanted, constraints)
        packages = packages or self._solve_afresh(role, subdir, wanted, constraints)
        self.add_to_lock(role, subdir, wanted, packages)
        return packages

    def add_to_lock(self, role: str, subdir: str, wanted: Sequence[str], packages: Packages) -> None:
        """Record an environment, which an engine may also have solved for itself."""
        request = self._digest(role, subdir, wanted)
        for position, each in enumerate(self._answered):
            if (each.role, each.subdir, set(each.packages)) == (role, subdir, set(packages)):
                requests = tuple(dict.fromkeys((*each.requests, request)))
                self._answered[position] = replace(each, requests=requests)
                return
        self._answered.append(LockedEnvironment(role, subdir, tuple(wanted), (request,), packages))

    def is_locked(self, role: str, subdir: str, wanted: Sequence[str], packages: Packages) -> bool:
        """Say whether the known lock answers this request, and with these packages."""
        request, meaning = self._digest(role, subdir, wanted), _meaning(wanted)
        chosen = {package for package in packages if not package.is_local}
        for each in self.known.environments if self.known else ():
            # Earlier releases spelt some specs in another way.
            is_alike = (each.role, each.subdir, _meaning(each.specs)) == (role, subdir, meaning)
            if (request in each.requests or is_alike) and chosen <= set(each.packages):
                return True
        return False

    def leave_the_lock(self, missing: str) -> None:
        """Note that a solver has to be asked. `missing` is what the lock lacks."""
        if self._strict:
            raise NotLockedError(
                f"the lock has no {missing}",
                hint="The recipe, variant or platform changed. Run `recipes lock --update` for them.",
            )
        self.has_solved = True

    def _from_lock(
        self, role: str, requests: set[str], wanted: Sequence[str], constraints: Sequence[Constraint]
    ) -> Packages | None:
        """Return the first locked environment that answered one of these requests and still fits."""
        environments = self.known.environments if self.known else ()
        candidates = [each for each in environments if not requests.isdisjoint(each.requests)]
        if self._job.is_v1 and role == "test":
            # Earlier releases locked one environment for all the tests of a recipe.yaml.
            local = {artifact.name for artifact in self.local}
            external = {spec for spec in wanted if name_of(spec) not in local}
            candidates += [each for each in environments if each.role == role and external <= set(each.specs)]
        for locked in candidates:
            if packages := self._if_it_fits(locked, wanted, constraints):
                return packages
        return None

    def _constraints(self, role: str) -> list[Constraint]:
        pinned_role = "host" if self._job.specs("host") else "build"
        return [each for each in self._job.constraints if not each.from_pin or role == pinned_role]

    def _digest(self, role: str, subdir: str, wanted: Sequence[str]) -> str:
        """Hash a request. Workspace packages count by name and needs, so that a lock outlives a version."""
        local = {artifact.name for artifact in self.local}
        reached = {name_of(spec) for spec in wanted}
        while more := {name_of(d) for a in self.local if a.name in reached for d in a.depends} - reached:
            reached |= more
        # One output is built for several Pythons under one name, and each needs its own environment.
        pinned = (a for a in self.outputs if a.exact_spec in wanted)
        flavour = sorted(d for a in pinned for d in a.depends if name_of(d) not in local)
        external = [spec for spec in wanted if name_of(spec) not in local]
        return digest([role, subdir, external, sorted(reached), flavour])[:10]

    def _if_it_fits(
        self, locked: LockedEnvironment, wanted: Sequence[str], constraints: Sequence[Constraint]
    ) -> Packages | None:
        """Return the locked packages with today's workspace packages put in, or None if they do not fit."""
        chosen = {package.name: package for package in locked.packages}
        sources = {source.name for source in self._services.sources}
        local_names = {artifact.name for artifact in self.local}
        external = {name: package for name, package in chosen.items() if not package.is_local}
        if any(package.channel not in sources or name in local_names for name, package in external.items()):
            return None
        required = list(wanted)
        for name in chosen.keys() - external.keys():
            fitting = [
                artifact
                for artifact in self.local
                if artifact.name == name
                and _holds({**external, name: artifact.package}, [*wanted, *artifact.depends])
            ]
            if not fitting:
                return None
            best = max(fitting, key=lambda artifact: artifact.package.filename == chosen[name].filename)
            chosen[name] = best.package
            required += best.depends
        if any(name_of(spec) not in chosen and not spec.startswith("__") for spec in required):
            return None
        return tuple(chosen.values()) if _holds(chosen, [*required, *(c.spec for c in constraints)]) else None

    def _solve_afresh(
        self, role: str, subdir: str, wanted: list[str], constraints: list[Constraint]
    ) -> Packages:
        self.leave_the_lock(f"{role} environment for: {', '.join(wanted)}")
        # A tool in a cross build's build environment must not be taken from the target's packages.
        local = [artifact for artifact in self.local if artifact.package.subdir in (subdir, "noarch")]
        request = Request(
            wanted,
            subdir,
            [each.spec for each in constraints],
            local,
            self._job.virtual_packages,
            role != "run",
            self.as_of,
        )
        try:
            return self._services.solver.solve(request)
        except UnsolvableError as error:
            blame = self._blame(request, constraints, error.message)
            message = f"the {role} environment cannot be solved for {subdir}\n{error.message}"
            raise UnsolvableError(
                message, hint="\n".join(blame) or "Check the recipe's requirements."
            ) from None

    def _blame(self, request: Request, constraints: list[Constraint], explanation: str) -> list[str]:
        """Name the variant's lines behind a failure. A constraint is dropped if the rest fail without it."""
        guilty = list(constraints)
        for constraint in constraints:
            rest = [each for each in guilty if each != constraint]
            try:
                self._services.solver.solve(replace(request, constraints=[each.spec for each in rest]))
            except UnsolvableError:
                guilty = rest
        # One that narrowed a package's run requirements cannot be taken back out, but shows in the words.
        guilty = guilty or [each for each in constraints if each.spec in explanation]
        return origins(self._job, guilty, request.specs, explanation)


def origins(
    job: Job, constraints: Iterable[Constraint], wanted: Sequence[str], explanation: str
) -> list[str]:
    """Name the variant's lines behind these constraints, and behind the pins in a solver's explanation."""
    lines = [f"{each.origin} brings the constraint `{each.spec}`" for each in constraints]
    named = [spec for spec in wanted if f"{name_of(spec)} " in explanation]
    for key, origin in job.pin_origins.items():
        value = str(job.pins.get(key, "")).split()[:1]
        stem = key.removesuffix("_version")
        package = str(job.pins.get(stem, stem)) if stem != key else key
        starts = (package, package.replace("_", "-"))
        if value and any(spec.startswith(starts) and f" {value[0]}" in spec for spec in named):
            lines.append(f"{origin} pins `{key}: {job.pins[key]}`")
    if re.search(r"\b__cuda\b", explanation):
        declared = job.virtual_packages.get("__cuda")
        state = f"The job has __cuda {declared}" if declared else "A GPU counts only if it is declared"
        lines.append(f"{state}: set it under the variant's `virtual_packages`, or pin cuda_compiler_version.")
    if re.search(r"(?<![\w-])c_(linux|osx|win)-", explanation) and "c_stdlib" not in job.config:
        lines.append("`stdlib('c')` needs the pin `c_stdlib`: on Linux, give `--variant c_stdlib=sysroot`.")
    return lines


def check_channels(specs: Iterable[str], packages: Packages) -> None:
    """Check that each `channel::spec` was answered from that channel."""
    for channel, _, spec in (each.rpartition("::") for each in specs if "::" in each):
        found = next((each for each in packages if each.name == name_of(spec)), None)
        if found and not found.is_local and channel not in (found.channel, f"{found.channel}/{found.subdir}"):
            hint = f"Put {channel} before {found.channel} under `sources` in channels.yaml."
            raise RecipesError(f"`{channel}::{spec}` would come from {found.channel}", hint=hint)


def _meaning(specs: Iterable[str]) -> set[str]:
    return {str(match_specs.parse(spec)) for spec in specs}


def _pins_all(wanted: Sequence[str], packages: Packages) -> bool:
    pinned = {name_of(spec) for spec in wanted if is_exact(spec)}
    return bool(pinned) and all(package.is_local or package.name in pinned for package in packages)


def _holds(packages: dict[str, Package], specs: Iterable[str]) -> bool:
    """Say whether no package contradicts a spec."""
    present = ((spec, packages.get(name_of(spec))) for spec in specs)
    return all(match_specs.matches(spec, each.version, each.build) for spec, each in present if each)
