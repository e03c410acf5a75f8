"""Folders as single files in the shared cache, for a worker that has no disk in common with us."""

import io
import os
import re
import tarfile
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import zstandard

from condabuild_tools.building.shared_cache import SharedCache
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import mark_used
from condabuild_tools.core.process import check_not_stopping
from condabuild_tools.core.secrets import mask
from condabuild_tools.workspace.cache import Cache

_LEFT_OUT = ("__pycache__", ".recipes")
_GIT_CREDENTIAL = re.compile(r"\s*(extraheader|helper|password)\s*=|.*\bhttps?://[^/\s]+@", re.IGNORECASE)


def files_under(root: Path, excluded: frozenset[Path]) -> Iterator[tuple[str, Path]]:
    """Each file, link and folder with its name in a bundle, which starts with the root's own."""
    yield root.name, root.resolve()
    for parent, folders, files in os.walk(root):
        folders[:] = sorted(n for n in folders if n not in _LEFT_OUT and Path(parent, n) not in excluded)
        for path in (Path(parent, name) for name in (*folders, *sorted(files))):
            if path not in excluded:
                yield f"{root.name}/{path.relative_to(root).as_posix()}", path


def send(files: Mapping[str, Path], shared: SharedCache, cache: Cache) -> str:
    """Returns the bundle's hash. Unchanged files give the same bundle, which is not uploaded again."""
    cache.work.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="bundle-", dir=cache.work) as scratch:
        bundle = Path(scratch, "sources.tar.zst")
        with zstandard.open(bundle, "wb") as stream, tarfile.open(fileobj=stream, mode="w|") as archive:
            for name, path in files.items():
                check_not_stopping()
                _add(archive, name, path)
        return shared.put_file(bundle)


def _add(archive: tarfile.TarFile, name: str, path: Path) -> None:
    member = archive.gettarinfo(path, name)
    if member is None or member.isdev():
        return
    member.uid = member.gid = 0
    member.uname = member.gname = ""
    # Files keep their times, which `make` goes by.
    member.mtime = int(member.mtime) if member.isfile() else 0
    if not member.isfile():
        archive.addfile(member)
    elif path.name == "config" and any(part.endswith(".git") for part in path.parts):
        # A CI checkout keeps its token here.
        lines = path.read_text(errors="replace").splitlines(keepends=True)
        content = mask("".join(line for line in lines if not _GIT_CREDENTIAL.match(line))).encode()
        member.size = len(content)
        archive.addfile(member, io.BytesIO(content))
    else:
        with path.open("rb") as file:
            archive.addfile(member, file)


def fetch(sha256: str, name: str, shared: SharedCache, cache: Cache) -> Path:
    """A file of the shared cache, downloaded once for all of a worker's jobs."""
    folder = cache.sources / "shared" / sha256
    with locked(folder):
        if not (folder / name).exists():
            shared.get_file(sha256, folder / name)
        mark_used(folder)
    return folder / name


def unpack(sha256: str, folder: Path, shared: SharedCache, cache: Cache) -> None:
    bundle = fetch(sha256, "sources.tar.zst", shared, cache)
    try:
        with zstandard.open(bundle, "rb") as stream, tarfile.open(fileobj=stream, mode="r|") as archive:
            archive.extractall(folder, filter="tar")
    except tarfile.TarError as error:
        raise RecipesError(f"cannot unpack the job's files: {error}") from error
