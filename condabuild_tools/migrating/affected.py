"""Finds what new pins affect, by rendering each recipe before and after."""

import functools
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.events import Progress
from condabuild_tools.core.job import SECTIONS, Job, Output, Relabel, python_tag
from condabuild_tools.core.specs import key_for, name_of
from condabuild_tools.planning.collapsing import pins_in_scripts
from condabuild_tools.planning.jobs import Cell, jobs_of
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.staging import recipe_files
from condabuild_tools.solving.services import Services

_WORTH_A_BAR = 10


@dataclass(frozen=True)
class Renders:
    #: None that is skipped.
    jobs: dict[Cell, list[Job]]
    errors: dict[Cell, InputError]

    @property
    def all_jobs(self) -> list[Job]:
        return [job for jobs in self.jobs.values() for job in jobs]

    def jobs_in(self, variant: str) -> list[Job]:
        return [job for job in self.all_jobs if job.variant == variant]

    def keys_in(self, variant: str) -> set[str]:
        """The keys that a variant's recipes could take. One that fails may lack any that it names."""
        texts = [
            cell.recipe.file.read_text(errors="replace") for cell in self.errors if cell.variant == variant
        ]
        return set(re.findall(r"\w+", " ".join(texts))).union(*map(keys_in_reach, self.jobs_in(variant)))


def render_cells(cells: Sequence[Cell], services: Services) -> Renders:
    files = functools.cache(lambda recipe: recipe_files(recipe, services))
    renders = Renders({cell: [] for cell in cells}, {})

    def render(cell: Cell) -> None:
        try:
            jobs, _ = jobs_of(cell, files(cell.recipe), Selection(), Relabel(), services)
            renders.jobs[cell] += [job for job in jobs if not job.skip]
        except InputError as error:
            renders.errors[cell] = error

    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for done, _ in enumerate(pool.map(render, cells), 1):
            if len(cells) >= _WORTH_A_BAR:
                services.report(Progress("Rendering", done, len(cells)))
    finally:
        pool.shutdown(cancel_futures=True)
    return renders


def keys_in_reach(job: Job) -> set[str]:
    """The keys that the job uses, or would use if they were pinned."""
    named = {key_for(name_of(spec)) for spec in job.specs(*SECTIONS[:2])}
    versions = {f"{key}_version" for key in job.used_pins if key.endswith(("_compiler", "_stdlib"))}
    return {*job.used_pins, *pins_in_scripts(job), *named, *versions}


def pins_behind(job: Job, output: Output) -> dict[str, str]:
    """Every pin that goes into a package. A Python that only runs the build does not."""
    pins: dict[str, object] = {**pins_in_scripts(job), **({} if job.is_v1 else job.pins), **output.pins}
    for constraint in (each for each in job.constraints if each.from_pin):
        pins[key_for(constraint.name)] = constraint.spec.partition(" ")[2].removesuffix(".*")
    pins.pop("python", None)
    if python := _python_of(output):
        pins["python"] = python.removeprefix("py")
    return {key: ", ".join(map(str, v)) if isinstance(v, list) else str(v) for key, v in pins.items()}


def compare(before: Sequence[Job], after: Sequence[Job]) -> tuple[list[Job], str | None]:
    """Compare the jobs of one cell.

    Returns those that make a new package and, if one of these replaces an old package, how the two differ.
    """
    old = [(output, pins_behind(job, output)) for job in before for output in job.outputs]
    new = [(job, output, pins_behind(job, output)) for job in after for output in job.outputs]
    old_builds = [(output.dist, pins) for output, pins in old]
    new_builds = [(output.dist, pins) for _, output, pins in new]
    gone = [(output, pins) for output, pins in old if (output.dist, pins) not in new_builds]
    come = [(job, output, pins) for job, output, pins in new if (output.dist, pins) not in old_builds]
    differences = (
        _difference(old_pins, pins)
        for _, output, pins in come
        for old_output, old_pins in gone
        if _takes_place_of(output, old_output)
    )
    return list({job.id: job for job, _, _ in come}.values()), next(filter(None, differences), None)


def _takes_place_of(new: Output, old: Output) -> bool:
    return new.dist == old.dist or (new.name, _python_of(new)) == (old.name, _python_of(old))


def _python_of(output: Output) -> str | None:
    names = map(name_of, (*output.requirements["host"], *output.requirements["run"]))
    is_for_one = output.subdir != "noarch" and "python" in output.pins and "python" in names
    return python_tag(output.pins["python"]) if is_for_one else None


def _difference(old: Mapping[str, str], new: Mapping[str, str]) -> str:
    keys = [key for key in {**new, **old} if old.get(key) != new.get(key)]
    return ", ".join(f"{key} {old.get(key, 'unpinned')} -> {new.get(key, 'unpinned')}" for key in keys)


def built_against(recipes: Collection[str], jobs: Sequence[Job]) -> dict[str, str]:
    """Return the further recipes that have a package of these in a build or host environment, and why.

    Such a recipe may link it, or take its run exports.
    """
    makers: dict[tuple[str, str], list[tuple[Job, Output]]] = defaultdict(list)
    for job in jobs:
        for output in job.outputs:
            makers[job.variant, output.name].append((job, output))
    installed = [(job.recipe, list(_installed_for(job, makers))) for job in jobs]
    found: dict[str, str] = {}
    while True:
        more = {
            recipe: f"built against {other}"
            for recipe, others in installed
            for other in reversed(others)
            if recipe not in (*recipes, *found) and (other in recipes or other in found)
        }
        if not more:
            return found
        found |= more


def _installed_for(job: Job, makers: Mapping[tuple[str, str], Iterable[tuple[Job, Output]]]) -> Iterator[str]:
    """Yield the recipes of the workspace's packages that a job builds with, the direct ones first."""
    names = list(dict.fromkeys(map(name_of, job.specs("host", "build"))))
    for name in names:
        for maker, output in makers.get((job.variant, name), ()):
            yield maker.recipe
            names.extend(set(map(name_of, output.requirements["run"])).difference(names))
