"""Limits on a recipe's YAML, whose aliases can make gigabytes out of a few lines."""

import contextlib
import functools
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from .errors import LimitError
from .rattler_renderer import MAX_TEXT_BYTES
from .replacing import Function, replace

MAX_DEPTH = 20
MAX_VALUES = 100_000
_RECIPE_FILES = (
    *("recipe.yaml", "conda_build_config.yaml", "variants.yaml"),
    *("recipe_append.yaml", "recipe_clobber.yaml"),
)


def limit_yaml(recipe: str, configs: list[str]) -> None:
    """Check the files that are YAML as they stand, and from then on each text that is parsed."""
    for file in (*(Path(recipe, name) for name in _RECIPE_FILES), *map(Path, configs)):
        if file.is_file():
            with file.open(encoding="utf-8", errors="replace") as stream:
                _check_yaml(stream.read(MAX_TEXT_BYTES + 1), str(file))

    @replace(yaml, "load", "stream Loader")
    def load(original: Function, stream: Any, *arguments: Any, **keywords: Any) -> Any:
        # An open file is one that Jinja loads, within its own limits.
        if isinstance(stream, str):
            _check_yaml(stream, None)
        return original(stream, *arguments, **keywords)


@functools.lru_cache(maxsize=64)
def _check_yaml(text: str, file: str | None) -> None:
    if len(text) > MAX_TEXT_BYTES:
        raise LimitError(f"is larger than the limit of {MAX_TEXT_BYTES >> 20} MiB", file)
    # Its mistakes are left to its real reader.
    with contextlib.suppress(yaml.YAMLError, UnicodeError):
        meter = _Meter(text, file)
        for event in meter.events:
            if isinstance(event, yaml.NodeEvent):
                meter.measure(event, 0)


class _Size(NamedTuple):
    values: int
    characters: int
    depth: int


class _Meter:
    """Measures a YAML text as if its aliases were written out, without building it."""

    def __init__(self, text: str, file: str | None) -> None:
        self.events = yaml.parse(text, yaml.CBaseLoader)
        self._text = text
        self._file = file
        self._anchors: dict[str, _Size] = {}
        self._values = 0
        self._repeated_characters = 0

    def measure(self, event: Any, level: int) -> _Size:
        if isinstance(event, yaml.AliasEvent):
            size = self._anchors.get(event.anchor, _Size(1, 0, 0))
            self._repeated_characters += size.characters
            self._add(event, size.values, level + size.depth)
            return size
        self._add(event, 1, level)
        size = _Size(1, len(getattr(event, "value", "")), 0)
        if isinstance(event, yaml.CollectionStartEvent):
            # An alias inside its own anchor has no end.
            self._anchors[event.anchor] = _Size(1, 0, MAX_DEPTH + 1)
            while not isinstance(inner := next(self.events), yaml.CollectionEndEvent):
                values, characters, depth = self.measure(inner, level + 1)
                size = _Size(size.values + values, size.characters + characters, max(size.depth, depth + 1))
        self._anchors[event.anchor] = size
        return size

    def _add(self, event: Any, values: int, depth: int) -> None:
        self._values += values
        if depth > MAX_DEPTH:
            problem = f"nested deeper than the limit of {MAX_DEPTH} levels"
        elif self._values > MAX_VALUES:
            problem = f"more than the limit of {MAX_VALUES:,} values"
        elif self._repeated_characters > MAX_TEXT_BYTES:
            problem = f"aliases repeat more than the limit of {MAX_TEXT_BYTES >> 20} MiB"
        else:
            return
        # A few lines are enough to find the place in the file as it was written.
        raise LimitError(problem, self._file, self._text.splitlines()[: event.start_mark.line + 1][-10:])
