"""What every kind of target can do, and the values that go in and out of it.

A file is known by its key, `SUBDIR/FILENAME`. Keys in other folders are files that no conda index lists.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.archive import split_filename
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Report
from condabuild_tools.core.metadata import AboutJson, Repodata, RepodataRecord

_SUBDIR = re.compile(r"noarch|(linux|osx|win|freebsd|zos|emscripten|wasi|ios\w*|android)-[a-z0-9_]+")


def is_subdir(name: str) -> bool:
    return bool(_SUBDIR.fullmatch(name))


def subdir_of(key: str) -> str:
    return key.partition("/")[0]


def filename_of(key: str) -> str:
    return key.rpartition("/")[2]


def package_name_of(key: str) -> str:
    return split_filename(filename_of(key)).name


@dataclass(frozen=True)
class Upload:
    """A verified local file. `record` is empty if it is not a conda package."""

    key: str
    path: Path
    sha256: str
    size: int
    record: RepodataRecord = field(default_factory=RepodataRecord)
    about: AboutJson = field(default_factory=AboutJson)


@dataclass(frozen=True)
class PublishedFile:
    """A published file. It is not `visible` if it was withdrawn, yanked or has another label."""

    record: RepodataRecord
    visible: bool = True

    def has_bytes_of(self, upload: Upload) -> bool:
        # Both hashes count, since one server only repeats the sha256 that the uploader stated.
        pairs = [
            (upload.sha256, self.record.get("sha256")),
            (upload.record.get("md5"), self.record.get("md5")),
        ]
        agreements = [ours == theirs for ours, theirs in pairs if ours and theirs]
        return bool(agreements) and all(agreements)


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
    url: str
    #: Where release records are kept.
    documents: Store
    can_withdraw: bool
    holds_other_files: bool

    def get_ready(self, report: Report) -> None:
        """Check that it can be reached, before hours of building, and finish an interrupted change."""

    def inventory(self) -> dict[str, PublishedFile]:
        """Return every conda package by key, with its record as clients see it."""

    def preview(self, records: Mapping[str, RepodataRecord], report: Report) -> dict[str, RepodataRecord]:
        """Return the records that clients would see once these were added."""

    def find(self, keys: Sequence[str]) -> dict[str, PublishedFile]:
        """Return the published files among these keys, visible or not."""

    def apply(self, change: Change, report: Report) -> None:
        """Make the change, and return only when it has been read back."""

    def download(self, key: str, path: Path) -> None:
        """Write a file to `path`. Raises FileNotFoundError if the channel does not have it."""


def records_in(repodata: Repodata) -> dict[str, RepodataRecord]:
    """Return the records of both package formats, by filename."""
    return {**repodata.get("packages", {}), **repodata.get("packages.conda", {})}


def visible_records(inventory: Mapping[str, PublishedFile]) -> dict[str, RepodataRecord]:
    return {key: published.record for key, published in inventory.items() if published.visible}


def refuse_other_bytes(
    channel: str, uploads: Sequence[Upload], published: Mapping[str, PublishedFile]
) -> None:
    """Fail if an upload's name is already published with different content."""
    if taken := [
        each.key for each in uploads if each.key in published and not published[each.key].has_bytes_of(each)
    ]:
        raise RecipesError(
            f"`{channel}` already has different bytes under {', '.join(taken)}",
            hint="Users may have that file, so it is never replaced. Raise the build number and rebuild.",
        )
