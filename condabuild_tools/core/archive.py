"""Reads a conda package (.conda or .tar.bz2) without installing it: its filename, metadata and files."""

import functools
import json
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, cast

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.metadata import AboutJson, IndexJson, PathEntry

PACKAGE_SUFFIXES = (".conda", ".tar.bz2")
INDEX_JSON = "info/index.json"
PATHS_JSON = "info/paths.json"
ABOUT_JSON = "info/about.json"
#: Metadata is read into memory, and a few compressed kilobytes can unpack to gigabytes.
MAX_METADATA_BYTES = 256 << 20
#: index.json is copied into a channel's index, which every client downloads.
MAX_INDEX_BYTES = 1 << 20


class FilenameParts(NamedTuple):
    name: str
    version: str
    build: str


def is_package(path: Path) -> bool:
    return path.name.endswith(PACKAGE_SUFFIXES)


def stem(filename: str) -> str:
    """Return `name-version-build`: the filename without its suffix."""
    return filename.removesuffix(".conda").removesuffix(".tar.bz2")


@functools.cache
def split_filename(filename: str) -> FilenameParts:
    """Split a package's filename. Only the name can hold a hyphen."""
    rest, _, build = stem(filename).rpartition("-")
    name, _, version = rest.rpartition("-")
    return FilenameParts(name, version, build)


def repodata_section(filename: str) -> str:
    """Return the key of repodata.json under which a file of this format is listed."""
    return "packages.conda" if filename.endswith(".conda") else "packages"


def parse_index(content: bytes) -> IndexJson:
    """Parse an index.json. Raises ValueError."""
    return cast(IndexJson, _json_object(content))


def parse_about(content: bytes) -> AboutJson:
    """Parse an about.json. Raises ValueError."""
    return cast(AboutJson, _json_object(content))


def parse_paths(content: bytes) -> list[PathEntry]:
    """Return the files that a paths.json lists. Raises ValueError."""
    entries = _json_object(content).get("paths") or []
    if not isinstance(entries, list) or not all(
        isinstance(each, dict) and "_path" in each for each in entries
    ):
        raise ValueError("paths.json is not a list of paths")
    return entries


def _json_object(content: bytes) -> dict[str, object]:
    try:
        data = json.loads(content)
    except RecursionError:
        raise ValueError("its metadata is nested too deeply") from None
    if not isinstance(data, dict):
        raise ValueError("its metadata is not a JSON object")
    return data


def check_metadata_size(package: Path, name: str, size: int) -> None:
    """Refuse a metadata file that is too large to read into memory. Call it before reading any of it."""
    limit = MAX_INDEX_BYTES if name == INDEX_JSON else MAX_METADATA_BYTES
    if size > limit:
        raise InputError(f"has an {name} that is larger than the limit of {limit >> 20} MiB", file=package)


@contextmanager
def reading(package: Path) -> Iterator[None]:
    """Turn the many errors of a corrupt archive into one that names it."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError("no such file", file=package) from error
    except Exception as error:
        damage = (tarfile.TarError, zipfile.BadZipFile, EOFError, LookupError, ValueError, OSError)
        if not isinstance(error, damage) and type(error).__name__ != "ZstdError":
            raise
        raise InputError(
            f"is a corrupt conda package ({error})", file=package, hint="Build or download it again."
        ) from error


def members(package: Path, component: str) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    """Stream the `info` or the `pkg` entries, each with its content if it is a regular file."""
    from conda_package_streaming.package_streaming import stream_conda_component

    is_one_tar = package.name.endswith(".tar.bz2")
    with reading(package), package.open("rb") as stream:
        for tar, member in stream_conda_component(package.name, stream, component):
            if not is_one_tar or member.name.startswith("info/") == (component == "info"):
                yield member, tar.extractfile(member) if member.isfile() else None


def read_info(package: Path, *names: str, at_most: int | None = None) -> dict[str, bytes]:
    """Read those of the named metadata files that the package has, and stop after `at_most` of them."""
    found: dict[str, bytes] = {}
    with reading(package):
        for member, content in members(package, "info"):
            if content and member.name in names:
                check_metadata_size(package, member.name, member.size)
                found[member.name] = content.read()
                if len(found) == (at_most or len(names)):
                    break
    return found


def read_index(package: Path) -> IndexJson:
    """Read a package file's index.json."""
    with reading(package):
        return parse_index(read_info(package, INDEX_JSON)[INDEX_JSON])


def is_noarch_python(folder: Path) -> bool:
    """Say whether an unpacked package goes into the site-packages of whichever Python is installed."""
    return read_unpacked_index(folder).get("noarch") == "python"


def read_unpacked(folder: Path, name: str) -> bytes | None:
    """Read a metadata file of a package that is unpacked in `folder`, if it has that file."""
    file = folder / name
    if not file.exists():
        return None
    check_metadata_size(folder, name, file.stat().st_size)
    return file.read_bytes()


def read_unpacked_index(folder: Path) -> IndexJson:
    """Read the index.json of a package that is unpacked in `folder`."""
    with reading(folder):
        content = read_unpacked(folder, INDEX_JSON)
        if content is None:
            raise ValueError(f"it has no {INDEX_JSON}")
        return parse_index(content)


def extract(package: Path, folder: Path, *components: str) -> None:
    """Unpack `info`, `pkg` or, by default, both. Entries that lead outside `folder` are refused."""
    from conda_package_streaming.extract import extract_stream
    from conda_package_streaming.package_streaming import stream_conda_component

    folder.mkdir(parents=True, exist_ok=True)
    wanted = ("pkg",) if package.name.endswith(".tar.bz2") else components or ("info", "pkg")
    with reading(package), package.open("rb") as stream:
        for component in wanted:
            stream.seek(0)
            extract_stream(stream_conda_component(package.name, stream, component), folder)
