"""What every kind of target can do, and the values that go in and out of it.

A file is known by its key, `SUBDIR/FILENAME`. Keys in other folders are files that no conda index lists.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol, TypeVar

from condabuild_tools.channels.release_record import Release, live, read_releases
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.channels.yanks_file import Yanks, read_yanks_file
from condabuild_tools.core.archive import split_filename
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import Notice, Report, silent
from condabuild_tools.core.metadata import AboutJson, Repodata, RepodataRecord
from condabuild_tools.evidence.attestor import Attestor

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
    #: Whether it carries a record of its build.
    has_provenance: bool = False


@dataclass(frozen=True)
class PublishedFile:
    """A published file. It is not `visible` if it was withdrawn, yanked or has another label."""

    record: RepodataRecord
    visible: bool = True
    #: Set, though perhaps empty, if a patch yanks it.
    yank_reason: str | None = None

    def has_bytes_of(self, upload: Upload) -> bool:
        # Both hashes count, since one server only repeats the sha256 that the uploader stated.
        pairs = [
            (upload.sha256, self.record.get("sha256")),
            (upload.record.get("md5"), self.record.get("md5")),
        ]
        agreements = [ours == theirs for ours, theirs in pairs if ours and theirs]
        return bool(agreements) and all(agreements)


@dataclass(frozen=True, kw_only=True)
class Change:
    """What a plan makes of a `ChannelState`. Applying a change twice is the same as applying it once."""

    #: In the order in which they must become visible. The channel adds each one's SBOM and attestation.
    add: Sequence[Upload] = ()
    #: The files are a set: if one cannot be added, none should stay.
    whole: bool = False
    #: Keys to take out of the index while keeping the files, and to put back.
    withdraw: Sequence[str] = ()
    restore: Sequence[str] = ()
    delete: Sequence[str] = ()
    #: Texts to write beside the release records; None deletes one.
    documents: Mapping[str, str | None] = field(default_factory=dict)
    #: Repair the index even if nothing else changes, and lift the yanks that the patches file has dropped.
    reindex: bool = False

    @property
    def is_empty(self) -> bool:
        return not (
            self.add or self.withdraw or self.restore or self.delete or self.documents or self.reindex
        )


#: A `Change`, or a subclass that also explains it.
Planned = TypeVar("Planned", bound=Change)
_Answer = TypeVar("_Answer")


class Channel(Protocol):
    #: The target's name in channels.yaml.
    name: str
    #: What users give to `conda install -c`.
    url: str
    #: Where release records, SBOMs and attestations are kept.
    documents: Store
    #: None if the target does not sign.
    attestor: Attestor | None
    can_withdraw: bool
    holds_other_files: bool

    def get_ready(self, report: Report) -> None:
        """Check that it can be reached, before hours of building, and finish an interrupted change."""

    def inventory(self) -> dict[str, PublishedFile]:
        """Return every conda package by key, with its record as clients see it."""

    def preview(self, records: Mapping[str, RepodataRecord], report: Report) -> dict[str, PublishedFile]:
        """Return the inventory as it would be after a change that adds these records."""

    def find(self, keys: Sequence[str]) -> dict[str, PublishedFile]:
        """Return the published files among these keys, visible or not."""

    def apply(self, plan: Callable[["ChannelState"], Planned], report: Report) -> Planned:
        """Plan a change, make it, and return it once it has been read back.

        If what the plan read is no longer so when the lock is ours, the plan runs again under the lock.
        """

    def withdrawal_warning(self) -> str:
        """Say what users lose when a file is hidden, if anything."""

    def download(self, key: str, path: Path) -> None:
        """Write a file to `path`. Raises FileNotFoundError if the channel does not have it."""


class ChannelState:
    """A channel as one plan sees it. It remembers what was read, and so can tell if that has changed."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._reads: list[tuple[Callable[[], object], object]] = []
        self._found: dict[frozenset[str], dict[str, PublishedFile]] = {}

    @cached_property
    def releases(self) -> list[Release]:
        """Those of every workspace, oldest first."""
        return self._read(lambda: read_releases(self._channel.documents))

    @cached_property
    def inventory(self) -> dict[str, PublishedFile]:
        """Every conda package, with the patches that any change will put in force."""
        return self._read(lambda: self._channel.preview({}, silent))

    @cached_property
    def yanks_file(self) -> Yanks:
        return self._read(lambda: read_yanks_file(self._channel.documents))

    def preview(self, records: Mapping[str, RepodataRecord]) -> dict[str, RepodataRecord]:
        """Return the records that clients would see once these were added."""
        return visible_records(self._read(lambda: self._channel.preview(records, silent)))

    def find(self, keys: Collection[str]) -> dict[str, PublishedFile]:
        """Return the published files among these keys, visible or not."""
        if (wanted := frozenset(keys)) not in self._found:
            self._found[wanted] = self._read(lambda: self._channel.find(sorted(wanted)))
        return self._found[wanted]

    def planned(self, plan: Callable[["ChannelState"], Planned]) -> Planned:
        """Run a plan, and refuse a change that no plan may make."""
        change = plan(self)
        self.check_additions(change.add, change.restore)
        return change

    def confirmed(
        self, change: Planned, plan: Callable[["ChannelState"], Planned], report: Report
    ) -> tuple["ChannelState", Planned]:
        """With the lock held: return this state and its change, or new ones if the channel has moved on."""
        if all(read() == answer for read, answer in self._reads):
            return self, change
        report(Notice(f"`{self._channel.name}` has changed meanwhile; planning again"))
        state = ChannelState(self._channel)
        return state, state.planned(plan)

    def check_additions(self, uploads: Sequence[Upload], restore: Collection[str] = ()) -> None:
        """Fail if the uploads have no place here, would replace published bytes, or would undo a rollback."""
        if not uploads:
            return
        name = self._channel.name
        if not self._channel.holds_other_files and (others := [u.key for u in uploads if not u.record]):
            raise InputError(f"`{name}` holds only conda packages, so it cannot take {others[0]}")
        published = self.find([upload.key for upload in uploads])
        coming = {upload.key for upload in uploads}.difference(restore, visible_records(published))
        if coming:
            if yanked := sorted(coming & self.yanks_file.keys()):
                raise RecipesError(
                    f"{yanked[0]} is yanked from `{name}`: {self.yanks_file[yanked[0]]}",
                    hint="Give a fixed one a higher build number, or use `recipes channel yank --undo`.",
                )
            coming = coming.difference(*(release.keys for release in live(self.releases)))
            for release in self.releases:
                if release.state == "withdrawn" and (keys := sorted(coming & release.keys)):
                    raise withdrawn_error(name, f"release {release.id} was rolled back", keys)
        refuse_other_bytes(name, uploads, published)

    def _read(self, read: Callable[[], _Answer]) -> _Answer:
        answer = read()
        self._reads.append((read, answer))
        return answer


def make_change(
    channel: Channel, plan: Callable[[ChannelState], Planned], *, dry_run: bool, report: Report
) -> Planned:
    """Apply a plan, or in a dry run only work it out."""
    return ChannelState(channel).planned(plan) if dry_run else channel.apply(plan, report)


def withdrawn_error(channel: str, cause: str, keys: Sequence[str]) -> RecipesError:
    more = f" and {len(keys) - 1} more" if len(keys) > 1 else ""
    return RecipesError(
        f"{cause}, and this would bring {keys[0]}{more} back into `{channel}`",
        hint="Give fixed packages a higher build number. To bring these back, run "
        f"`recipes channel rollback {channel} --to ID`, or `recipes publish FILE --to {channel} --restore`.",
    )


def records_in(repodata: Repodata) -> dict[str, RepodataRecord]:
    """Return the records of both package formats, by filename."""
    records = {**repodata.get("packages", {}), **repodata.get("packages.conda", {})}
    for extension in ("tar.bz2", "conda"):
        listed = repodata.get("v3", {}).get(extension, {})
        records |= {f"{stem}.{extension}": record for stem, record in listed.items()}
    return records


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
