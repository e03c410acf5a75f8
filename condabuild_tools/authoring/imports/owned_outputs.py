"""Finds the packages of a new recipe that another recipe of the workspace builds already."""

from dataclasses import replace
from fnmatch import fnmatchcase

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import Job
from condabuild_tools.planning.planner import make_plan
from condabuild_tools.planning.selection import Selection
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe


def jobs_of_recipe(recipe: Recipe, selection: Selection, services: Services) -> list[Job]:
    """Plan this recipe alone, for the selection's variants and platforms."""
    alone = replace(selection, recipes=(recipe.name,), no_deps=True)
    return make_plan(alone, services, online=False).runnable


def owned_outputs(recipe: Recipe, selection: Selection, services: Services) -> dict[str, str]:
    """Return the other recipe, by package name. Only recipes whose text suggests a clash are rendered."""
    others = [
        other
        for other in services.workspace.recipes.values()
        if other.name != recipe.name
        and (_may_build_one_of(recipe, other) or _may_build_one_of(other, recipe))
    ]
    own = _outputs(recipe, selection, services) if others else set()
    return {
        name: other.name for other in others for name in sorted(own & _outputs(other, selection, services))
    }


def _may_build_one_of(recipe: Recipe, other: Recipe) -> bool:
    patterns = recipe.name_patterns - {"*"}
    return any(fnmatchcase(name, pattern) for name in other.name_patterns for pattern in patterns)


def _outputs(recipe: Recipe, selection: Selection, services: Services) -> set[str]:
    try:
        return {output.name for job in jobs_of_recipe(recipe, selection, services) for output in job.outputs}
    except RecipesError:
        # A new recipe often lacks pins, so go by the names that it spells out.
        return {name for name in recipe.name_patterns if "*" not in name}
