"""Recipe x variant x Python x platform, with all that those jobs need, in order."""

import functools
import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from condabuild_tools.core import platforms, process, specs
from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.errors import InputError, RecipesError, suggest
from condabuild_tools.core.events import Notice, Progress
from condabuild_tools.core.job import SECTIONS, Job, Output, Plan, Relabel
from condabuild_tools.core.recipe_source import git_url
from condabuild_tools.fetching.git_refs import NoSuchRefError
from condabuild_tools.planning import noarch
from condabuild_tools.planning.changes import Changes
from condabuild_tools.planning.collapsing import collapse
from condabuild_tools.planning.jobs import Cell, jobs_of
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.source_versions import label_warning
from condabuild_tools.planning.sources import JobSources
from condabuild_tools.planning.staging import recipe_files
from condabuild_tools.planning.text_checks import sandboxed_git_diagnostics
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe

_WORTH_A_BAR = 20
_LOOK_UPS_AT_ONCE = 8


def make_plan(selection: Selection, services: Services, *, online: bool = True) -> Plan:
    """Plan the jobs, and fix the commit of each git source: when not `online`, as it was last seen.

    The plan is empty only where `changed_since` found nothing to build; otherwise that is an InputError.
    """
    plan = _Planner(selection, services).plan()
    if any(git_url(source) for job in plan.runnable for source in job.sources):
        with ThreadPoolExecutor(_LOOK_UPS_AT_ONCE) as pool:
            jobs = pool.map(lambda job: _with_commits(job, services, online=online), plan.jobs)
            plan = replace(plan, jobs=tuple(jobs))
    warnings = (label_warning(job, services, online=online) for job in plan.runnable)
    for warning in dict.fromkeys(filter(None, warnings)):
        services.report(warning)
    return plan


def _with_commits(job: Job, services: Services, *, online: bool) -> Job:
    sources = JobSources(job.sources, Recipe(job.recipe, job.recipe_file), job.source_choices, services)
    is_chosen = any(choice.ref and not choice.is_from_release for choice in job.source_choices)
    try:
        return replace(job, sources=sources.pin(online=online))
    except RecipesError as error:
        if is_chosen and isinstance(error, NoSuchRefError):
            raise InputError(error.message, hint=error.hint) from error
        # The job will meet the same error, and fail alone.
        return job


class _Planner:
    def __init__(self, selection: Selection, services: Services) -> None:
        self._selection = selection
        self._services = services
        self._workspace = services.workspace
        self._named = selection.chosen_recipes(self._workspace)
        self._recipes = {**self._workspace.recipes, **{recipe.name: recipe for recipe in self._named}}
        self._files: dict[str, dict[str, str]] = {}
        self._cells: dict[Cell, list[Job]] = {}
        self._makers: dict[str, list[Recipe]] = {}
        self._warned: set[Diagnostic] = set()

    def plan(self) -> Plan:
        selection, recipes = self._selection, self._named
        self._check_selection()
        variants = selection.chosen_variants(self._workspace)
        changes = Changes(self._workspace, selection.changed_since) if selection.changed_since else None
        if changes and not selection.recipes:
            recipes = [
                each for each in self._recipes.values() if each in recipes or changes.touch_recipe(each)
            ]
        if changes and not selection.variants:
            active = (each for each in self._workspace.variants.values() if not each.own.retired)
            variants = [each for each in active if each in variants or changes.touch_variant(each)]
        cells = [
            Cell(recipe, variant.name, subdir)
            for recipe in recipes
            for variant in variants
            for subdir in self._platforms_of(variant.name)
        ]
        self._render(cells)
        chosen = [job for cell in cells for job in self._cells[cell]]
        skipped = [job for job in chosen if job.skip]
        ordered = self._with_needs([job for cell in cells for job in self._buildable(cell)])
        if changes:
            affected = {job.id for job in ordered if changes.affect(job)}
            affected |= {job.id for job in ordered if affected.intersection(job.needs)}
            wanted = affected.union(*(job.needs for job in ordered if job.id in affected))
            ordered = [job for job in ordered if job.id in wanted]
            skipped = [job for job in skipped if changes.affect(job)]
        elif not ordered:
            reasons = "".join(f"\n{job.id}: {job.skip}" for job in skipped[:20])
            hint = (
                "`recipes list` shows the recipes and variants."
                if skipped
                else "Add a recipe under recipes/."
            )
            raise InputError(f"nothing was selected{reasons}", hint=hint)
        # Of jobs that are alike the first is kept, and it must not wait for a variant that may fail.
        ordered.sort(key=lambda job: self._is_optional(job.variant))
        return Plan((*collapse(ordered, self._services.report), *skipped))

    def _check_selection(self) -> None:
        if self._selection.release:
            self._workspace.releases.check_exists(self._selection.release)
        for name, choices in self._selection.sources.items():
            if name not in self._recipes:
                flag = "--ref" if choices[0].ref else "--source"
                raise InputError(f"{flag} names no recipe: `{name}`", hint=suggest(name, self._recipes))
            for choice in choices:
                if choice.path and not choice.path.exists():
                    raise InputError(f"--source {name}={choice.path}: no such file or folder")

    def _platforms_of(self, variant: str) -> list[str]:
        """This machine's is first, and the rest go by name, so that the flags' order moves no job or lock."""
        selection = self._selection
        return [
            subdir
            for subdir in sorted(
                selection.chosen_platforms(), key=lambda each: (each != platforms.native(), each)
            )
            if not selection.only_buildable or selection.can_build(self._workspace.variants[variant], subdir)
        ]

    def _is_optional(self, variant: str) -> bool:
        return bool(self._workspace.variants[variant].inherited("optional"))

    def _labels(self, recipe: Recipe) -> Relabel:
        labels = self._selection.relabel
        return labels if recipe in self._named else Relabel(nightly_date=labels.nightly_date)

    def _render(self, cells: Iterable[Cell]) -> None:
        if not (pending := [cell for cell in dict.fromkeys(cells) if cell not in self._cells]):
            return
        for recipe in {cell.recipe for cell in pending if cell.recipe.name not in self._files}:
            self._files[recipe.name] = recipe_files(recipe, self._services)
            if self._services.sandboxed:
                for warning in sandboxed_git_diagnostics(recipe):
                    self._warn(warning)

        def render(cell: Cell) -> tuple[list[Job], list[Diagnostic]]:
            labels = self._labels(cell.recipe)
            selection = self._selection.narrowed_to(cell.variant, cell.subdir)
            try:
                return jobs_of(cell, self._files[cell.recipe.name], selection, labels, self._services)
            except RecipesError as error:
                if not (selection.is_for_a_set and self._is_optional(cell.variant)):
                    raise
                return [replace(cell.skipped(""), skip=None, error=str(error), optional=True)], []

        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            for done, (cell, (jobs, warnings)) in enumerate(
                zip(pending, pool.map(render, pending), strict=True), 1
            ):
                self._cells[cell] = jobs
                for warning in warnings:
                    self._warn(warning)
                if len(pending) >= _WORTH_A_BAR:
                    self._services.report(Progress("Rendering", done, len(pending)))
        except KeyboardInterrupt:
            process.stop_all()
            raise
        finally:
            pool.shutdown(cancel_futures=True)

    def _buildable(self, cell: Cell) -> list[Job]:
        self._render([cell])
        machines = self._selection.machines or [platforms.native()]
        # A noarch package is best built for this machine, which can test it.
        here = platforms.native() if platforms.native() in machines else machines[0]
        preferred = [here, *self._platforms_of(cell.variant)]
        jobs_on = functools.partial(self._on, cell)
        return [noarch.placed(job, preferred, jobs_on) for job in jobs_on(cell.subdir)]

    def _on(self, cell: Cell, subdir: str) -> list[Job]:
        """The jobs that the cell has on a platform. If nobody chose that, it need not render there."""
        cell = replace(cell, subdir=subdir)
        try:
            self._render([cell])
        except InputError:
            return []
        return [job for job in self._cells[cell] if not job.skip]

    def _candidates(self, job: Job, sections: Sequence[str] = SECTIONS) -> Iterator[tuple[str, Cell]]:
        """Each requirement of the job with the cells that might build it."""
        own = {output.name for output in job.outputs}
        if self._selection.no_deps:
            return
        for section in sections:
            subdir = job.build_subdir if section == "build" else job.subdir
            for spec in job.specs(section):
                name = specs.name_of(spec)
                if name not in self._makers:
                    self._makers[name] = [each for each in self._recipes.values() if each.might_build(name)]
                if name not in own or subdir != job.subdir:
                    yield from ((spec, Cell(recipe, job.variant, subdir)) for recipe in self._makers[name])

    def _dependencies(self, job: Job, sections: Sequence[str] = SECTIONS) -> list[Job]:
        """The jobs that it requires. A noarch one brings what it needs to run on this job's platform."""
        waiting = list(self._required_by(job, sections))
        found: dict[tuple[str, str], Job] = {}
        for dependency, subdir in waiting:
            if (dependency.id, subdir) not in found and dependency.subdir != subdir:
                further = self._required_by(replace(dependency, subdir=subdir), ["run"])
                waiting += [pair for pair in further if pair[0].recipe != job.recipe]
            found[dependency.id, subdir] = dependency
        return list({each.id: each for each in found.values()}.values())

    def _required_by(self, job: Job, sections: Sequence[str]) -> Iterator[tuple[Job, str]]:
        """Each job that makes one of its requirements, with the platform that it is needed on."""
        for written, cell in self._candidates(job, sections):
            # conda-build reads `zlib 1` as `zlib 1.*`.
            spec = written if job.is_v1 else specs.as_prefix(written)
            for dependency in self._buildable(cell):
                outputs = [each for each in dependency.outputs if each.name == specs.name_of(spec)]
                fitting = [
                    each for each in outputs if dependency.id != job.id and _fits(each, dependency, job)
                ]
                if any(_provides(output, spec, dependency) for output in fitting):
                    yield dependency, cell.subdir
                elif fitting and dependency.relabel.version:
                    self._warn_of_label(job, written, dependency)

    def _warn_of_label(self, job: Job, spec: str, dependency: Job) -> None:
        recipe = self._recipes[job.recipe]
        message = f"`{spec}` does not match {dependency.recipe} under --version {dependency.relabel.version}"
        hint = "It will come from the source channels. To use the new one, let the requirement match it."
        line = recipe.line_of("requirements", containing=specs.name_of(spec))
        self._warn(Diagnostic("relabelled-requirement", recipe.file, line, message, hint, fails=False))

    def _warn(self, warning: Diagnostic) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self._services.report(Notice(str(warning), warning=True))

    def _with_needs(self, chosen: list[Job]) -> list[Job]:
        jobs: dict[str, Job] = {}
        for job in chosen:
            jobs.setdefault(job.id, job)
        dependencies: dict[str, list[str]] = {}
        while pending := [job for job in jobs.values() if job.id not in dependencies]:
            self._render(cell for job in pending for _, cell in self._candidates(job))
            for job in pending:
                found = self._dependencies(job)
                dependencies[job.id] = [dependency.id for dependency in found]
                jobs |= {dependency.id: dependency for dependency in found if dependency.id not in jobs}
        order = self._in_order(jobs, dependencies)
        for job_id in order:
            inherited = (
                need for dependency in dependencies[job_id] for need in (*jobs[dependency].needs, dependency)
            )
            needs = tuple(dict.fromkeys(inherited))
            stated = {
                name: each for one in (*needs, job_id) for name, each in jobs[one].stated_versions.items()
            }
            jobs[job_id] = replace(jobs[job_id], needs=needs, stated_versions=stated)
        return [jobs[job_id] for job_id in order]

    def _in_order(self, jobs: dict[str, Job], dependencies: dict[str, list[str]]) -> list[str]:
        """Sort the jobs. A test requirement that alone closes a cycle is dropped from `dependencies`."""
        while True:
            try:
                return list(TopologicalSorter(dependencies).static_order())
            except CycleError as error:
                circle = [jobs[job_id] for job_id in reversed(error.args[1])]
            for job, dependency in pairwise(circle):
                if dependency.id not in {each.id for each in self._dependencies(job, SECTIONS[:3])}:
                    dependencies[job.id].remove(dependency.id)
                    other = dependency.recipe
                    text = f"{job.id} is tested with a published {other}, because that needs it in turn"
                    self._services.report(Notice(text, warning=True))
                    break
            else:
                recipe = self._recipes[circle[0].recipe]
                raise InputError(
                    "these recipes need each other: " + " -> ".join(job.recipe for job in circle),
                    file=recipe.file,
                    line=recipe.line_of(containing=circle[1].outputs[0].name),
                    hint="Remove one requirement, or build one with --no-deps against a published package.",
                )


def _provides(output: Output, spec: str, dependency: Job) -> bool:
    try:
        return specs.matches(spec, output.version) or dependency.would_take_undated(spec, output.version)
    except ValueError:
        return True


def _fits(output: Output, dependency: Job, job: Job) -> bool:
    """Whether a job agrees with an output on the axes that both use: a 3.11 job waits for no 3.12 one."""
    if "noarch" in (job.platform, dependency.platform) or job.subdir != dependency.subdir:
        return True
    shared = (job.pins.keys() & dependency.pins.keys()) - {"target_platform"}
    if dependency.is_v1:
        # Its job is the only one to build an output that does not use the axis.
        shared &= output.pins.keys()
    differing = [key for key in shared if job.pins[key] != dependency.pins[key]]
    return not any(key == "python" or f"{key}=" in dependency.id for key in differing)
