"""Copies the sources of planned jobs into a source mirror."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import copy_if_different
from condabuild_tools.core.job import Job
from condabuild_tools.core.recipe_source import RecipeSource, git_url, text_of, urls_of
from condabuild_tools.core.secrets import for_the_public
from condabuild_tools.fetching.downloads import name_in_mirror
from condabuild_tools.fetching.git_refs import is_local
from condabuild_tools.fetching.git_source import GitSource
from condabuild_tools.fetching.git_sources import GitSources
from condabuild_tools.planning.sources import JobSources
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe


@dataclass(frozen=True)
class Mirrored:
    recipe: str
    url: str
    #: The commit of a git source, or an archive's place in the mirror. Empty after a failure.
    stored_as: str = ""
    #: Why it is not in the mirror, and the next step.
    error: str = ""


def fill_mirror(jobs: Sequence[Job], mirror: Path, services: Services) -> Iterator[Mirrored]:
    """Each remote source once. One that fails does not stop the rest."""
    seen: list[RecipeSource] = []
    for job in jobs:
        sources = JobSources(job.sources, Recipe(job.recipe, job.recipe_file), job.source_choices, services)
        for source in job.sources:
            places = [git_url(source), *urls_of(source), text_of(source, "hg_url", "svn_url")]
            url = next(filter(None, places), None)
            if url is None or is_local(url) or source in seen:
                continue
            seen.append(source)
            try:
                stored_as = _store(source, sources, mirror, services.git)
            except RecipesError as error:
                yield Mirrored(job.recipe, for_the_public(url), error=f"{error}\n{error.hint}".strip())
            else:
                yield Mirrored(job.recipe, for_the_public(url), stored_as)


def _store(source: RecipeSource, sources: JobSources, mirror: Path, git: GitSources) -> str:
    if repository := GitSource.of(git.pinned(source, online=True)):
        git.copy_to_mirror(repository, mirror)
        return repository.commit
    if not urls_of(source):
        raise RecipesError("only archives and git repositories can be mirrored")
    name = name_in_mirror(source)
    if name is None:
        raise RecipesError("it has no hash to be found by", hint="Add its `sha256` to the recipe.")
    copy_if_different(sources.download(source), mirror / name)
    return name
