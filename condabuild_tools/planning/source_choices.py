"""Turns a recipe's rendered sources into a job's, with absolute paths and with --source and --ref."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import local_path
from condabuild_tools.core.job import SourceChoice
from condabuild_tools.fetching.downloads import Source
from condabuild_tools.fetching.git_source import at_ref, git_url
from condabuild_tools.planning import v1_sources
from condabuild_tools.workspace.recipes import Recipe

_KEPT_WITH_PATH = ("patches", "folder", "target_directory")


def absolute(place: str, recipe: Recipe) -> str:
    """A local path or file: URL as an absolute path; any other URL as it is."""
    if place.startswith("file://"):
        place = str(local_path(place))
    elif "://" in place or re.match(r"([\w.-]+@)?[\w.-]{2,}:", place):
        return place
    return os.path.normpath(recipe.folder / Path(place).expanduser())


def job_sources(
    rendered: Sequence[Source], recipe: Recipe, choices: Sequence[SourceChoice]
) -> tuple[Source, ...]:
    sources = [_localised(source, recipe) for source in rendered]
    in_git = [position for position, source in enumerate(sources) if git_url(source)]
    changed = set()
    for position, choice in _matched([each for each in choices if each.ref], in_git, recipe):
        sources[position] = at_ref(sources[position], choice.ref)
        changed.add(position)
    paths = [each for each in choices if each.path]
    if paths and not sources:
        sources.append({})
    for position, choice in _matched(paths, range(len(sources)), recipe):
        assert choice.path
        kept = {key: value for key, value in sources[position].items() if key in _KEPT_WITH_PATH}
        sources[position] = {
            **kept,
            "path" if choice.path.is_dir() or recipe.is_v1 else "url": str(choice.path),
        }
        changed.add(position)
    if recipe.is_v1 and v1_sources.has_sources_in_outputs(recipe.text):
        for position, entries in enumerate(v1_sources.entries_behind(rendered, recipe.text)):
            if position in changed and not entries:
                raise InputError(
                    f"source {position + 1} cannot be replaced, as it differs between the builds of one job",
                    file=recipe.file,
                    line=recipe.line_of("outputs", "source"),
                    hint="Move the source to the top of the recipe, or choose one build with --python or -m.",
                )
            sources[position] = {**sources[position], v1_sources.WRITTEN_AS: entries}
    return tuple(sources)


def _localised(source: Source, recipe: Recipe) -> Source:
    # The plan alone says which commit a source is at.
    result = {key: value for key, value in source.items() if key != "commit"}
    for key in ("path", "url", "git_url", "git"):
        if source.get(key) and isinstance(source[key], str):
            result[key] = absolute(source[key], recipe)
    return result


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
