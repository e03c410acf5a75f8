"""Puts a job's sources into the text of a recipe.yaml, which rattler-build has no other way to take."""

import io
import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from condabuild_tools.core.recipe_source import RecipeSource, list_of
from condabuild_tools.planning.recipe_text import replace_section
from condabuild_tools.workspace.recipes import key_paths

#: In a job's source: the positions, among all the source entries of the text, of those that render to it.
#: It is None where one of them also renders to another source of the job, so that it cannot be replaced.
WRITTEN_AS = "written_as"
_MARK = "source-entry-"


def has_sources_in_outputs(text: str) -> bool:
    paths = key_paths(text.split("\n"))
    return any(keys[1:] and keys[-1] == "source" and "tests" not in keys for keys in paths)


def with_marks(text: str) -> str:
    """Give each source entry its position as a first patch, so that a render shows what became of it."""
    document = round_trip_yaml().load(text)
    for number, entry in enumerate(_entries(document)):
        patches = entry.get("patches") or []
        entry["patches"] = [f"{_MARK}{number}", *(patches if isinstance(patches, list) else [patches])]
    return text_of_yaml(document)


def from_marks(marked: Sequence[RecipeSource]) -> list[RecipeSource]:
    """The distinct sources among those that `with_marks` rendered to, each with its WRITTEN_AS."""
    numbers: dict[str, list[int]] = {}
    for source in marked:
        mark, *patches = list_of(source, "patches")
        plain = {key: value for key, value in {**source, "patches": patches}.items() if value != []}
        numbers.setdefault(json.dumps(plain), []).append(int(mark.removeprefix(_MARK)))
    uses = Counter(number for each in numbers.values() for number in each)
    return [
        {**json.loads(source), WRITTEN_AS: each if all(uses[number] == 1 for number in each) else None}
        for source, each in numbers.items()
    ]


def with_sources(text: str, sources: Sequence[RecipeSource], recipe_folder: Path) -> str:
    """The recipe's text with `sources` in place of its own, and so no path that leads out of its folder."""
    if not has_sources_in_outputs(text):
        return replace_section(text, "source", json.dumps(sources)) if sources else text
    document = round_trip_yaml().load(text)
    replacements = {int(number): source for source in sources for number in list_of(source, WRITTEN_AS)}
    for number, entry in enumerate(_entries(document)):
        if number in replacements:
            _replace(entry, replacements[number])
        elif str(entry.get("path")).startswith(".."):
            entry["path"] = str(recipe_folder / entry["path"])
    return text_of_yaml(document)


def with_origins(text: str, origins: Mapping[str, RecipeSource]) -> str:
    """For a package's copy of its recipe: put each origin back in the place of the job's checkout of it."""
    document = round_trip_yaml().load(text)
    for entry in _entries(document):
        if origin := origins.get(entry.get("path")):
            _replace(entry, origin)
    return text_of_yaml(document)


def round_trip_yaml() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 16
    return yaml


def text_of_yaml(document: object) -> str:
    stream = io.StringIO()
    round_trip_yaml().dump(document, stream)
    return stream.getvalue()


def _replace(entry: Any, source: RecipeSource) -> None:
    entry.clear()
    # Through JSON, as YAML would write a list that two entries share as an alias.
    entry.update(json.loads(json.dumps({key: value for key, value in source.items() if key != WRITTEN_AS})))


def _entries(document: object) -> list[Any]:
    """Each source entry in the order of the text; one with an anchor only once."""
    return list({id(entry): entry for entry in _walk(document, in_source=False)}.values())


def _walk(node: object, *, in_source: bool) -> Iterator[Any]:
    if isinstance(node, list):
        for each in node:
            yield from _walk(each, in_source=in_source)
    elif isinstance(node, dict):
        if in_source and {"url", "git", "path"} & node.keys():
            yield node
            return
        for key, each in node.items():
            if key not in ("tests", "extra", "context"):
                yield from _walk(each, in_source=in_source or key in ("source", "finalized_sources"))
