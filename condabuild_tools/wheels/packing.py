"""Writes a wheel whose bytes depend only on its contents."""

import csv
import io
import re
import shutil
import time
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from condabuild_tools.channels.wheel_file import record_hash
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.wheels.layout import WheelContents

_ZIP_EPOCH = 315532800
_REWRITTEN = re.compile(r"^(?:Version|Requires-Dist):.*\n(?:[ \t].*\n)*", re.MULTILINE | re.IGNORECASE)


@dataclass(frozen=True)
class Identity:
    project: str
    version: str
    build_number: int
    #: `cp312-cp312-linux_x86_64`
    tag: str

    @property
    def stem(self) -> str:
        return f"{self.project.replace('-', '_')}-{self.version}"

    @property
    def info_folder(self) -> str:
        return f"{self.stem}.dist-info"

    @property
    def filename(self) -> str:
        build = f"-{self.build_number}" if self.build_number else ""
        return f"{self.stem}{build}-{self.tag}.whl"


def wheel_version(conda_version: str, variant: str | None) -> str:
    """Return a version such as `1.13.1+cu116`. A local part that it has already goes after the variant."""
    public, _, local = conda_version.partition("+")
    label = ".".join(re.findall(r"[A-Za-z0-9]+", f"{variant or ''} {local}"))
    try:
        return str(Version(f"{public}+{label}" if label else public))
    except InvalidVersion:
        hint = "Give the package a PEP 440 version, such as 1.2.0rc1."
        raise RecipesError(f"a wheel cannot have the version {conda_version}", hint=hint) from None


def requirements_of(texts: Sequence[str], nightly_versions: Mapping[str, str]) -> list[Requirement]:
    """Parse requirements, and pin those on the same nightly's wheels: `>=1.0` excludes 1.0.dev20260101."""
    try:
        requirements = [Requirement(text) for text in texts]
    except InvalidRequirement as error:
        raise RecipesError(f"a requirement of the wheel is not valid: {error}") from error
    for each in requirements:
        if version := nightly_versions.get(canonicalize_name(each.name)):
            each.specifier = SpecifierSet(f"=={version}")
    return requirements


def pack(
    contents: WheelContents, identity: Identity, requires: Sequence[Requirement], moment: int, folder: Path
) -> Path:
    """Write the wheel into `folder`, with every file dated `moment`, and return its path."""
    headers, gap, description = (contents.metadata.rstrip("\n") + "\n").partition("\n\n")
    lines = [f"Version: {identity.version}", *(f"Requires-Dist: {each}" for each in requires)]
    metadata = (
        _REWRITTEN.sub("", headers.rstrip("\n") + "\n") + "\n".join(lines) + (gap or "\n") + description
    )
    info = identity.info_folder
    members: dict[str, Path | bytes] = {
        **dict(sorted(contents.files.items())),
        **{f"{info}/{name}": file for name, file in sorted(contents.info_files.items())},
        f"{info}/METADATA": metadata.encode(),
        f"{info}/WHEEL": _wheel_file(identity).encode(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(folder / identity.filename, "w") as archive:
        _finish(archive, info, members, moment)
    return folder / identity.filename


def amend(wheel: Path, info: str, files: Mapping[str, Path | bytes], moment: int, folder: Path) -> Path:
    """Copy a wheel into `folder`, with these files in its folder `info`, and return the copy's path."""
    added = {f"{info}/{name}": content for name, content in files.items()}
    replaced = {*added, f"{info}/RECORD"}
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel) as old, zipfile.ZipFile(folder / wheel.name, "w") as archive:
        for entry in old.infolist():
            if not entry.is_dir() and entry.filename not in replaced:
                copy = _entry(entry.filename, entry.file_size, entry.external_attr >> 16, moment)
                with old.open(entry) as source, archive.open(copy, "w") as target:
                    shutil.copyfileobj(source, target, 1 << 20)
        record = csv.reader(io.StringIO(old.read(f"{info}/RECORD").decode(), newline=""))
        _finish(archive, info, added, moment, [row for row in record if row and row[0] not in replaced])
    return folder / wheel.name


def _finish(
    archive: zipfile.ZipFile,
    info: str,
    members: Mapping[str, Path | bytes],
    moment: int,
    earlier_rows: Sequence[Sequence[str]] = (),
) -> None:
    """Add the members, and then the RECORD."""
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    rows.writerows(earlier_rows)
    for name, content in members.items():
        rows.writerow([name, *_add(archive, name, content, moment)])
    rows.writerow([f"{info}/RECORD", "", ""])
    _add(archive, f"{info}/RECORD", record.getvalue().encode(), moment)


def _wheel_file(identity: Identity) -> str:
    is_pure = identity.tag.endswith("-any")
    build = f"Build: {identity.build_number}\n" if identity.build_number else ""
    return (
        f"Wheel-Version: 1.0\nGenerator: recipes\nRoot-Is-Purelib: {str(is_pure).lower()}\n"
        f"{build}Tag: {identity.tag}\n"
    )


def _entry(name: str, size: int, mode: int, moment: int) -> zipfile.ZipInfo:
    entry = zipfile.ZipInfo(name, time.gmtime(max(moment, _ZIP_EPOCH))[:6])
    entry.external_attr = (0o100755 if mode & 0o100 else 0o100644) << 16
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry.file_size = size
    return entry


def _add(archive: zipfile.ZipFile, name: str, content: Path | bytes, moment: int) -> tuple[str, int]:
    if isinstance(content, Path):
        entry = _entry(name, content.stat().st_size, content.stat().st_mode, moment)
    else:
        entry = _entry(name, len(content), 0, moment)
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as source:
        with archive.open(entry, "w") as target:
            shutil.copyfileobj(source, target, 1 << 20)
        source.seek(0)
        return record_hash(source), entry.file_size
