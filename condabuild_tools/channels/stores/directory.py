"""A store in a folder."""

import os
from collections.abc import Generator, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from condabuild_tools.channels.stores.store import CHUNK_BYTES, LOCK_KEY, Entry, TargetStore
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Progress, Report, silent
from condabuild_tools.core.files import replacing
from condabuild_tools.workspace.channels_file import DirectoryTarget, folder_of

# Waiting for the disk after each of a first index's thousands of shards would take minutes.
MOST_FLUSHED = 100


class DirectoryStore(TargetStore[DirectoryTarget]):
    settings = DirectoryTarget

    def __init__(self, root: Path) -> None:
        self.root = root
        self.location = str(root)

    @classmethod
    def of_target(cls, target: DirectoryTarget, root: Path, folder: str) -> Self:
        return cls(folder_of(root, target.path) / folder)

    def chunks(self, key: str) -> Generator[bytes, None, None]:
        with self._path(key).open("rb") as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk

    def write(self, files: Mapping[str, bytes]) -> None:
        # All are written before any is renamed, so a full disk changes none of them.
        with self._writing(), ExitStack() as renames:
            for key in reversed(list(files)):
                with renames.enter_context(replacing(self._path(key))).open("wb") as stream:
                    stream.write(files[key])
                    if len(files) <= MOST_FLUSHED:
                        _flush(stream)

    def upload(self, key: str, path: Path, report: Report = silent) -> None:
        size = path.stat().st_size
        with (
            path.open("rb") as source,
            self._writing(),
            replacing(self._path(key)) as partial,
            partial.open("wb") as stream,
        ):
            while chunk := source.read(CHUNK_BYTES):
                stream.write(chunk)
                report(Progress(f"copying {path.name}", stream.tell(), size))
            _flush(stream)

    def move(self, old_key: str, new_key: str) -> None:
        with self._writing():
            self._path(new_key).parent.mkdir(parents=True, exist_ok=True)
            self._path(old_key).replace(self._path(new_key))

    def delete(self, key: str) -> None:
        self._path(key).unlink(missing_ok=True)
        # As in a bucket, an empty folder is gone. Top folders stay: other writers use them unlocked.
        for folder in list(Path(key).parents)[:-2]:
            if not key.startswith("."):
                with suppress(OSError):
                    (self.root / folder).rmdir()

    @contextmanager
    def as_file(self, key: str) -> Iterator[Path]:
        yield self._path(key)

    def exists(self, key: str) -> bool:
        return self._path(key).is_file()

    def files(self, folder: str) -> dict[str, Entry]:
        found = {}
        for entry in self._scan(folder):
            with suppress(FileNotFoundError):
                if entry.is_file():
                    status = entry.stat()
                    found[entry.name] = Entry(status.st_size, status.st_mtime)
        return found

    def folders(self, folder: str) -> list[str]:
        return sorted(entry.name for entry in self._scan(folder) if entry.is_dir())

    @contextmanager
    def locked(self, report: Report = silent) -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self._path(LOCK_KEY))
        with self._writing():
            self._path(LOCK_KEY).parent.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=5)
            except Timeout:
                report(Notice(f"waiting for another writer of {self.location}"))
                lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def _path(self, key: str) -> Path:
        if ".." in key.replace("\\", "/").split("/") or Path(key).anchor:
            raise RecipesError(f"`{key}` leads outside {self.location}")
        return self.root / key

    def _scan(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self._path(folder)) as entries:
                return list(entries)
        except FileNotFoundError:
            return []

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RecipesError(
                f"cannot write to {self.location}: {error.strerror or error}",
                hint="Fix that and run the same command again; it carries on where it stopped.",
            ) from error


def _flush(stream: BinaryIO) -> None:
    stream.flush()
    os.fsync(stream.fileno())
