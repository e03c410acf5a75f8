"""Reads a wheel to its last byte, and holds every file to its RECORD."""

import base64
import csv
import hashlib
import io
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import Message
from email.parser import BytesHeaderParser, HeaderParser
from pathlib import Path
from typing import IO, TYPE_CHECKING

from condabuild_tools.channels.channel import Upload
from condabuild_tools.core.archive import DAMAGE
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.files import sha256_of
from condabuild_tools.core.untrusted_archives import OverLimitError, zip_entries
from condabuild_tools.core.wheel import WHEELS, Wheel

if TYPE_CHECKING:
    from condabuild_tools.evidence.cyclonedx import Sbom

#: These are read into memory. RECORD has a line for each file.
_MAX_BYTES = {"METADATA": 4 << 20, "RECORD": 32 << 20, "recipes.cdx.json": 4 << 20}


def record_hash(content: IO[bytes], algorithm: str = "sha256") -> str:
    """Hash a file in the notation of a wheel's RECORD."""
    digest = hashlib.file_digest(content, algorithm).digest()  # type: ignore[call-overload]
    return f"{algorithm}={base64.urlsafe_b64encode(digest).rstrip(b'=').decode()}"


def check_wheel(path: Path) -> Message:
    """Check a wheel's files against its RECORD and its name against its METADATA, and return the latter."""
    from packaging.utils import canonicalize_name, parse_wheel_filename
    from packaging.version import Version

    with _reading(path) as archive:
        name, version, _, _ = parse_wheel_filename(path.name)
        files = zip_entries(archive)
        info = _info_folder(files)
        _check_record(archive, files, f"{info}/RECORD")
        metadata = BytesHeaderParser().parsebytes(_small(archive, f"{info}/METADATA"))
        stated = canonicalize_name(str(metadata["Name"])), Version(str(metadata["Version"]))
        if stated != (name, version):
            raise ValueError(f"it holds {stated[0]} {stated[1]}")
    return metadata


def read_wheel_sbom(path: Path) -> "Sbom":
    """Return the SBOM that one of our wheels carries, or make one from another wheel's metadata."""
    from condabuild_tools.evidence.cyclonedx import Sbom
    from condabuild_tools.evidence.wheel_sbom import OWN_SBOM, embedded_libraries, unknown_library, wheel_sbom

    with _reading(path) as archive:
        files = zip_entries(archive)
        info, names = _info_folder(files), [file.filename for file in files]
        if f"{info}/{OWN_SBOM}" in names:
            return Sbom.from_json(_small(archive, f"{info}/{OWN_SBOM}"))
        metadata = HeaderParser().parsestr(_small(archive, f"{info}/METADATA").decode(errors="replace"))
    libraries = [unknown_library(name) for name in embedded_libraries(names)]
    return wheel_sbom(metadata, libraries, has_build_record=False)


def verify_wheel(path: Path) -> Upload:
    """Check a wheel and describe it as an upload. Its folder says which variant's index it goes into."""
    from packaging.utils import canonicalize_name

    if not path.is_file():
        raise InputError("no such file", file=path)
    project = canonicalize_name(check_wheel(path)["Name"])
    if len(path.parts) < 4 or (path.parts[-4], path.parts[-2]) != (WHEELS, project):
        hint = f"Put it in {WHEELS}/VARIANT/{project}/, as `build --output-folder` does."
        raise InputError("is a wheel of no variant", file=path, hint=hint)
    wheel = Wheel(path, sha256_of(path))
    return Upload(wheel.key, path, wheel.sha256, path.stat().st_size)


@contextmanager
def _reading(path: Path) -> Iterator[zipfile.ZipFile]:
    """Open a wheel, and turn the many errors of a corrupt one into one that names it."""
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except OverLimitError as error:
        raise InputError(str(error), file=path) from error
    except (*DAMAGE, csv.Error) as error:
        raise RecipesError(f"is a corrupt wheel ({error})", file=path, hint="Build it again.") from error


def _info_folder(files: list[zipfile.ZipInfo]) -> str:
    tops = {each.filename.partition("/")[0] for each in files}
    if len(infos := [top for top in tops if top.endswith(".dist-info")]) != 1:
        raise ValueError(f"it has {len(infos)} .dist-info folders")
    return infos[0]


def _small(archive: zipfile.ZipFile, name: str) -> bytes:
    limit = _MAX_BYTES[name.rpartition("/")[2]]
    if archive.getinfo(name).file_size > limit:
        raise OverLimitError(f"has a {name} that is larger than the limit of {limit >> 20} MiB")
    with archive.open(name) as content:
        # Asked for all, zipfile unpacks up to a gigabyte before it looks at the stated size.
        return content.read(limit + 1)


def _check_record(archive: zipfile.ZipFile, files: list[zipfile.ZipInfo], record: str) -> None:
    present = {file.filename for file in files}
    listed = {}
    text = io.TextIOWrapper(io.BytesIO(_small(archive, record)), encoding="utf-8", newline="")
    for name, checksum, size in filter(None, csv.reader(text)):
        if name not in present:
            raise ValueError(f"{name} is in RECORD, but missing")
        listed[name] = checksum, size
    for file in (file for file in files if file.filename != record):
        name = file.filename
        if name.startswith("/") or ".." in name.split("/"):
            raise ValueError(f"{name} leads outside the environment")
        if name not in listed:
            raise ValueError(f"{name} is not in RECORD, or is there twice")
        checksum, size = listed.pop(name)
        algorithm = checksum.partition("=")[0]
        with archive.open(file) as content:
            is_right = algorithm in ("sha256", "sha384", "sha512") and (
                record_hash(content, algorithm) == checksum
            )
        if not is_right or size not in ("", str(file.file_size)):
            raise ValueError(f"{name} does not match its RECORD hash")
