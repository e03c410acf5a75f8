"""Finds the versions of a recipe that a nightly must raise, as they have been released already."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from condabuild_tools.core import git
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import Job
from condabuild_tools.core.recipe_source import text_of
from condabuild_tools.core.versions import is_same, nightly_date_of, nightly_version, undated
from condabuild_tools.fetching.git_source import GitSource
from condabuild_tools.solving.services import Services


def raised_versions(
    jobs: Sequence[Job], published: Mapping[str, Collection[str]], services: Services
) -> dict[str, str]:
    """Return `Relabel.raised` for one recipe's dated jobs. Outputs of one version stay at one version."""
    date = jobs[0].relabel.nightly_date
    known: dict[str, set[str]] = defaultdict(set)
    for job in jobs:
        tagged = _tagged_versions(job, services) if date else []
        for output in (each for each in job.outputs if date and nightly_date_of(each.version) == date):
            stated = undated(output.version)
            known[stated].update(published.get(output.name, ()))
            known[stated].update(stated for each in tagged if is_same(each, stated))
    if jobs[0].relabel.build_number is not None:
        # A respin does not keep the version of the date's first run, which may have been overtaken since.
        known = {stated: {v for v in each if nightly_date_of(v) != date} for stated, each in known.items()}
    chosen = {stated: undated(nightly_version(stated, date or "", each)) for stated, each in known.items()}
    return {stated: version for stated, version in chosen.items() if version != stated}


def _tagged_versions(job: Job, services: Services) -> list[str]:
    """Only the first source counts: a later one is a dependency, with versions of its own."""
    tags: Collection[str] = ()
    source = job.sources[0] if job.sources else {}
    # If the source cannot be had, its job will say so.
    with suppress(RecipesError):
        if repository := GitSource.of(source):
            tags = services.git.refs.revision(repository.url, repository.ref).tags
        elif (folder := text_of(source, "path")) and Path(folder, ".git").exists() and not services.sandboxed:
            tags = git.refs_of(Path(folder)).tags
    names = "|".join(
        map(re.escape, ("release", "rel", "version", job.recipe, *(each.name for each in job.outputs)))
    )
    found = (re.fullmatch(rf"(?:(?:{names})[-_/@])?v?(\d.*)", tag, re.IGNORECASE) for tag in tags)
    return [each[1].replace("-", "") for each in found if each]
