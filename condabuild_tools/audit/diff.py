"""What changed between two packages, read from their metadata alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from condabuild_tools.audit.contents import Metadata, specs_by_name

_FIELDS = ("name", "version", "build", "subdir", "license")


@dataclass(frozen=True)
class Change:
    """`old` is None for something added, and `new` for something removed."""

    name: str
    old: Any
    new: Any

    @property
    def sign(self) -> str:
        return "+" if self.old is None else "-" if self.new is None else "~"


@dataclass(frozen=True)
class PackageDiff:
    old: str
    new: str
    fields: list[Change]
    depends: list[Change]
    constrains: list[Change]
    #: Files that came, went or changed, with their sizes; the largest difference first.
    files: list[Change]
    sizes: list[Change]


def diff_packages(old_file: Path, new_file: Path) -> PackageDiff:
    old, new = Metadata.read(old_file), Metadata.read(new_file)
    files = [
        Change(change.name, _size(old, change.name), _size(new, change.name))
        for change in _changes(_hashes(old), _hashes(new))
    ]
    return PackageDiff(
        old_file.name,
        new_file.name,
        fields=_changes(*({key: each.index.get(key) for key in _FIELDS} for each in (old, new))),
        depends=_changes(old.requirements, new.requirements),
        constrains=_changes(*(specs_by_name(each.index.get("constrains") or []) for each in (old, new))),
        files=sorted(files, key=lambda change: -abs((change.new or 0) - (change.old or 0))),
        sizes=[
            Change("download", old_file.stat().st_size, new_file.stat().st_size),
            Change("installed", *(sum(_size(each, path) or 0 for path in each.paths) for each in (old, new))),
        ],
    )


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> list[Change]:
    changes = (Change(name, old.get(name), new.get(name)) for name in sorted({*old, *new}))
    return [change for change in changes if change.old != change.new]


def _hashes(metadata: Metadata) -> dict[str, str]:
    return {path: entry.get("sha256", "") for path, entry in metadata.paths.items()}


def _size(metadata: Metadata, path: str) -> int | None:
    entry = metadata.paths.get(path)
    if entry is None:
        return None
    # A link is listed with the size of its target, which would count that twice.
    return 0 if entry.get("path_type") == "softlink" else int(entry.get("size_in_bytes") or 0)
