"""Sets one value in a YAML file's text, and leaves every other byte as it is."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any

from ruamel.yaml import YAML, events

from condabuild_tools.authoring.recipe_edit import NotWrittenError

#: A pin's values, or the groups of `zip_keys`.
Value = Sequence[str] | Sequence[Sequence[str]]


@dataclass
class _Node:
    event: Any
    start: int
    #: Where its last value ends. The parser's own end of a block comes after the comments that follow.
    end: int
    #: A mapping's keys and values take turns.
    children: list["_Node"] = field(default_factory=list)

    @property
    def is_scalar(self) -> bool:
        return isinstance(self.event, events.ScalarEvent)

    @property
    def is_null(self) -> bool:
        return self.is_scalar and not self.event.style and self.event.value in ("", "~", "null")

    @property
    def is_flow(self) -> bool:
        return bool(getattr(self.event, "flow_style", False))


def with_value(text: str, keys: Sequence[str], value: Value) -> str:
    """Keys that the text lacks are added, after their siblings."""
    stream = iter(YAML(typ="safe", pure=True).parse(text))
    root = next((_read(event, stream) for event in stream if isinstance(event, events.NodeEvent)), None)
    if root is None or root.is_null:
        return _with_lines(text, len(text), _block(keys, value, 0))
    return _set_in(text, root, keys, value)


def _read(event: Any, stream: Iterator[Any]) -> _Node:
    node = _Node(event, event.start_mark.index, event.end_mark.index)
    if isinstance(event, events.CollectionStartEvent):
        while not isinstance(inner := next(stream), events.CollectionEndEvent):
            child = _read(inner, stream)
            if child.start == child.end and node.children:
                # The parser puts an absent value where the next token starts.
                child.start = child.end = node.children[-1].end + 1
            node.children.append(child)
        node.end = inner.end_mark.index if node.is_flow else node.children[-1].end
    return node


def _set_in(text: str, mapping: _Node, keys: Sequence[str], value: Value) -> str:
    if not isinstance(mapping.event, events.MappingStartEvent):
        raise NotWrittenError(f"`{keys[0]}` comes through an alias")
    entries = zip(mapping.children[::2], mapping.children[1::2], strict=True)
    key, node = next((entry for entry in entries if entry[0].event.value == keys[0]), (None, None))
    if key is None or node is None:
        if not mapping.is_flow:
            return _with_lines(text, mapping.end, _block(keys, value, _column(mapping.children[0])))
        at, comma = (mapping.children[-1].end, ", ") if mapping.children else (mapping.end - 1, "")
        return f"{text[:at]}{comma}{keys[0]}: {_flow(keys[1:], value)}{text[at:]}"
    if len(keys) == 1:
        return _replaced(text, key, node, value)
    if not node.is_null:
        return _set_in(text, node, keys[1:], value)
    if node.start == node.end and not mapping.is_flow:
        return _with_lines(text, node.end, _block(keys[1:], value, _column(key) + 2))
    return f"{text[: key.end]}: {_flow(keys[1:], value)}{text[node.end :]}"


def _replaced(text: str, key: _Node, node: _Node, value: Value) -> str:
    values = [each for each in value if isinstance(each, str)]
    items = node.children
    if values and items and all(item.is_scalar for item in items):
        return _with_items(text, node, values)
    if values and node.is_scalar and not node.is_null:
        written = ", ".join(_scalar(each, node) for each in values)
        return _spliced(text, node, written if len(values) == 1 else f"[{written}]")
    return f"{text[: key.end]}: {_flow((), value)}{text[node.end :]}"


def _with_items(text: str, sequence: _Node, values: list[str]) -> str:
    items = sequence.children
    matcher = SequenceMatcher(None, [item.event.value for item in items], values, autojunk=False)
    # From the end, so that the positions before each edit stay right.
    for kind, first, last, start, stop in reversed(matcher.get_opcodes()):
        if kind == "equal":
            continue
        paired = min(last - first, stop - start)
        added = [_scalar(each, items[-1]) for each in values[start + paired : stop]]
        if added:
            text = _with_inserted(text, sequence, last, added)
        if first + paired < last:
            text = _without(text, sequence, first + paired, last)
        for offset in reversed(range(paired)):
            item = items[first + offset]
            text = _spliced(text, item, _scalar(values[start + offset], item))
    return text


def _with_inserted(text: str, sequence: _Node, position: int, added: list[str]) -> str:
    items = sequence.children
    if sequence.is_flow:
        at = items[position - 1].end if position else items[0].start
        listed = ", ".join(added)
        return text[:at] + (f", {listed}" if position else f"{listed}, ") + text[at:]
    first_line = _line_start(text, items[0].start)
    lines = [text[first_line : items[0].start].partition("-")[0] + f"- {each}" for each in added]
    return _with_lines(text, items[position - 1].end if position else first_line - 1, lines)


def _without(text: str, sequence: _Node, first: int, last: int) -> str:
    items = sequence.children
    if not sequence.is_flow:
        for item in reversed(items[first:last]):
            text = text[: _line_start(text, item.start)] + text[_line_end(text, item.end) :]
        return text
    start, end = (items[first - 1].end, items[last - 1].end) if first else (items[0].start, items[last].start)
    return text[:start] + text[end:]


def _spliced(text: str, node: _Node, written: str) -> str:
    anchor = f"&{node.event.anchor} " if node.event.anchor else ""
    return text[: node.start] + anchor + written + text[node.end :]


def _scalar(value: str, like: _Node | None = None) -> str:
    """Quoted as its neighbour is. A recipe.yaml takes only a bare `true` or `false` as a boolean."""
    style = like.event.style if like else '"'
    is_plain = not style and re.fullmatch(r"\w[\w.*+ -]*(?<! )", value) and value != "null"
    if is_plain or value in ("true", "false"):
        return value
    return f"'{value}'" if style == "'" and "'" not in value else json.dumps(value, ensure_ascii=False)


def _flow(keys: Sequence[str], value: Value) -> str:
    if keys:
        return f"{{{keys[0]}: {_flow(keys[1:], value)}}}"
    written = [_scalar(each) if isinstance(each, str) else f"[{', '.join(each)}]" for each in value]
    return written[0] if len(value) == 1 and isinstance(value[0], str) else f"[{', '.join(written)}]"


def _block(keys: Sequence[str], value: Value, indent: int) -> list[str]:
    lines = [f"{' ' * (indent + 2 * depth)}{key}:" for depth, key in enumerate(keys)]
    return [*lines[:-1], f"{lines[-1]} {_flow((), value)}"]


def _with_lines(text: str, after: int, lines: list[str]) -> str:
    """Put lines below the one in which the position `after` lies."""
    newline = "\r\n" if "\r\n" in text else "\n"
    # A block scalar ends after its line break.
    at = after if text[after - 1 : after] == "\n" else _line_end(text, after)
    unfinished = text[:at].lstrip("\ufeff") and not text[:at].endswith("\n")
    return text[:at] + (newline if unfinished else "") + newline.join(lines) + newline + text[at:]


def _column(node: _Node) -> int:
    return int(node.event.start_mark.column)


def _line_start(text: str, position: int) -> int:
    return text.rfind("\n", 0, position) + 1


def _line_end(text: str, position: int) -> int:
    return text.find("\n", position) + 1 or len(text)
