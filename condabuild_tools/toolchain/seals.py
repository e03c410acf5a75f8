"""Notices a change to a folder that is meant to stay as it is, without reading its files.

Environments are hard links into such folders, so a script that overwrites a file there overwrites ours.
"""

import os
import sys
import threading
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.core.files import read_entry, unlimited, write_entry

_FILE = ".seal.json"
_FORMAT = 1
#: A file's size, mode and time of change. Not its ctime, which every new hard link moves.
Stamp = list[int]
#: Two threads that each make thousands of system calls spend their time handing Python's lock to and fro.
_one_at_a_time = threading.Lock()
#: To delete an environment, Windows needs its files writable, and so those that they are links to.
_IGNORED_MODE = 0o222 if sys.platform == "win32" else 0


@dataclass(frozen=True)
class Seal:
    folder: Path
    #: New for each sealing, so a folder that was damaged and then replaced does not pass for untouched.
    id: str
    stamps: dict[str, Stamp]

    @classmethod
    def make(cls, folder: Path, *, without_suffix: tuple[str, ...] = ()) -> "Seal":
        """Seal the files that are there now. Files that are added later do not count."""
        root = str(unlimited(folder))
        names = (name for name in _names_under(root, "") if not name.endswith(without_suffix))
        stamps = {name: _stamp(root, name) for name in names if name != _FILE}
        seal = cls(folder, uuid.uuid4().hex, stamps)
        write_entry(folder / _FILE, _FORMAT, {"id": seal.id, "stamps": stamps})
        return seal

    @classmethod
    def read(cls, folder: Path) -> "Seal | None":
        entry = read_entry(folder / _FILE, _FORMAT)
        return cls(folder, entry["id"], entry["stamps"]) if entry and "stamps" in entry else None

    def changed_files(self) -> list[str]:
        root = str(unlimited(self.folder))
        with _one_at_a_time:
            return [name for name, stamp in self.stamps.items() if _stamp(root, name) != stamp]

    def is_replaced(self) -> bool:
        """Say whether the folder has lost this seal. It seeks the id, as parsing the file is slow."""
        try:
            return self.id.encode() not in (self.folder / _FILE).read_bytes()
        except OSError:
            return True

    def has_only_other_times(self) -> bool:
        root = str(unlimited(self.folder))
        return all(_stamp(root, name)[:2] == stamp[:2] for name, stamp in self.stamps.items())


def is_intact(folder: Path) -> bool:
    seal = Seal.read(folder)
    return seal is not None and not seal.changed_files()


def _names_under(folder: str, at: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                yield from _names_under(entry.path, f"{at}{entry.name}/")
            else:
                yield at + entry.name


def _stamp(root: str, name: str) -> Stamp:
    try:
        status = os.lstat(f"{root}/{name}".replace("/", os.sep))
    except OSError:
        return []
    return [status.st_size, status.st_mode | _IGNORED_MODE, status.st_mtime_ns]
