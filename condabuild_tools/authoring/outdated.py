"""Compares recipes with their upstreams."""

from dataclasses import dataclass
from typing import Literal

from condabuild_tools.authoring.bump import jobs_to_read, main_version
from condabuild_tools.authoring.upstream import Upstream, is_newer
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe


@dataclass(frozen=True)
class Standing:
    recipe: str
    status: Literal["current", "outdated", "no upstream", "failed"]
    version: str | None = None
    newest: str | None = None
    upstream: str | None = None
    reason: str = ""


def standing_of(recipe: Recipe, services: Services) -> Standing:
    version, upstream = None, None
    try:
        jobs = jobs_to_read(recipe, services)
        # Older variants may be held at an older release.
        version = main_version(jobs)
        for other in {main_version([job]) for job in jobs}:
            version = other if is_newer(other, version) else version
        upstream = Upstream.of(jobs[0].sources, recipe.scope.upstream)
        if upstream is None:
            return Standing(recipe.name, "no upstream", version)
        newest = upstream.newest(version)
    except RecipesError as error:
        return Standing(recipe.name, "failed", version, None, upstream.url if upstream else None, str(error))
    return Standing(
        recipe.name, "outdated" if is_newer(newest, version) else "current", version, newest, upstream.url
    )
