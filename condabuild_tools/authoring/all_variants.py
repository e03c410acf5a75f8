"""Renders a recipe for every variant and platform, and keeps its diagnostics instead of stopping at one."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

from condabuild_tools.core import platforms
from condabuild_tools.core.diagnostic import Diagnostic, DiagnosticError
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.events import Progress
from condabuild_tools.core.job import Job, Relabel
from condabuild_tools.planning.feedstock import ci_configs
from condabuild_tools.planning.jobs import Cell, jobs_of
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.staging import recipe_files
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.variants import Variant

#: For a variant that lists no platforms: one of each system.
USUAL_PLATFORMS = ("linux-64", "osx-arm64", "win-64")
_WORTH_A_BAR = 10


@dataclass(frozen=True)
class Rendered:
    #: This machine's come first. Skipped ones are left out.
    jobs: list[Job] = field(default_factory=list)
    #: Each with the places where it shows.
    diagnostics: dict[Diagnostic, list[str]] = field(default_factory=dict)

    def sound_jobs(self) -> list[Job]:
        if refusal := next((diagnostic for diagnostic in self.diagnostics if diagnostic.fails), None):
            raise DiagnosticError(refusal)
        return self.jobs


def render_all_variants(recipe: Recipe, services: Services, variants: Sequence[str] = ()) -> Rendered:
    """`variants` are globs; none means all that are not retired."""
    chosen = Selection(variants=tuple(variants) or ("*",)).chosen_variants(services.workspace)
    try:
        cells = [
            Cell(recipe, each.name, subdir)
            for each in chosen
            for subdir in _platforms_of(each, recipe, services)
        ]
        files = recipe_files(recipe, services)
    except InputError as error:
        return Rendered([], {diagnostic_of(error, recipe): []})
    cells.sort(key=lambda cell: cell.subdir != platforms.native())

    def render(cell: Cell) -> tuple[list[Job], list[Diagnostic]]:
        try:
            return jobs_of(cell, files, Selection(), Relabel(), services)
        except InputError as error:
            return [], [diagnostic_of(error, recipe)]

    rendered = Rendered()
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for done, (cell, (jobs, diagnostics)) in enumerate(
            zip(cells, pool.map(render, cells), strict=True), 1
        ):
            rendered.jobs.extend(job for job in jobs if not job.skip)
            for diagnostic in diagnostics:
                rendered.diagnostics.setdefault(diagnostic, []).append(f"{cell.variant}/{cell.subdir}")
            if len(cells) >= _WORTH_A_BAR:
                services.report(Progress(f"Rendering {recipe.name}", done, len(cells)))
    finally:
        pool.shutdown(cancel_futures=True)
    return rendered


def diagnostic_of(error: InputError, recipe: Recipe) -> Diagnostic:
    if isinstance(error, DiagnosticError):
        return error.diagnostic
    return Diagnostic("render-error", error.file or recipe.file, error.line, error.message, error.hint)


def _platforms_of(variant: Variant, recipe: Recipe, services: Services) -> list[str]:
    if listed := variant.inherited("platforms"):
        return list(listed)
    usual = list(dict.fromkeys([platforms.native(), *USUAL_PLATFORMS]))
    # A feedstock has pins only for the platforms that its CI builds.
    return [subdir for subdir in usual if ci_configs(recipe, subdir, services)] or usual
