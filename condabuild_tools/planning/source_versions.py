"""Reads the version that a source states for itself, in a file such as version.txt."""

import re
from collections.abc import Sequence
from pathlib import Path

from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import read_text
from condabuild_tools.core.job import Job
from condabuild_tools.core.recipe_source import RecipeSource, git_url, text_of
from condabuild_tools.fetching.git_source import GitSource
from condabuild_tools.planning.sources import JobSources
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.releases import VERSION_FILE

_VERSION = re.compile(r"\d+(\.\d+)+[\w.]*", re.ASCII)
_UNRELEASED = re.compile(r"\.?(a|dev)\d*$")


def stated_version(source: RecipeSource, file: str, services: Services) -> str | None:
    """None if the source has no such file, or the file holds no version."""
    text = None
    if repository := GitSource.of(source):
        text = services.git.read(repository, file)
    elif (folder := text_of(source, "path")) and Path(folder, file).is_file():
        text = read_text(Path(folder, file))
    version = (text or "").removeprefix("\ufeff").strip()
    return version if _VERSION.fullmatch(version) else None


def version_on_branch(job: Job, file: str, services: Services) -> str:
    """The version of a release's member that follows a branch. A nightly's date takes the place of `a0`."""
    recipe = Recipe(job.recipe, job.recipe_file)
    sources = JobSources(job.sources, recipe, job.source_choices, services).pin(online=True)
    version = _first_stated(sources, file, services)
    if version is None:
        raise InputError(
            f"the source of {job.recipe} has no version in {file}",
            file=services.workspace.releases.path,
            hint="Name the file that holds it with `version_file`. For --source, give a folder.",
        )
    return _UNRELEASED.sub("", version) if job.relabel.nightly_date else version


def _first_stated(sources: Sequence[RecipeSource], file: str, services: Services) -> str | None:
    """Only the first checkout counts: a later one is a dependency, with a version of its own."""
    first = next((source for source in sources if git_url(source) or source.get("path")), None)
    return stated_version(first, file, services) if first else None


def label_warning(job: Job, services: Services, *, online: bool) -> Notice | None:
    """A warning, if what --source or --ref chose states another version than the packages will have."""
    if all(choice.is_from_release for choice in job.source_choices) or job.relabel.version or job.error:
        return None
    readable = [
        source for source in job.sources[:1] if source.get("path") or (online and source.get("commit"))
    ]
    try:
        stated = _first_stated(readable, VERSION_FILE, services)
    except RecipesError:
        return None  # If the source cannot be had, its job will say so.
    labels = [_UNRELEASED.sub("", output.version) for output in job.outputs]
    if stated is None or _UNRELEASED.sub("", stated) in labels:
        return None
    rows = services.workspace.releases.of(job.recipe)
    advice = "Choose its release with --release, or" if rows else "If that is wrong,"
    text = f"{job.recipe} is labelled {job.outputs[0].version}, but its {VERSION_FILE} says {stated}."
    return Notice(f"{text} {advice} label it with --version.", warning=True)
