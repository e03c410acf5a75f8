"""A comparison of two packages as lines of text, for the terminal and for a reviewer's summary."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from condabuild_tools.cli.table import format_size

if TYPE_CHECKING:
    from condabuild_tools.audit.diff import Change, PackageDiff

FILES_SHOWN = 20


def diff_lines(diff: "PackageDiff", *, all_files: bool = False) -> Iterator[str]:
    yield f"{diff.old} -> {diff.new}"
    for size in diff.sizes:
        growth = f" ({size.new / size.old - 1:+.0%})" if size.old else ""
        yield f"{size.name} size: {format_size(size.old)} -> {format_size(size.new)}{growth}"
    for title, changes in (
        ("package", diff.fields),
        ("depends", diff.depends),
        ("constrains", diff.constrains),
    ):
        if changes:
            yield f"{title}:"
            yield from (_line(change, lambda bounds: str(bounds) or "*") for change in changes)
    signs = [change.sign for change in diff.files]
    yield f"files: {signs.count('+')} added, {signs.count('-')} removed, {signs.count('~')} changed"
    shown = diff.files if all_files else diff.files[:FILES_SHOWN]
    yield from (_line(change, format_size) for change in shown)
    if len(shown) < len(diff.files):
        yield f"  and {len(diff.files) - len(shown)} with smaller differences"


def _line(change: "Change", shown: Callable[[Any], str]) -> str:
    values = " -> ".join(shown(value) for value in (change.old, change.new) if value is not None)
    return f"{change.sign} {change.name}  {values}"
