"""What changed between two packages, read from their metadata alone."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from condabuild_tools.audit.contents import Metadata, specs_by_name
from condabuild_tools.core import archive

_FIELDS = ("name", "version", "build", "subdir", "license")
_LICENSES = "info/licenses/"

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


@dataclass(frozen=True)
class PackageOutline:
    """One package, where there is none to compare it with."""

    license: str
    license_files: list[str]
    depends: list[str]
    constrains: list[str]
    #: Sizes by path.
    files: dict[str, int]
    download_size: int


def outline_of(file: Path) -> PackageOutline:
    """Read a package's licence, requirements and files."""
    metadata = Metadata.read(file)
    with archive.reading(file):
        names = [member.name for member, _ in archive.members(file, "info") if member.isfile()]
        # conda-build counts licences among the payload of a .conda.
        names += [member.name for member, _ in archive.members(file, "pkg") if member.isfile()]
    return PackageOutline(
        metadata.index.get("license") or "",
        sorted({name.removeprefix(_LICENSES) for name in names if name.startswith(_LICENSES)}),
        sorted(metadata.index["depends"]),
        sorted(metadata.index.get("constrains") or []),
        {path: _size(metadata, path) or 0 for path in sorted(metadata.paths)},
        file.stat().st_size,
    )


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
