"""What every kind of target can do, and the values that go in and out of it.

A file is known by its key, `SUBDIR/FILENAME`. Keys in other folders are files that no conda index lists.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Report

#: A package's entry in repodata.json.
Record = dict[str, Any]

_SUBDIR = re.compile(r"noarch|(linux|osx|win|freebsd|zos|emscripten|wasi|ios\w*|android)-[a-z0-9_]+")


def is_subdir(name: str) -> bool:
    return bool(_SUBDIR.fullmatch(name))


def subdir_of(key: str) -> str:
    return key.partition("/")[0]


def filename_of(key: str) -> str:
    return key.rpartition("/")[2]


def package_name_of(key: str) -> str:
    return filename_of(key).rsplit("-", 2)[0]


@dataclass(frozen=True)
class Upload:
    """A verified local file. `record` is empty if it is not a conda package."""

    key: str
    path: Path
    sha256: str
    size: int
    record: Record = field(default_factory=dict)
    about: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Held:
    """A file that a channel holds. It is not `visible` if it was withdrawn, yanked or has another label."""

    record: Record
    visible: bool = True

    def has_bytes_of(self, upload: Upload) -> bool:
        # Both hashes count, since one server only repeats the sha256 that the uploader stated.
        ours = {"sha256": upload.sha256, "md5": upload.record.get("md5")}
        shared = [kind for kind, value in ours.items() if value and self.record.get(kind)]
        return bool(shared) and all(self.record[kind] == ours[kind] for kind in shared)


class OutdatedError(RecipesError):
    """The change must be worked out again."""


@dataclass(frozen=True)
class Change:
    """Applying a change twice is the same as applying it once. An empty one repairs the index."""

    #: In the order in which they must become visible.
    add: Sequence[Upload] = ()
    #: The files are a set: if one cannot be added, none should stay.
    whole: bool = False
    #: Keys to take out of the index while keeping the files, and to put back.
    withdraw: Sequence[str] = ()
    restore: Sequence[str] = ()
    delete: Sequence[str] = ()
    #: Texts to write beside the release records; None deletes one.
    documents: Mapping[str, str | None] = field(default_factory=dict)
    #: Documents as they were read when the change was worked out. If one differs now, it is refused.
    based_on: Mapping[str, bytes | None] = field(default_factory=dict)

    def check_basis(self, documents: Store) -> None:
        for key, content in self.based_on.items():
            if documents.read(key) != content:
                raise OutdatedError(f"another run changed {key} meanwhile", hint="Run this command again.")


class Channel(Protocol):
    #: The target's name in channels.yaml.
    name: str
    #: What users give to `conda install -c`.
    address: str
    #: Where release records are kept.
    documents: Store
    can_withdraw: bool
    holds_other_files: bool

    def get_ready(self, report: Report) -> None:
        """Fail now, not after hours of building, if it is out of reach; finish an interrupted change."""

    def inventory(self) -> dict[str, Held]:
        """Every conda package, as clients see it."""

    def preview(self, records: Mapping[str, Record], report: Report) -> dict[str, Record]:
        """What clients would see once these were added."""

    def find(self, keys: Sequence[str]) -> dict[str, Held]:
        """Those of the keys that are taken."""

    def apply(self, change: Change, report: Report) -> None:
        """Return only when the change has been read back."""

    def download(self, key: str, path: Path) -> None:
        """Raises FileNotFoundError if the channel does not have the file."""


def visible_records(inventory: Mapping[str, Held]) -> dict[str, Record]:
    return {key: held.record for key, held in inventory.items() if held.visible}


def refuse_other_bytes(channel: str, uploads: Sequence[Upload], held: Mapping[str, Held]) -> None:
    if taken := [each.key for each in uploads if each.key in held and not held[each.key].has_bytes_of(each)]:
        raise RecipesError(
            f"`{channel}` already has different bytes under {', '.join(taken)}",
            hint="Users may have that file, so it is never replaced. Raise the build number and rebuild.",
        )
