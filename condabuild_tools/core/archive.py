"""Reads a conda package (.conda or .tar.bz2) without installing it: its filename, metadata and files."""

import bz2
import functools
import json
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

import zstandard

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.metadata import AboutJson, IndexJson, PathEntry
from condabuild_tools.core.untrusted_archives import OverLimitError, extract_entry, tar_entries, zip_entries

PACKAGE_SUFFIXES = (".conda", ".tar.bz2")
INDEX_JSON = "info/index.json"
PATHS_JSON = "info/paths.json"
ABOUT_JSON = "info/about.json"
RUN_EXPORTS_JSON = "info/run_exports.json"
RENDERED_RECIPE = "info/recipe/rendered_recipe.yaml"
PROVENANCE_JSON = "info/recipes_provenance.json"
#: Metadata is read into memory. index.json is also copied into a channel's index, for every client.
_MAX_BYTES = {INDEX_JSON: 1 << 20, PATHS_JSON: 64 << 20, PROVENANCE_JSON: 64 << 20}
_MAX_OTHER_BYTES = 16 << 20
_MAX_RECIPE_FILE_BYTES = 256 << 20
#: A value of two bytes takes some sixty in memory.
MAX_JSON_VALUES = 2_000_000
#: What the libraries raise for a corrupt archive.
DAMAGE = (
    *(tarfile.TarError, zipfile.BadZipFile, zlib.error, zstandard.ZstdError, NotImplementedError),
    *(EOFError, LookupError, OverflowError, ValueError, OSError),
)


class FilenameParts(NamedTuple):
    name: str
    version: str
    build: str


def is_package(path: Path) -> bool:
    return path.name.endswith(PACKAGE_SUFFIXES)


def stem(filename: str) -> str:
    """Return `name-version-build`: the filename without its suffix."""
    return filename.removesuffix(".conda").removesuffix(".tar.bz2")


def format_of(filename: str) -> str:
    return "tar.bz2" if filename.endswith(".tar.bz2") else "conda"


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
    index = json_object(content)
    _check_types("index.json", index, name=str, version=str, build=str, subdir=str)
    for key in ("depends", "constrains"):
        if key in index and index[key] is None:
            del index[key]
        if not _is_list_of(str, index.get(key, [])):
            raise ValueError(f"`{key}` in index.json is not a list of text")
    if absent := [key for key in ("name", "version", "build") if not index.get(key)]:
        raise ValueError(f"index.json has no valid `{absent[0]}`")
    return cast(IndexJson, index)


def parse_about(content: bytes) -> AboutJson:
    """Parse an about.json. Raises ValueError."""
    about = json_object(content)
    _check_types("about.json", about, extra=dict)
    _check_types("about.json", about.get("extra") or {}, parent_recipe=dict)
    return cast(AboutJson, about)


def parse_paths(content: bytes) -> list[PathEntry]:
    """Return the files that a paths.json lists. Raises ValueError."""
    entries = json_object(content).get("paths") or []
    if not _is_list_of(dict, entries) or not all(each.get("_path") for each in entries):
        raise ValueError("paths.json is not a list of paths")
    for each in entries:
        _check_types("paths.json", each, _path=str, sha256=str, size_in_bytes=int, prefix_placeholder=str)
    return entries


def parse_run_exports(content: bytes) -> dict[str, list[str]]:
    """Parse a run_exports.json. Raises ValueError."""
    exports = _parse_json(content) or {}
    by_kind = {"weak": exports} if isinstance(exports, list) else exports
    if isinstance(by_kind, dict):
        # CEP 43 adds this number beside the kinds.
        by_kind.pop("schema_version", None)
    if not isinstance(by_kind, dict) or not all(_is_list_of(str, specs) for specs in by_kind.values()):
        raise ValueError("run_exports.json is not lists of specs")
    # JSON can escape half a character, which no index takes.
    json.dumps(by_kind, ensure_ascii=False).encode()
    return by_kind


def _parse_json(content: bytes) -> Any:
    if sum(map(content.count, (b",", b"[", b"{"))) > MAX_JSON_VALUES:
        raise OverLimitError(f"has a metadata file with more than the limit of {MAX_JSON_VALUES:,} values")
    try:
        return json.loads(content)
    except RecursionError:
        raise ValueError("its metadata is nested too deeply") from None


def json_object(content: bytes) -> dict[str, Any]:
    """Parse a metadata file that holds one object. Raises ValueError."""
    data = _parse_json(content)
    if not isinstance(data, dict):
        raise ValueError("its metadata is not a JSON object")
    return data


def _is_list_of(kind: type, value: object) -> bool:
    return isinstance(value, list) and all(isinstance(each, kind) for each in value)


def _check_types(file: str, data: dict[str, Any], **kinds: type) -> None:
    for key, kind in kinds.items():
        if data.get(key) is not None and not isinstance(data[key], kind):
            raise ValueError(f"{file} has no valid `{key}`")


def check_metadata_size(package: Path, name: str, size: int) -> None:
    """Refuse a metadata file that is too large to read into memory. Call it before reading any of it."""
    limit = _MAX_BYTES.get(name, _MAX_OTHER_BYTES)
    if size > limit:
        raise InputError(f"has an {name} that is larger than the limit of {limit >> 20} MiB", file=package)


@contextmanager
def reading(package: Path) -> Iterator[None]:
    """Turn the many errors of a corrupt archive into one that names it."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError("no such file", file=package) from error
    except OverLimitError as error:
        raise InputError(str(error), file=package) from error
    except DAMAGE as error:
        raise InputError(
            f"is a corrupt conda package ({error})", file=package, hint="Build or download it again."
        ) from error


@contextmanager
def unpacking(package: Path, component: str) -> Iterator[IO[bytes]]:
    """Open the tar that holds the `info` or the `pkg` entries. A .tar.bz2 has one for both."""
    if package.name.endswith(".tar.bz2"):
        with bz2.open(package) as whole:
            yield whole
        return
    with zipfile.ZipFile(package) as parts:
        found = [
            each for each in zip_entries(parts) if re.fullmatch(rf"{component}-.*\.tar\.zst", each.filename)
        ]
        if len(found) != 1:
            raise ValueError(f"it has no {component} part")
        with parts.open(found[0]) as compressed:
            yield zstandard.ZstdDecompressor().stream_reader(compressed, read_across_frames=True)


def _entries(package: Path, component: str) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    is_one_tar = package.name.endswith(".tar.bz2")
    with unpacking(package, component) as stream:
        for tar, member in tar_entries(stream):
            if not is_one_tar or member.name.startswith("info/") == (component == "info"):
                yield tar, member


def members(package: Path, component: str) -> Iterator[tuple[tarfile.TarInfo, IO[bytes] | None]]:
    """Stream the `info` or the `pkg` entries, each with its content if it is a regular file."""
    with reading(package):
        for tar, member in _entries(package, component):
            yield member, tar.extractfile(member) if member.isfile() else None


def check_limits(package: Path, *components: str) -> None:
    """Refuse a package that is too large to unpack, before any of it is written."""
    for component in components:
        for member, _ in members(package, component):
            if member.name.startswith("info/recipe/") and member.size > _MAX_RECIPE_FILE_BYTES:
                limit = _MAX_RECIPE_FILE_BYTES >> 20
                raise InputError(
                    f"has an {member.name} that is larger than the limit of {limit} MiB", file=package
                )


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
    folder.mkdir(parents=True, exist_ok=True)
    with reading(package):
        for component in components or ("info", "pkg"):
            for tar, member in _entries(package, component):
                extract_entry(tar, member, folder)
