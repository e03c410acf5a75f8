"""Imports the dependencies that neither the source channels nor the workspace have, and theirs in turn."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from condabuild_tools.authoring.importing import Imported, add_recipe
from condabuild_tools.authoring.imports import fetching
from condabuild_tools.authoring.imports.availability import lacking_requirements
from condabuild_tools.authoring.imports.fetching import FEEDSTOCK_SUFFIX, Fetched
from condabuild_tools.authoring.imports.finder import Finder
from condabuild_tools.authoring.imports.origin import ORIGIN_FILE, read_origin
from condabuild_tools.authoring.imports.owned_outputs import jobs_of_recipe
from condabuild_tools.core import specs
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import SECTIONS, Job
from condabuild_tools.planning.selection import Selection
from condabuild_tools.workspace.recipes import Recipe


@dataclass(frozen=True)
class Missing:
    """A requirement that the channels lack, and what came of importing it."""

    spec: str
    needed_by: str
    outcome: Imported | RecipesError


@dataclass(frozen=True)
class Unrendered:
    """A recipe whose requirements are unknown."""

    recipe: str
    error: RecipesError


def import_missing(
    recipes: Sequence[Recipe], selection: Selection, finder: Finder
) -> Iterator[Missing | Unrendered]:
    services = finder.services
    renders = _Renders(selection, finder)
    waiting, visited, tried = deque(recipes), set(), set()
    while waiting:
        recipe = waiting.popleft()
        if recipe.name in visited:
            continue
        visited.add(recipe.name)
        jobs = renders.of(recipe)
        if isinstance(jobs, RecipesError):
            yield Unrendered(recipe.name, jobs)
            continue
        # The planner builds a workspace recipe even where a channel has its package.
        required = list(dict.fromkeys(spec for job in jobs for spec in job.specs(*SECTIONS)))
        waiting.extend(builder for spec in required for builder in renders.builders_of(specs.name_of(spec)))
        unmet = {specs.name_of(spec) for spec in required if not renders.provides(spec)}
        built_here = [name for name in map(specs.name_of, required) if name not in unmet]
        for spec in [spec for job in jobs for spec in lacking_requirements(job, built_here, services)]:
            name = specs.name_of(spec)
            if name in tried or renders.provides(spec):
                waiting.extend(renders.builders_of(name))
                continue
            tried.add(name)
            try:
                if builders := renders.builders_of(name):
                    raise RecipesError(f"the workspace's recipe {builders[0].name} builds another version")
                fetched = _fetch(spec, recipe, finder)
                if fetched.name in services.workspace.recipes:
                    raise RecipesError(
                        f"the workspace has its recipe {fetched.name}, but no job here builds it"
                    )
                imported = add_recipe(services.workspace, fetched)
            except RecipesError as error:
                yield Missing(spec, recipe.name, error)
                continue
            yield Missing(spec, recipe.name, imported)
            waiting.append(imported.recipe)
            if not renders.provides(spec) and isinstance(renders.of(imported.recipe), list):
                yield Missing(spec, recipe.name, RecipesError(f"{imported.recipe.name} does not build it"))


class _Renders:
    def __init__(self, selection: Selection, finder: Finder) -> None:
        self._selection = selection
        self._services = finder.services
        self._jobs: dict[str, list[Job] | RecipesError] = {}

    def of(self, recipe: Recipe) -> list[Job] | RecipesError:
        if recipe.name not in self._jobs:
            try:
                self._jobs[recipe.name] = jobs_of_recipe(recipe, self._selection, self._services)
            except RecipesError as error:
                self._jobs[recipe.name] = error
        return self._jobs[recipe.name]

    def builders_of(self, package: str) -> list[Recipe]:
        recipes = self._services.workspace.recipes.values()
        return [each for each in recipes if each.might_build(package) and self._builds(each, package)]

    def provides(self, spec: str) -> bool:
        """Say whether a recipe of the workspace builds a version that matches, or may."""
        name = specs.name_of(spec)
        for jobs in map(self.of, self.builders_of(name)):
            if isinstance(jobs, RecipesError):
                return True
            versions = (output.version for job in jobs for output in job.outputs if output.name == name)
            if any(specs.matches(specs.as_prefix(spec), version) for version in versions):
                return True
        return False

    def _builds(self, recipe: Recipe, package: str) -> bool:
        jobs = self.of(recipe)
        if isinstance(jobs, RecipesError):
            return package in recipe.name_patterns
        return any(output.name == package for job in jobs for output in job.outputs)


def _fetch(spec: str, needed_by: Recipe, finder: Finder) -> Fetched:
    """Go by a channel's package if there is one, and else look beside the feedstock that needs it."""
    name = specs.name_of(spec)
    if finder.feedstocks:
        return finder.by_name(name)
    folder = finder.services.workspace.root / "recipes" / needed_by.name
    origin = read_origin(folder) if (folder / ORIGIN_FILE).exists() else {}
    channel = origin.get("channel")
    if found := finder.search(spec, channel, own_targets=False):
        # Without the bounds, later updates can follow it past them.
        is_newest = finder.search(name, channel, own_targets=False)[0].record == found[0].record
        return finder.by_name(name if is_newest else spec, channel=channel)
    repository = origin.get("repository", "")
    sibling = fetching.repository_name(repository)
    if sibling.endswith(FEEDSTOCK_SUFFIX) and not finder.packages_only:
        return finder.in_place(repository[: repository.rindex(sibling)], name)
    if origin.get("folder", "").endswith(FEEDSTOCK_SUFFIX) and origin.get("path"):
        path = (finder.services.workspace.root / origin["path"]).resolve()
        feedstock = path if path.name == origin["folder"] else path.parent
        return finder.in_place(str(feedstock.parent), name)
    raise RecipesError("no channel has a package to take its recipe from")
