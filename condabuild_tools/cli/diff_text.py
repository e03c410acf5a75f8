"""A comparison of two packages as lines of text, for the terminal and for a reviewer's summary."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from condabuild_tools.cli.table import format_size

if TYPE_CHECKING:
    from condabuild_tools.audit.diff import Difference, PackageDiff, Value

FILES_SHOWN = 20


def diff_lines(diff: "PackageDiff", *, all_files: bool = False) -> Iterator[str]:
    """Yield the comparison line by line, with only the largest differences in files unless `all_files`."""
    yield f"{diff.old} -> {diff.new}"
    for size in diff.sizes:
        old, new = size.old or 0, size.new or 0
        growth = f" ({new / old - 1:+.0%})" if old else ""
        yield f"{size.name} size: {format_size(old)} -> {format_size(new)}{growth}"
    yield from _section("package", diff.fields)
    yield from _section("depends", diff.depends)
    yield from _section("constrains", diff.constrains)
    signs = [change.sign for change in diff.files]
    yield f"files: {signs.count('+')} added, {signs.count('-')} removed, {signs.count('~')} changed"
    shown = diff.files if all_files else diff.files[:FILES_SHOWN]
    yield from (_line(change, format_size) for change in shown)
    if len(shown) < len(diff.files):
        yield f"  and {len(diff.files) - len(shown)} with smaller differences"


def _section(title: str, changes: "list[Difference[Value]]") -> Iterator[str]:
    if changes:
        yield f"{title}:"
    for change in changes:
        yield _line(change, lambda bounds: str(bounds) or "*")


def _line(change: "Difference[Value]", shown: "Callable[[Value], str]") -> str:
    values = " -> ".join(shown(value) for value in (change.old, change.new) if value is not None)
    return f"{change.sign} {change.name}  {values}"
