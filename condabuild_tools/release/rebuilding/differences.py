"""Says how two package files differ, down to the lines of their text files."""

import difflib
import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.audit.diff import Difference, differences
from condabuild_tools.core import archive

_MAX_TEXT_BYTES = 1 << 20
_MAX_TEXTS = 200
_MAX_LINES = 20

#: What an archive says of one entry: its `content`, `mode` and so on.
_Facts = dict[str, str]


@dataclass(frozen=True)
class FileDifference:
    path: str
    #: `only in the original`, `only in the rebuild`, or what differs: `content`, `mode 644 -> 755`.
    how: str
    #: For text, the first lines that went (`-`) and came (`+`).
    lines: tuple[str, ...] = ()


def file_differences(original: Path, rebuilt: Path) -> list[FileDifference]:
    """List the entries that differ: the payload's first, since the metadata's often follow from those."""
    found = []
    for component in ("pkg", "info"):
        old, new = _facts(original, component), _facts(rebuilt, component)
        changes = differences(old, new)
        in_both = [each.name for each in changes if each.old and each.new][:_MAX_TEXTS]
        old_texts, new_texts = (_texts(file, component, in_both) for file in (original, rebuilt))
        for change in changes:
            lines = _changed_lines(old_texts.get(change.name), new_texts.get(change.name))
            found.append(FileDifference(change.name, _how(change), lines))
        if not changes and list(old) != list(new):
            found.append(FileDifference(f"the {component} archive", "the order of its files"))
    return found or [FileDifference("the archive", "its compression or headers; every file is the same")]


def _facts(package: Path, component: str) -> dict[str, _Facts]:
    entries = {}
    with archive.reading(package):
        for member, content in archive.members(package, component):
            checksum = hashlib.sha256()
            while content and (chunk := content.read(1 << 20)):
                checksum.update(chunk)
            entries[member.name] = {
                "content": checksum.hexdigest(),
                "size": str(member.size),
                "link": member.linkname,
                "mode": f"{member.mode:o}",
                "time": f"{member.mtime:.0f}",
                "owner": f"{member.uname or member.uid}:{member.gname or member.gid}",
            }
    return entries


def _how(change: Difference[_Facts]) -> str:
    if change.old is None or change.new is None:
        return "only in the original" if change.old else "only in the rebuild"
    facts = differences(change.old, change.new)
    return ", ".join(
        each.name if each.name == "content" else f"{each.name} {each.old} -> {each.new}" for each in facts
    )


def _texts(package: Path, component: str, names: Collection[str]) -> dict[str, list[str]]:
    """Read the lines of those of the named files that are small text."""
    texts = {}
    with archive.reading(package):
        for member, content in archive.members(package, component):
            if content and member.name in names and member.size <= _MAX_TEXT_BYTES:
                lines = content.read().decode(errors="surrogateescape").expandtabs().splitlines()
                if all(line.isprintable() for line in lines):
                    texts[member.name] = lines
    return texts


def _changed_lines(old: list[str] | None, new: list[str] | None) -> tuple[str, ...]:
    if old is None or new is None:
        return ()
    _, _, *lines = [*difflib.unified_diff(old, new, n=0, lineterm="")] or ["", ""]
    return tuple(line for line in lines if not line.startswith("@@"))[:_MAX_LINES]
