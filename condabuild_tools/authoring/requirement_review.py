"""Compares a recipe's requirements with those that its source's metadata states."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from condabuild_tools.authoring.source_files import describing_files
from condabuild_tools.authoring.source_metadata import SourceMetadata, read_metadata
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import Job, Output
from condabuild_tools.core.specs import as_prefix, matches, name_of
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe

_PYTHONS = [f"3.{minor}" for minor in range(8, 20)]
# By the first part of a subdir: sys_platform, platform_system and os_name.
_SYSTEMS = {"osx": ("darwin", "Darwin", "posix"), "win": ("win32", "Windows", "nt")}
_LINUX = ("linux", "Linux", "posix")


@dataclass(frozen=True)
class Mismatch:
    #: The source has `added` it to what the recipe lists, has `dropped` it, or has `changed` its bounds.
    change: Literal["added", "dropped", "changed"]
    section: str
    name: str
    #: The requirement as each of them writes it; empty where one has none.
    recipe: str
    source: str


@dataclass(frozen=True)
class RequirementReview:
    recipe: str
    #: The file of the source that was read.
    metadata: str = ""
    mismatches: list[Mismatch] = field(default_factory=list)
    #: Why nothing could be compared.
    problem: str = ""


def review_requirements(recipe: Recipe, jobs: Sequence[Job], services: Services) -> RequirementReview | None:
    """Compare each job with its first source. None means that this is not the recipe of a Python project."""
    read: dict[str, SourceMetadata | None] = {}
    mismatches: list[Mismatch] = []
    try:
        for job in jobs:
            if job.sources and any(map(_is_for_python, job.outputs)):
                source = job.sources[0]
                if (key := repr(source)) not in read:
                    read[key] = read_metadata(describing_files(source, recipe, services))
                if metadata := read[key]:
                    mismatches += compare(job, metadata)
    except (RecipesError, OSError, ValueError) as error:
        return RequirementReview(recipe.name, problem=str(error))
    first = next(filter(None, read.values()), None)
    return RequirementReview(recipe.name, first.file, list(dict.fromkeys(mismatches))) if first else None


def compare(job: Job, metadata: SourceMetadata) -> Iterator[Mismatch]:
    """Yield where the output that holds the project differs from the project's metadata."""
    outputs = _outputs_holding(metadata.project, job)
    own = {output.name for output in job.outputs}
    run = _specs(outputs, "run")
    at_build = [*_specs(outputs, "host", "build"), *job.requirements.get("host", [])]
    is_noarch = all(output.subdir == "noarch" for output in outputs)
    pythons = _pythons(job, outputs, run, is_noarch)
    if mismatch := _python_mismatch(pythons, run, metadata.python, is_noarch):
        yield mismatch
    supported = [each for each in pythons if _supports(metadata.python, each)] or pythons

    def applying(requirements: list[Requirement]) -> list[Requirement]:
        return [each for each in requirements if any(_applies(each, job.subdir, py) for py in supported)]

    needed = applying(metadata.requires)
    for requirement in needed:
        specs = _specs_for(requirement, run, metadata)
        # What a compiled package is built against can reach it through a run export, bounds and all.
        is_exported = not is_noarch and _specs_for(requirement, at_build, metadata)
        if is_exported and not any(map(_bounds_in, specs)):
            continue
        if not specs:
            yield Mismatch("added", "run", requirement.name, "", str(requirement))
        elif name_of(specs[0]) not in own and _bounds_differ(specs, requirement, needed):
            yield Mismatch("changed", "run", requirement.name, " and ".join(specs), str(requirement))

    unrelated = {"python", "python_abi", *own, *(() if is_noarch else map(name_of, at_build))}
    for spec in run:
        name = name_of(spec)
        stated = [each for each in metadata.requires if spec in _specs_for(each, run, metadata)]
        if name not in unrelated and not name.startswith("__") and all(map(_is_optional, stated)):
            yield Mismatch("dropped", "run", name, spec, str(stated[0]) if stated else "")

    for requirement in applying(metadata.build_requires):
        specs = _specs_for(requirement, at_build, metadata)
        # setuptools has long done without `wheel`, which many projects still list.
        if not specs and requirement.name not in ("wheel", "oldest-supported-numpy"):
            yield Mismatch("added", "host", requirement.name, "", str(requirement))
        elif any(map(_bounds_in, specs)) and _allows_more(specs, requirement.specifier):
            yield Mismatch("changed", "host", requirement.name, " and ".join(specs), str(requirement))


def _is_for_python(output: Output) -> bool:
    return "python" in map(name_of, _specs([output], "host", "run"))


def _specs(outputs: Sequence[Output], *sections: str) -> list[str]:
    listed = (spec for output in outputs for key in sections for spec in output.requirements.get(key, []))
    return list(dict.fromkeys(listed))


def _outputs_holding(project: str, job: Job) -> list[Output]:
    """The output named most like the project, and those of the job that it installs with it."""
    main = max(
        filter(_is_for_python, job.outputs),
        key=lambda each: (_is_named_after(each.name, project), -len(each.name)),
    )
    needs = {name_of(spec) for spec in _specs([main], "run")}
    return [main, *(each for each in job.outputs if each.name in needs and _is_for_python(each))]


def _is_named_after(package: str, project: str) -> bool:
    """Allow for conda's names, such as pytorch, python-build, msgpack-python and matplotlib-base."""
    stem = re.sub(r"^python-|(-python|-py|-binary|-headless)+$", "", canonicalize_name(project))
    pattern = rf"(python-|py-?)?{re.escape(stem)}(-python|-py|-base|-core|-binary|-headless)*"
    return bool(re.fullmatch(pattern, canonicalize_name(package)))


def _specs_for(requirement: Requirement, specs: Sequence[str], metadata: SourceMetadata) -> list[str]:
    """The recipe's specs of that name or, failing that, of a like name that the source has no use for."""
    names = {spec: canonicalize_name(name_of(spec)) for spec in specs}
    if same := [spec for spec in specs if names[spec] == canonicalize_name(requirement.name)]:
        return same
    taken = {canonicalize_name(each.name) for each in metadata.requires}
    return [s for s in specs if names[s] not in taken and _is_named_after(names[s], requirement.name)]


def _is_optional(requirement: Requirement) -> bool:
    return "extra ==" in str(requirement.marker)


def _bounds_in(spec: str) -> str:
    return spec.strip()[len(name_of(spec)) :]


def _pythons(job: Job, outputs: Sequence[Output], run: Sequence[str], is_noarch: bool) -> list[str]:
    """The minor versions of Python that the package can be installed with."""
    pin = outputs[0].pins.get("python") or job.pins.get("python") or ""
    if not is_noarch and (found := re.match(r"\d+\.\d+", pin)):
        return [found[0]]
    accepts = _accepting([spec for spec in run if name_of(spec) == "python"])
    return [each for each in _PYTHONS if accepts(f"{each}.0") or accepts(f"{each}.99")]


def _supports(required: SpecifierSet, python: str) -> bool:
    return required.contains(f"{python}.0") or required.contains(f"{python}.99")


def _python_mismatch(
    pythons: Sequence[str], run: Sequence[str], required: SpecifierSet, is_noarch: bool
) -> Mismatch | None:
    """A recipe may well support fewer Pythons than its source does, but no others."""
    if all(_supports(required, each) for each in pythons):
        return None
    specs = " and ".join(spec for spec in run if name_of(spec) == "python")
    recipe = specs if is_noarch or len(pythons) > 1 else f"python {pythons[0]}"
    return Mismatch("changed", "run", "python", recipe, f"python{required}")


def _applies(requirement: Requirement, subdir: str, python: str) -> bool:
    system, _, processor = subdir.partition("-")
    platform, name, family = _SYSTEMS.get(system, _LINUX)
    machine = {"64": "AMD64" if system == "win" else "x86_64"}.get(processor, processor)
    environment = {
        "sys_platform": platform,
        "platform_system": name,
        "os_name": family,
        "platform_machine": machine,
        "python_version": python,
        "python_full_version": f"{python}.99",
        "extra": "",
    }
    try:
        return requirement.marker is None or requirement.marker.evaluate(environment)
    except (ValueError, KeyError):
        return True


def _accepting(specs: Sequence[str]) -> Callable[[str], bool]:
    return lambda version: all(matches(as_prefix(spec), version) for spec in specs)


def _bounds_differ(specs: Sequence[str], requirement: Requirement, needed: Sequence[Requirement]) -> bool:
    """A source may list one name for several Pythons. The recipe can then follow any line, or all."""
    name = canonicalize_name(requirement.name)
    lines = [each.specifier for each in needed if canonicalize_name(each.name) == name]
    written = {bound for spec in specs for bound in _bounds_in(spec).replace(" ", "").split(",")}
    # conda and pip order the versions around a `.post0` differently.
    if any(written == set(map(str, bounds)) for bounds in lines):
        return False
    accepts = _accepting(specs)
    return not any(
        all(accepts(version) == bounds.contains(version) for version in _telling_versions(specs, bounds))
        for bounds in (*lines, SpecifierSet(",".join(map(str, lines))))
    )


def _allows_more(specs: Sequence[str], bounds: SpecifierSet) -> bool:
    accepts = _accepting(specs)
    return any(accepts(each) and not bounds.contains(each) for each in _telling_versions(specs, bounds))


def _telling_versions(specs: Sequence[str], bounds: SpecifierSet) -> Iterator[str]:
    """Versions at and around each bound. conda and pip spell bounds differently, so each is asked."""
    yield "0.0.0.1"
    # Only the source's own pre-releases: a recipe's `<2.0a0` is conda's way to write `<2`.
    yield from (each.version for each in bounds if each.prereleases and "*" not in each.version)
    written = " ".join([str(bounds), *map(_bounds_in, specs)])
    for version in re.findall(r"(?<![\w.])\d+(?:\.\d+)*", written):
        parts = version.split(".")
        yield from (version, f"{version}.0.0.1")
        for at, part in enumerate(parts):
            yield ".".join([*parts[:at], str(int(part) + 1)])
