"""Turns a recipe's rendered sources into a job's, with absolute paths and with --source and --ref."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import local_path
from condabuild_tools.core.job import SourceChoice
from condabuild_tools.core.recipe_source import RecipeSource, git_url, with_places
from condabuild_tools.fetching.git_source import at_ref
from condabuild_tools.planning.v1_sources import WRITTEN_AS
from condabuild_tools.workspace.recipes import Recipe

_KEPT_WITH_PATH = ("patches", "folder", "target_directory", WRITTEN_AS)


def absolute(place: str, recipe: Recipe) -> str:
    """A local path or file: URL as an absolute path; any other URL as it is."""
    if place.startswith("file://"):
        place = str(local_path(place))
    elif "://" in place or re.match(r"([\w.-]+@)?[\w.-]{2,}:", place):
        return place
    return os.path.normpath(recipe.folder / Path(place).expanduser())


def job_sources(
    rendered: Sequence[RecipeSource], recipe: Recipe, choices: Sequence[SourceChoice]
) -> tuple[RecipeSource, ...]:
    sources = [_localised(source, recipe) for source in rendered]
    in_git = [position for position, source in enumerate(sources) if git_url(source)]
    refs = dict(_matched([each for each in choices if each.ref], in_git, recipe))
    for position, choice in refs.items():
        sources[position] = at_ref(sources[position], choice.ref)
    given = [each for each in choices if each.path]
    if given and not sources:
        sources.append({})
    paths = dict(_matched(given, range(len(sources)), recipe))
    for position, choice in paths.items():
        if position in refs and not refs[position].is_from_release:
            message = f"--source and --ref both choose source {position + 1} of {recipe.name}"
            raise InputError(message, hint="Check the ref out in that folder, or leave --source out.")
        kept = {key: value for key, value in sources[position].items() if key in _KEPT_WITH_PATH}
        is_archive = not (recipe.is_v1 or (choice.path and choice.path.is_dir()))
        sources[position] = {**kept, "url" if is_archive else "path": str(choice.path)}
    for position in (*refs, *paths):
        if sources[position].get(WRITTEN_AS, ()) is None:
            raise InputError(
                f"source {position + 1} cannot be replaced, as it differs between the builds of one job",
                file=recipe.file,
                line=recipe.line_of("outputs", "source"),
                hint="Choose one of those builds with --python or -m.",
            )
    return tuple(sources)


def _localised(source: RecipeSource, recipe: Recipe) -> RecipeSource:
    # The plan alone says which commit a source is at.
    entry = {key: value for key, value in source.items() if key != "commit"}
    return with_places(entry, lambda place: absolute(place, recipe))


def _matched(
    choices: Sequence[SourceChoice], positions: Sequence[int], recipe: Recipe
) -> list[tuple[int, SourceChoice]]:
    """Give each choice its source: the one that it numbers, or else the next of `positions`."""
    numbered = {choice.position for choice in choices}
    free = [position for position in positions if position not in numbered]
    matched = []
    for choice in choices:
        position = choice.position if choice.position is not None else free.pop(0) if free else None
        if position is None or position not in positions:
            flag, kind = ("--ref", "git source") if choice.ref else ("--source", "source")
            numbers = ", ".join(str(each + 1) for each in positions)
            raise InputError(
                f"has no {kind} left for {flag} {recipe.name}={choice.ref or choice.path}",
                file=recipe.file,
                line=recipe.line_of("source"),
                hint=f"Its {kind}s are number {numbers}." if positions else "Give a checkout with --source.",
            )
        matched.append((position, choice))
    return matched
