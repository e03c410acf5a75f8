"""Rules on a recipe as it renders, for each variant and platform."""

import functools
import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from condabuild_tools.authoring.lint.subject import Subject
from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.job import Job
from condabuild_tools.core.recipe_source import urls_of
from condabuild_tools.core.specs import name_of
from condabuild_tools.fetching.downloads import hashes_of
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.recipes import Recipe, key_paths


@functools.cache
def _kinds() -> dict[str, list[str]]:
    return dict(yaml_file.load(Path(__file__).with_name("package_kinds.yaml")).data)


def _is_among(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)


def _run_specs(job: Job) -> Iterator[tuple[str, str]]:
    return ((output.name, spec) for output in job.outputs for spec in output.requirements.get("run", ()))


def _line_requiring(recipe: Recipe, name: str, *sections: str) -> int | None:
    lines = recipe.text.split("\n")
    word = re.compile(rf"^[^#]*(?<![\w.-]){re.escape(name)}(?![\w.-])")
    for number, (line, keys) in enumerate(zip(lines, key_paths(lines), strict=True), 1):
        if "requirements" in keys and set(sections) & set(keys) and word.search(line):
            return number
    return recipe.line_of("requirements", sections[0])


def build_tool_in_run(subject: Subject) -> Iterator[Diagnostic]:
    for output, spec in (each for job in subject.jobs for each in _run_specs(job)):
        name = name_of(spec)
        if _is_among(name, _kinds()["build_tools"]) and not _is_among(output, _kinds()["build_tools"]):
            yield subject.finding(
                "build-tool-in-run",
                _line_requiring(subject.recipe, name, "run"),
                f"`{name}` is a build tool, but everyone who installs `{output}` would get it",
                "Move it to `requirements: build`.",
            )


def unbounded_pin(subject: Subject) -> Iterator[Diagnostic]:
    # Before a solve, these render as bare names.
    computed = set(
        re.findall(
            r"""pin_\w+\(\s*["']([\w.-]+)["'](?![^)]*(?:max_pin|upper_bound)=None)""", subject.recipe.text
        )
    )
    for job in subject.jobs:
        narrowing = [constraint.spec for constraint in job.constraints if not constraint.from_pin]
        for output in job.outputs:
            specs = output.requirements.get("run", [])
            bounded = {name_of(spec) for spec in (*specs, *narrowing) if _has_upper_bound(spec)}
            for name in sorted({name_of(spec) for spec in specs} - bounded - computed):
                if _is_among(name, _kinds()["unstable_libraries"]):
                    yield subject.finding(
                        "unbounded-pin",
                        _line_requiring(subject.recipe, name, "run"),
                        f"`{name}` has no upper bound, so its next major release can break `{output.name}`",
                        f"Write `{{{{ pin_compatible('{name}') }}}}`, or leave it to a run export.",
                    )


def _has_upper_bound(spec: str) -> bool:
    version = (spec.strip().lower().removeprefix(name_of(spec)).split() or [""])[0]
    return all(re.search(r"<|(^|,)(~?=*\d)", alternative) for alternative in version.split("|"))


def forbidden_package(subject: Subject) -> Iterator[Diagnostic]:
    variants: dict[str, str] = {}
    for job in subject.jobs:
        names = [
            n for n in map(name_of, job.specs("run")) if _is_among(n, job.audit.get("forbid_packages", ()))
        ]
        if _is_among(job.variant, _kinds()["cpu_variants"]):
            required = map(name_of, job.specs("build", "host", "run"))
            names += [name for name in required if _is_among(name, _kinds()["gpu_packages"])]
        allowed = job.audit.get("allow", {}).get("forbidden-package", ())
        variants = {name: job.variant for name in names if not _is_among(name, allowed)} | variants
    for name, variant in variants.items():
        yield subject.finding(
            "forbidden-package",
            _line_requiring(subject.recipe, name, "run", "host", "build"),
            f"`{name}` is required in the variant `{variant}`, which must do without it",
            "Put it behind a selector, or narrow `extra: recipes: variants`.",
        )


def missing_hash(subject: Subject) -> Iterator[Diagnostic]:
    for job in subject.jobs:
        for source in job.sources:
            if not hashes_of(source):
                for url in urls_of(source)[:1]:
                    line = subject.recipe.line_of("source", "url", containing=url)
                    yield subject.finding(
                        "missing-hash",
                        line or subject.recipe.line_of("source", "url"),
                        f"the source {url.rpartition('/')[2]} has no hash, so it could change unnoticed",
                        "Add its `sha256`.",
                    )


def output_owned(subject: Subject) -> Iterator[Diagnostic]:
    recipe = subject.recipe
    for package, owners in subject.owners.items():
        for other in sorted(owners - {recipe.name}):
            yield subject.finding(
                "output-owned",
                recipe.line_of("name", containing=package) or recipe.line_of("name"),
                f"the recipe `{other}` also builds `{package}`",
                "Rename the output, or change that recipe.",
            )


RULES = (build_tool_in_run, unbounded_pin, forbidden_package, missing_hash, output_owned)
