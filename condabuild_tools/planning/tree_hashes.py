"""Hashes every file of a tree, remembering the result so that a large checkout is read only once."""

import os
import time
from pathlib import Path

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import MAX_DEPTH, digest, read_entry, sha256_of, write_entry
from condabuild_tools.workspace.cache import Cache

IGNORED_NAMES = frozenset({".git", ".hg", ".svn", "__pycache__", ".DS_Store", ".recipes"})
HASH_DIGITS = 32
# A file can change twice within one tick of a coarse clock, so a recent one is not remembered.
_SETTLED_NS = 2_000_000_000
_FORMAT = 4


def hash_tree(
    root: Path, cache: Cache, excluded: frozenset[Path], *, follow_links: bool = False
) -> dict[str, str]:
    """By path: a file's hash with its mode, `-> target` for a link, `` for an empty `folder/`.

    With `follow_links`, a link that leads out of the tree counts as what it points to.
    """
    memory_file = cache.hashes / f"{digest(str(root))[:24]}.json"
    entry = read_entry(memory_file, _FORMAT)
    tree = _Tree(root, excluded, follow_links, entry["folders"] if entry else {})
    if root.is_file():
        tree.add_files(root.parent, "", {root.name: root.stat()})
    else:
        tree.add_folder(root, "")
    if tree.settled != tree.remembered:
        write_entry(memory_file, _FORMAT, {"folders": tree.settled})
    return tree.hashes


class _Tree:
    """It remembers a folder's files as two texts, so that each costs little more than its stat."""

    def __init__(
        self, root: Path, excluded: frozenset[Path], follow_links: bool, remembered: dict[str, list[str]]
    ) -> None:
        self._root = root
        self._excluded = excluded
        self._follow_links = follow_links
        self._recently = time.time_ns() - _SETTLED_NS
        #: By folder, its files' stamps and their entries in `hashes`, each joined by slashes.
        self.remembered = remembered
        self.settled: dict[str, list[str]] = {}
        self.hashes: dict[str, str] = {}

    def add_folder(self, folder: Path, at: str) -> None:
        if at.count("/") > MAX_DEPTH:
            raise InputError(f"is nested deeper than the limit of {MAX_DEPTH} folders", file=self._root)
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing if entry.name not in IGNORED_NAMES}
        if at and not entries:
            self.hashes[at] = ""
        files, folders = {}, []
        for name in sorted(entries.keys() - {path.name for path in self._excluded if path.parent == folder}):
            entry = entries[name]
            if entry.is_symlink() and not (self._follow_links and _leads_out(folder / name, self._root)):
                self.hashes[at + name] = f"-> {(folder / name).readlink()}"
            elif entry.is_file():
                files[name] = entry.stat()
            elif entry.is_dir():
                folders.append(name)
        if files:
            self.add_files(folder, at, files)
        for name in folders:
            self.add_folder(folder / name, f"{at}{name}/")

    def add_files(self, folder: Path, at: str, files: dict[str, os.stat_result]) -> None:
        stamps = [
            f"{name} {s.st_size} {s.st_mtime_ns} {s.st_ctime_ns} {s.st_ino}" for name, s in files.items()
        ]
        old_stamps, old_entries = self.remembered.get(at, ["", ""])
        if "/".join(stamps) == old_stamps:
            entries = old_entries.split("/")
            self.settled[at] = self.remembered[at]
        else:
            known = dict(zip(old_stamps.split("/"), old_entries.split("/"), strict=True))
            entries, settled = [], {}
            for stamp, (name, status) in zip(stamps, files.items(), strict=True):
                entry = known.get(stamp) or sha256_of(folder / name)[:HASH_DIGITS] + _mark_of(status.st_mode)
                entries.append(entry)
                if status.st_ctime_ns < self._recently:
                    settled[stamp] = entry
            self.settled[at] = ["/".join(settled), "/".join(settled.values())]
        self.hashes.update(zip([at + name for name in files], entries, strict=True))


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
