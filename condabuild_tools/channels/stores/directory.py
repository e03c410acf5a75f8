"""A store in a folder."""

import os
import re
import tempfile
import uuid
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Self

from condabuild_tools.channels.stores.permissions import make_folders, set_access
from condabuild_tools.channels.stores.store import (
    CHUNK_BYTES,
    INCOMING,
    LOCK_KEY,
    OWN_FOLDER,
    Entry,
    TargetStore,
)
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Progress, Report, silent
from condabuild_tools.workspace.channels_file import DirectoryTarget, folder_of

# Waiting for the disk after each of a first index's thousands of shards would take minutes.
MOST_FLUSHED = 100
_PARTIAL = re.compile(r"(\..+)?\.[0-9a-f]{32}\.partial")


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
                with renames.enter_context(self._replacing(key)).open("wb") as stream:
                    stream.write(files[key])
                    if len(files) <= MOST_FLUSHED:
                        _flush(stream)

    def upload(self, key: str, path: Path, report: Report = silent) -> None:
        size = path.stat().st_size
        with (
            path.open("rb") as source,
            self._writing(),
            self._replacing(key) as partial,
            partial.open("wb") as stream,
        ):
            while chunk := source.read(CHUNK_BYTES):
                stream.write(chunk)
                report(Progress(f"copying {path.name}", stream.tell(), size))
            _flush(stream)

    def move(self, old_key: str, new_key: str) -> None:
        with self._writing():
            make_folders(self.root, self._path(new_key).parent)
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

        path = self._path(LOCK_KEY)
        with self._writing():
            make_folders(self.root, path.parent)
            with suppress(FileExistsError):
                path.touch(exist_ok=False)
                set_access(self.root, path, path)
            lock = FileLock(path, mode=path.stat().st_mode & 0o777)
            try:
                lock.acquire(timeout=5)
            except Timeout:
                report(Notice(f"waiting for another writer of {self.location}"))
                lock.acquire()
        try:
            yield
        finally:
            lock.release()

    def check_room(self, size: int) -> None:
        # Only a write meets a quota, and only random bytes take up room on a disk that compresses.
        with self._writing(), tempfile.TemporaryFile(dir=self._path(OWN_FOLDER)) as stream:
            stream.write(os.urandom(size))
            _flush(stream)

    def clear_partial_files(self, folders: Iterable[str]) -> None:
        found = list(self.files(""))
        waiting = [OWN_FOLDER, *folders]
        while waiting:
            entries = self._scan(folder := waiting.pop())
            # Uploads are written without the lock, and a channel inside this one has a lock of its own.
            if folder != INCOMING and all(entry.name != OWN_FOLDER for entry in entries):
                waiting += [f"{folder}/{each.name}" for each in entries if each.is_dir(follow_symlinks=False)]
                found += [f"{folder}/{each.name}" for each in entries if each.name.endswith(".partial")]
        for key in found:
            if _PARTIAL.fullmatch(key.rpartition("/")[2]):
                self.delete(key)

    @contextmanager
    def _replacing(self, key: str) -> Iterator[Path]:
        """Yield a path that takes the key's place if the block completes. Its name holds the key's."""
        target = self._path(key)
        make_folders(self.root, target.parent)
        partial = target.with_name(f".{target.name[:64]}.{uuid.uuid4().hex}.partial")
        try:
            yield partial
            set_access(self.root, partial, target)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)

    def _path(self, key: str) -> Path:
        if ".." in key.replace("\\", "/").split("/") or Path(key).anchor:
            raise RecipesError(f"`{key}` leads outside {self.location}")
        if "\0" in key:
            raise RecipesError(f"{key!r} cannot be the name of a file in {self.location}")
        return self.root / key

    def _scan(self, folder: str) -> list[os.DirEntry[str]]:
        try:
            with os.scandir(self._path(folder)) as entries:
                return list(entries)
        except (FileNotFoundError, NotADirectoryError):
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
