"""Puts a job's sources into the text of a recipe.yaml, which rattler-build has no other way to take."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ruamel.yaml import YAML

from condabuild_tools.fetching.downloads import Source
from condabuild_tools.planning.recipe_text import replace_section
from condabuild_tools.workspace.recipes import key_paths

#: In a job's source: the positions, among all the source entries of the text, of those that render to it.
WRITTEN_AS = "written_as"
_TELLING_KEYS = ("url", "git", "path", "rev", "sha256", "target_directory")
_EXPRESSION = re.compile(r"\$\{\{.*?\}\}")


def has_sources_in_outputs(text: str) -> bool:
    paths = key_paths(text.split("\n"))
    return any(keys[1:] and keys[-1] == "source" and "tests" not in keys for keys in paths)


def entries_behind(rendered: Sequence[Source], text: str) -> list[list[int]]:
    """For each rendered source, its WRITTEN_AS. An entry that could be either of two stands for neither."""
    behind: list[list[int]] = [[] for _ in rendered]
    for number, entry in enumerate(_entries(YAML(typ="base").load(text))):
        fitting = [position for position, source in enumerate(rendered) if _could_render_to(entry, source)]
        if len(fitting) == 1:
            behind[fitting[0]].append(number)
    return behind


def with_sources(text: str, sources: Sequence[Source], recipe_folder: Path) -> str:
    """The recipe's text with `sources` in place of its own, and so no path that leads out of its folder."""
    plain = [{key: value for key, value in source.items() if key != WRITTEN_AS} for source in sources]
    if not has_sources_in_outputs(text):
        return replace_section(text, "source", json.dumps(plain)) if sources else text
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 16
    document = yaml.load(text)
    replacements = {
        number: replacement
        for source, replacement in zip(sources, plain, strict=True)
        for number in source.get(WRITTEN_AS, ())
    }
    for number, entry in enumerate(list(_entries(document))):
        if number in replacements:
            entry.clear()
            entry.update(replacements[number])
        elif str(entry.get("path")).startswith(".."):
            entry["path"] = str(recipe_folder / entry["path"])
    stream = io.StringIO()
    yaml.dump(document, stream)
    return stream.getvalue()


def _entries(node: object, *, in_source: bool = False) -> Iterator[Any]:
    """Each source entry in the order of the text, through `if` and `then` too."""
    if isinstance(node, list):
        for each in node:
            yield from _entries(each, in_source=in_source)
    elif isinstance(node, dict):
        if in_source and {"url", "git", "path"} & node.keys():
            yield node
            return
        for key, each in node.items():
            if key not in ("tests", "extra", "context"):
                yield from _entries(each, in_source=in_source or key == "source")


def _could_render_to(entry: Source, source: Source) -> bool:
    for key, prefix in (("tag", "refs/tags/"), ("branch", "refs/heads/")):
        if key in entry:
            entry = {**entry, "rev": f"{prefix}{entry[key]}"}
    for key in _TELLING_KEYS:
        parts = _EXPRESSION.split(_comparable(entry.get(key)))
        if not re.fullmatch(".*".join(map(re.escape, parts)), _comparable(source.get(key))):
            return False
    return True


def _comparable(value: object) -> str:
    """The first of several URLs, without the differences that rattler-build's own spelling makes."""
    first = value[0] if isinstance(value, list) and value else value
    return unquote(str(first or "")).lower().rstrip("/")
