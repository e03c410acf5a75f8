"""Reads the few files in which a source describes itself, from a folder, an archive or a git commit."""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

import zstandard

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import confined, read_text
from condabuild_tools.core.recipe_source import RecipeSource, text_of, urls_of
from condabuild_tools.core.untrusted_archives import tar_entries, zip_entries
from condabuild_tools.fetching.git_source import GitSource
from condabuild_tools.planning.sources import JobSources
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import Recipe

_AT_THE_TOP = ("PKG-INFO", "pyproject.toml", "setup.cfg", "setup.py")
# A release also has what its build backend wrote. In a checkout those files may be stale.
_IN_A_RELEASE = re.compile(r"(?:src/|lib/)?[^/]+\.egg-info/(requires\.txt)|[^/]+\.dist-info/(METADATA)")
_MAX_BYTES = 4 << 20
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": zstandard.open,
}
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstandard.ZstdError,
    EOFError,
    OSError,
    ValueError,
)


def describing_files(source: RecipeSource, recipe: Recipe, services: Services) -> dict[str, str]:
    """Return the text of each such file, by its name."""
    sources = JobSources([source], recipe, (), services)
    (source,) = sources.pin(online=True)
    if repository := GitSource.of(source):
        texts = {name: services.git.read(repository, name) for name in _AT_THE_TOP}
        return {name: text.removeprefix("\ufeff") for name, text in texts.items() if text is not None}
    if urls_of(source):
        return _in_archive(sources.download(source))
    if not text_of(source, "path"):
        return {}
    path = Path(text_of(source, "path"))
    if path.is_file():
        return _in_archive(path)
    present = [name for name in _AT_THE_TOP if (path / name).is_file()]
    return {name: read_text(confined(path / name, path)) for name in present}


def _in_archive(file: Path) -> dict[str, str]:
    at_top: dict[str, str] = {}
    one_down: dict[str, str] = {}
    tops = set()
    try:
        for path, stream in _entries(file):
            path = path.removeprefix("./")
            top, _, rest = path.partition("/")
            tops.add(top)
            for found, name in ((at_top, _wanted(path)), (one_down, _wanted(rest))):
                if name:
                    found[name] = stream.read(_MAX_BYTES).decode("utf-8-sig", errors="replace")
                    break
    except _DAMAGE as error:
        raise RecipesError(f"the source cannot be read as a tar or zip archive: {error}") from error
    # As both engines do, take a lone folder for the top.
    return one_down if len(tops) == 1 else at_top


def _wanted(path: str) -> str | None:
    if found := _IN_A_RELEASE.fullmatch(path):
        return found[1] or found[2]
    return path if path in _AT_THE_TOP else None


def _entries(file: Path) -> Iterator[tuple[str, IO[bytes]]]:
    """A download has no suffix in the cache, so its first bytes say what it is."""
    with file.open("rb") as stream:
        head = stream.read(8)
    if head.startswith(b"PK"):
        with zipfile.ZipFile(file) as archive:
            for entry in zip_entries(archive):
                with archive.open(entry) as content:
                    yield entry.filename, content
        return
    opener = next((each for magic, each in _DECOMPRESSORS.items() if head.startswith(magic)), open)
    with opener(file, "rb") as unpacked:
        for tar, member in tar_entries(unpacked):
            if member.isfile() and (extracted := tar.extractfile(member)):
                yield member.name, extracted
