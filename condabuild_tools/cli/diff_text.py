"""A comparison of two packages as lines of text, for the terminal and for a reviewer's summary."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from condabuild_tools.cli.table import format_size

if TYPE_CHECKING:
    from condabuild_tools.audit.diff import Difference, PackageDiff, PackageOutline, Value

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


def outline_lines(outline: "PackageOutline") -> Iterator[str]:
    """Yield a package's licence, requirements and largest files, and what its other files add up to."""
    yield f"license: {outline.license or 'not stated'}"
    yield f"license files: {', '.join(outline.license_files) or 'none'}"
    yield "depends:" if outline.depends else "depends: nothing"
    yield from (f"  {spec}" for spec in outline.depends)
    if outline.constrains:
        yield "constrains:"
        yield from (f"  {spec}" for spec in outline.constrains)
    files = outline.files
    sizes = f"{format_size(sum(files.values()))} installed, {format_size(outline.download_size)} to download"
    yield f"files: {len(files)}, {sizes}"
    by_size = sorted(files, key=lambda path: -files[path])
    yield from (f"  {path}  {format_size(files[path])}" for path in sorted(by_size[:FILES_SHOWN]))
    # By folder, so that a stray `tests` or `bin` shows however small its files are.
    others = Counter(map(_folder_of, by_size[FILES_SHOWN:]))
    yield from (f"  and {count} more in {folder}" for folder, count in sorted(others.items())[:FILES_SHOWN])
    if len(others) > FILES_SHOWN:
        yield f"  and more in {len(others) - FILES_SHOWN} other folders"


def _folder_of(path: str) -> str:
    """The top folder of a file, or its folder in site-packages."""
    head, site_packages, rest = path.rpartition("site-packages/")
    top, slash, _ = rest.partition("/")
    return head + site_packages + (top + slash if slash else "") or "./"


def _section(title: str, changes: "list[Difference[Value]]") -> Iterator[str]:
    if changes:
        yield f"{title}:"
    for change in changes:
        yield _line(change, lambda bounds: str(bounds) or "*")


def _line(change: "Difference[Value]", shown: "Callable[[Value], str]") -> str:
    values = " -> ".join(shown(value) for value in (change.old, change.new) if value is not None)
    return f"{change.sign} {change.name}  {values}"
