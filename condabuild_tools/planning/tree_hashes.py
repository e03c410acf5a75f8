"""Hashes every file of a tree, remembering the result so that a large checkout is read only once."""

import functools
import os
import stat
import time
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import MAX_DEPTH, digest, read_entry, sha256_of, write_entry
from condabuild_tools.workspace.cache import Cache

IGNORED_NAMES = frozenset({".git", ".hg", ".svn", "__pycache__", ".DS_Store", ".recipes"})
HASH_DIGITS = 32
# A file can change twice within one tick of a coarse clock, so a recent one is not remembered.
_SETTLED_NS = 2_000_000_000
_FORMAT = 3

#: By path, the status of each file, and the finished entry of each link and empty folder.
Entries = dict[str, os.stat_result | str]


def hash_tree(
    root: Path, cache: Cache, excluded: frozenset[Path], *, follow_links: bool = False
) -> dict[str, str]:
    """By path: a file's hash with its mode, `-> target` for a link, `` for an empty `folder/`.

    With `follow_links`, a link that leads out of the tree counts as what it points to.
    """
    memory_file = cache.hashes / f"{digest(str(root))[:24]}.json"
    entry = read_entry(memory_file, _FORMAT)
    remembered: dict[str, str] = entry["files"] if entry else {}
    settled: dict[str, str] = {}
    hashes: dict[str, str] = {}
    recently = time.time_ns() - _SETTLED_NS
    entries: Entries = {}
    if is_file := root.is_file():
        entries[root.name] = root.stat()
    else:
        _Tree(root, frozenset(map(str, excluded)), follow_links).walk(str(root), "", entries)
    for name, status in entries.items():
        if isinstance(status, str):
            hashes[name] = status
        elif stat.S_ISREG(status.st_mode):
            stamp = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino} "
            known = remembered.get(name, "")
            if not known.startswith(stamp):
                known = stamp + sha256_of(root if is_file else root / name)[:HASH_DIGITS]
            if status.st_ctime_ns < recently:
                settled[name] = known
            hashes[name] = known[-HASH_DIGITS:] + _mark_of(status.st_mode)
    if settled != remembered:
        write_entry(memory_file, _FORMAT, {"files": settled})
    return hashes


@functools.cache
def _mark_of(mode: int) -> str:
    """Who may write is left out, since it differs between checkouts of one commit."""
    bits = mode & 0o755 | 0o200
    return {0o644: "", 0o755: "+x"}.get(bits, f"+{bits:o}")


def without_mode(entry: str) -> str:
    return entry if entry.startswith("-> ") else entry[:HASH_DIGITS]


def mode_of(entry: str) -> int:
    """Return the mode for a copy of the file that has this entry in a tree's hashes."""
    mark = entry[HASH_DIGITS + 1 :]
    return 0o755 if mark == "x" else int(mark or "644", 8)


def _leads_out(link: Path, root: Path) -> bool:
    return link.exists() and (link.readlink().is_absolute() or not link.resolve().is_relative_to(root))


@dataclass(frozen=True)
class _Tree:
    """Its paths are text, as a Path for each of 100,000 files would take most of the time."""

    root: Path
    excluded: frozenset[str]
    follow_links: bool

    def walk(self, folder: str, at: str, found: Entries) -> None:
        if at.count("/") > MAX_DEPTH:
            raise InputError(f"is nested deeper than the limit of {MAX_DEPTH} folders", file=self.root)
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing if entry.name not in IGNORED_NAMES}
        if at and not entries:
            found[at] = ""
        for name in sorted(entries):
            entry = entries[name]
            if entry.path in self.excluded:
                continue
            if entry.is_symlink() and not (self.follow_links and _leads_out(Path(entry), self.root)):
                found[at + name] = f"-> {Path(entry).readlink()}"
            elif entry.is_dir():
                self.walk(entry.path, f"{at}{name}/", found)
            else:
                found[at + name] = entry.stat()
