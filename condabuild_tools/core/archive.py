"""Reads a conda package file (.conda or .tar.bz2) without installing it."""

import json
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from condabuild_tools.core.errors import InputError

PACKAGE_SUFFIXES = (".conda", ".tar.bz2")


def is_package(path: Path) -> bool:
    return path.name.endswith(PACKAGE_SUFFIXES)


def stem(filename: str) -> str:
    """`name-version-build`."""
    return filename.removesuffix(".conda").removesuffix(".tar.bz2")


@contextmanager
def reading(package: Path) -> Iterator[None]:
    """Turns the many errors of a damaged archive into one that names it."""
    try:
        yield
    except FileNotFoundError as error:
        raise InputError("no such file", file=package) from error
    except Exception as error:
        damage = (tarfile.TarError, zipfile.BadZipFile, EOFError, LookupError, ValueError, OSError)
        if not isinstance(error, damage) and type(error).__name__ != "ZstdError":
            raise
        raise InputError(
            f"is not a whole conda package ({error})", file=package, hint="Build or download it again."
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
    """Those of the named files (`info/index.json`, ...) that the package holds."""
    found: dict[str, bytes] = {}
    with reading(package):
        for member, content in members(package, "info"):
            if content and member.name in names:
                found[member.name] = content.read()
                if len(found) == (at_most or len(names)):
                    break
    return found


def read_index(package: Path) -> dict[str, Any]:
    with reading(package):
        index: dict[str, Any] = json.loads(read_info(package, "info/index.json")["info/index.json"])
    return index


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
