"""What changed between two packages, read from their metadata alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from condabuild_tools.audit.contents import Metadata, specs_by_name

_FIELDS = ("name", "version", "build", "subdir", "license")

Value = TypeVar("Value")


@dataclass(frozen=True)
class Difference(Generic[Value]):
    """`old` is None for something added, and `new` for something removed."""

    name: str
    old: Value | None
    new: Value | None

    @property
    def sign(self) -> str:
        if self.old is None:
            return "+"
        return "-" if self.new is None else "~"


@dataclass(frozen=True)
class PackageDiff:
    old: str
    new: str
    fields: list[Difference[object]]
    depends: list[Difference[str]]
    constrains: list[Difference[str]]
    #: Files that came, went or changed, with their sizes; the largest difference first.
    files: list[Difference[int]]
    sizes: list[Difference[int]]


def diff_packages(old_file: Path, new_file: Path) -> PackageDiff:
    """Compare two package files' fields, requirements, files and sizes."""
    old, new = Metadata.read(old_file), Metadata.read(new_file)
    files = [
        Difference(change.name, _size(old, change.name), _size(new, change.name))
        for change in differences(_hashes(old), _hashes(new))
    ]
    return PackageDiff(
        old_file.name,
        new_file.name,
        fields=differences(_fields(old), _fields(new)),
        depends=differences(old.requirements, new.requirements),
        constrains=differences(_constraints(old), _constraints(new)),
        files=sorted(files, key=lambda change: -abs((change.new or 0) - (change.old or 0))),
        sizes=[
            Difference("download", old_file.stat().st_size, new_file.stat().st_size),
            Difference("installed", _installed_size(old), _installed_size(new)),
        ],
    )


def differences(old: Mapping[str, Value], new: Mapping[str, Value]) -> list[Difference[Value]]:
    changes = (Difference(name, old.get(name), new.get(name)) for name in sorted({*old, *new}))
    return [change for change in changes if change.old != change.new]


def _fields(metadata: Metadata) -> dict[str, object]:
    return {key: metadata.index.get(key) for key in _FIELDS}


def _constraints(metadata: Metadata) -> dict[str, str]:
    return specs_by_name(metadata.index.get("constrains") or [])


def _installed_size(metadata: Metadata) -> int:
    return sum(_size(metadata, path) or 0 for path in metadata.paths)


def _hashes(metadata: Metadata) -> dict[str, str]:
    return {path: entry.get("sha256", "") for path, entry in metadata.paths.items()}


def _size(metadata: Metadata, path: str) -> int | None:
    entry = metadata.paths.get(path)
    if entry is None:
        return None
    # A link is listed with the size of its target, which would count that twice.
    return 0 if entry.get("path_type") == "softlink" else int(entry.get("size_in_bytes") or 0)
