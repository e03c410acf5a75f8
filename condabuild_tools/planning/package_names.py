"""Names recipes after their packages, where no workspace gives them a name."""

import re
from dataclasses import replace

from condabuild_tools.core import platforms
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Report
from condabuild_tools.planning.jobs import Cell, jobs_of
from condabuild_tools.planning.selection import Selection
from condabuild_tools.planning.staging import recipe_files
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.project import VARIANT, Project
from condabuild_tools.workspace.recipes import Recipe


def with_package_names(project: Project, report: Report, *, sandboxed: bool) -> Project:
    with Services(project, report, sandboxed=sandboxed) as services:
        names = [each.package_name or _rendered_name(each, services) for each in project.own_recipes]
    named = (Recipe(name, recipe.file) for name, recipe in zip(names, project.own_recipes, strict=True))
    return replace(project, own_recipes=tuple(named))


def _rendered_name(recipe: Recipe, services: Services) -> str:
    cell, selection = Cell(recipe, VARIANT, platforms.native()), Selection()
    try:
        jobs, _ = jobs_of(cell, recipe_files(recipe, services), selection, selection.relabel, services)
    except RecipesError:
        # It may need the command's pins. If it is wrong, the command's own render will say so.
        jobs = []
    of_folder = re.sub(r"^\W+|[^\w.+-]+", "_", recipe.project.name) or "recipe"
    return next((output.name for job in jobs for output in job.outputs), of_folder)
