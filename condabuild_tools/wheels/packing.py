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
    info = f"{identity.stem}.dist-info"
    members: dict[str, Path | bytes] = {
        **dict(sorted(contents.files.items())),
        **{f"{info}/{name}": file for name, file in sorted(contents.info_files.items())},
        f"{info}/METADATA": metadata.encode(),
        f"{info}/WHEEL": _wheel_file(identity).encode(),
    }
    folder.mkdir(parents=True, exist_ok=True)
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    with zipfile.ZipFile(folder / identity.filename, "w") as archive:
        for name, content in members.items():
            rows.writerow([name, *_add(archive, name, content, moment)])
        rows.writerow([f"{info}/RECORD", "", ""])
        _add(archive, f"{info}/RECORD", record.getvalue().encode(), moment)
    return folder / identity.filename


def _wheel_file(identity: Identity) -> str:
    is_pure = identity.tag.endswith("-any")
    build = f"Build: {identity.build_number}\n" if identity.build_number else ""
    return (
        f"Wheel-Version: 1.0\nGenerator: recipes\nRoot-Is-Purelib: {str(is_pure).lower()}\n"
        f"{build}Tag: {identity.tag}\n"
    )


def _add(archive: zipfile.ZipFile, name: str, content: Path | bytes, moment: int) -> tuple[str, int]:
    entry = zipfile.ZipInfo(name, time.gmtime(max(moment, _ZIP_EPOCH))[:6])
    is_program = isinstance(content, Path) and content.stat().st_mode & 0o100
    entry.external_attr = (0o100755 if is_program else 0o100644) << 16
    entry.compress_type = zipfile.ZIP_DEFLATED
    entry.file_size = content.stat().st_size if isinstance(content, Path) else len(content)
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as source:
        with archive.open(entry, "w") as target:
            shutil.copyfileobj(source, target, 1 << 20)
        source.seek(0)
        return record_hash(source), entry.file_size
