"""All that a store's channel holds, read into memory, changed there and written back."""

import functools
import re
import time
from collections.abc import Collection, Iterator
from typing import TypedDict

from condabuild_tools.channels.channel import PublishedFile, filename_of, is_subdir, subdir_of
from condabuild_tools.channels.documents import encode_document
from condabuild_tools.channels.index import formats
from condabuild_tools.channels.index.file_facts import FileFacts
from condabuild_tools.channels.index.repodata_patches import Patch, PatchJson, patched, yank_reason
from condabuild_tools.channels.index.stored_subdir import StoredSubdir
from condabuild_tools.channels.index.typed_documents import read_typed
from condabuild_tools.channels.index.v3 import needs_v3
from condabuild_tools.channels.package_file import verify_package
from condabuild_tools.channels.stores.store import Entry, Store
from condabuild_tools.core import platforms
from condabuild_tools.core.archive import PACKAGE_SUFFIXES
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Progress, Report
from condabuild_tools.core.metadata import RepodataRecord

STATE_KEY = ".recipes/state.json"
# A client may work from a shard index that it cached some time ago.
SHARD_GRACE_SECONDS = 7 * 24 * 3600
# An ordinary change reads older packages for their run exports only if they are no more than this.
FEW_FILES = 100
FEW_BYTES = 100 << 20
CLOCK_SKEW_SECONDS = 600

_OPTIONAL_FORMS = (formats.SHARD_INDEX, formats.RUN_EXPORTS, formats.RUN_EXPORTS_ZST)
# Forms that only other tools write, which would go stale and mislead clients; and a killed writer's files.
_LITTER = re.compile(
    r"(current_repodata|repodata_from_packages|channeldata)\.json(\.zst|\.bz2)?"
    r"|repodata\.json\.bz2|repodata\.jlap|repodata_shards_from_packages\.msgpack\.zst"
    r"|\.[0-9a-f]{32}\.partial"
)
_HASHES = re.compile(r"([0-9a-f]{64})? ([0-9a-f]{32})?")


class _Rejection(TypedDict):
    """A file that failed verification, remembered so that it is not read again."""

    #: Its size and time of change.
    file: list[float]
    cause: str


class _State(TypedDict, total=False):
    """The state file."""

    patches: list[PatchJson]
    #: The records of hidden and patched files, as they are in the files.
    originals: dict[str, RepodataRecord]
    withdrawn: list[str]
    rejected: dict[str, _Rejection]
    #: Since when each shard has been out of the index.
    unused_shards: dict[str, float]
    #: Hidden files that another tool chose to list under `v3`.
    chosen_for_v3: list[str]


class Catalog:
    """repodata.json is the truth. The state file adds what it cannot say: what was hidden or patched."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._state = read_typed(store, STATE_KEY, _State) or {}
        self.patches = [Patch.model_validate(each) for each in self._state.get("patches", [])]
        #: As in the package files, before patches.
        self.records: dict[str, RepodataRecord] = dict(self._state.get("originals", {}))
        self.withdrawn: set[str] = set(self._state.get("withdrawn", []))
        self._rejected = dict(self._state.get("rejected", {}))
        self._new: set[str] = set()
        self._chosen_for_v3 = set(self._state.get("chosen_for_v3", []))
        expected = platforms.SUBDIRS if store.needs_every_index else ["noarch"]
        names = sorted({*expected, *filter(is_subdir, store.folders(""))})
        self._subdirs = {
            name: StoredSubdir.read(store, name, files) for name, files in store.files_of_each(names).items()
        }
        for name, subdir in self._subdirs.items():
            self._take_records(name, subdir)

    def inventory(self) -> dict[str, PublishedFile]:
        published = {}
        for key, original in self.records.items():
            record = patched(key, original, self.patches)
            if record is None:
                published[key] = PublishedFile(original, False, yank_reason(key, original, self.patches))
            else:
                published[key] = PublishedFile(record, key not in self.withdrawn)
        return published

    def entry(self, key: str) -> Entry | None:
        subdir = self._subdirs.get(subdir_of(key))
        return subdir.files.get(filename_of(key)) if subdir else None

    def package_files(self) -> Iterator[tuple[str, Entry]]:
        for name, subdir in self._subdirs.items():
            for filename, entry in subdir.files.items():
                if filename.endswith(PACKAGE_SUFFIXES) and not filename.startswith("."):
                    yield f"{name}/{filename}", entry

    def add(self, key: str, record: RepodataRecord) -> None:
        subdir = self._subdirs.setdefault(subdir_of(key), StoredSubdir({"subdir": subdir_of(key)}))
        subdir.files[filename_of(key)] = Entry(record["size"], time.time())
        self._facts.learn_run_exports(record, record)
        if key not in self.records:
            self._enter(key, record)
        self.withdrawn.discard(key)
        self._rejected.pop(key, None)

    def forget(self, key: str) -> None:
        self.records.pop(key, None)
        self.withdrawn.discard(key)
        if subdir := self._subdirs.get(subdir_of(key)):
            subdir.files.pop(filename_of(key), None)

    def adopt(self, report: Report) -> None:
        """Make the records follow the files: take in what others put there, drop what they took away."""
        for name in (name for name, subdir in self._subdirs.items() if subdir.is_unreadable):
            key = f"{name}/{formats.JSON}"
            report(Notice(f"{key} cannot be read; it is rebuilt from the packages", warning=True))
        for key in [key for key in self.records if not self.entry(key)]:
            if "base_url" not in self._subdirs.get(subdir_of(key), StoredSubdir({})).info:
                report(Notice(f"{key} is in the index, but the file is gone; dropping it", warning=True))
                self.forget(key)
        rejected: dict[str, _Rejection] = {}
        for key, entry in sorted(self.package_files()):
            record = self.records.get(key)
            is_settled = _describes(record, entry) if record else key in self.withdrawn
            if is_settled:
                continue
            earlier, stamp = self._rejected.get(key), [entry.size, entry.modified]
            found = earlier["cause"] if earlier and earlier["file"] == stamp else self.inspect(key)
            if isinstance(found, str):
                report(Notice(f"{key} {found}; it is left out of the index", warning=True))
                self.records.pop(key, None)
                rejected[key] = {"file": stamp, "cause": found}
            else:
                self._facts.learn_run_exports(found, found)
                self._enter(key, found)
        self._rejected = rejected
        for key in sorted(self._new & self.records.keys()):
            if (self.records[key].get("timestamp") or 0) > (time.time() + CLOCK_SKEW_SECONDS) * 1000:
                report(Notice(f"{key} is dated in the future; check its builder's clock", warning=True))

    def inspect(self, key: str) -> RepodataRecord | str:
        """Verify a stored file, and return its record or else what is wrong with it."""
        try:
            with self._store.as_file(key) as copy:
                try:
                    package = verify_package(copy)
                except RecipesError as error:
                    return error.message
        except FileNotFoundError:
            # A reader holds no lock, so a prune may have taken it since the listing.
            return "is gone"
        return package.record if package.key == key else f"belongs in {subdir_of(package.key)}"

    def read_run_exports(self, report: Report, *, however_many: bool) -> None:
        """Read the run exports of the packages that were indexed without them."""
        unread = {
            key: entry.size
            for key, entry in self.package_files()
            if key in self.records and not self._facts.was_read(self.records[key])
        }
        if not however_many and (len(unread) > FEW_FILES or sum(unread.values()) > FEW_BYTES):
            lack = f"the index lacks the run exports of {len(unread)} older packages"
            report(Notice(f"{lack}; `recipes channel index TARGET` reads them"))
            return
        for done, key in enumerate(unread, 1):
            found = self.inspect(key)
            self._facts.learn_run_exports(self.records[key], {} if isinstance(found, str) else found)
            report(Progress("reading run exports", done, len(unread)))

    def save(self, order: Collection[str] = ()) -> None:
        """Write what differs, subdir by subdir: new ones that are empty, then those named in `order`."""
        # Not earlier, so that two previews of one state are equal.
        self.records = {
            key: self._facts.with_timestamp(record, is_new=key in self._new)
            for key, record in self.records.items()
        }
        inventory = self.inventory()
        now = time.time()
        unused_since = self._state.get("unused_shards", {})
        unused: dict[str, float] = {}
        new_shards: dict[str, bytes] = {}
        indexes: dict[str, bytes] = {}
        stale: list[str] = []
        in_use = set(map(subdir_of, (*inventory, *self.withdrawn, *unused_since)))
        absent = [name for name, subdir in self._subdirs.items() if not subdir.files]
        for subdir in dict.fromkeys([*absent, *order, *self._subdirs]):
            if subdir not in in_use and self._subdirs[subdir].has_only_an_empty_index:
                continue
            forms, shards = self._encode(subdir, inventory)
            folder = f"{subdir}/{formats.SHARDS_FOLDER}"
            stored = self._store.files(folder)
            for name, shard in shards.items():
                if name not in stored or stored[name].size != len(shard):
                    new_shards[f"{folder}/{name}"] = shard
            for key in (f"{folder}/{name}" for name in stored.keys() - shards.keys()):
                unused[key] = unused_since.get(key, now)
            indexes |= {key: content for key, content in forms.items() if self._stored(key) != content}
            optional = (f"{subdir}/{name}" for name in _OPTIONAL_FORMS)
            stale += [key for key in optional if key not in forms and self.entry(key)]

        expired = [key for key, since in unused.items() if now - since > SHARD_GRACE_SECONDS]
        self._store.write(new_shards)
        self._facts.save(self.records.values())
        self._save_state(inventory, {key: unused[key] for key in unused.keys() - expired})
        self._store.write(indexes)
        for key in (*stale, *self._litter(), *expired):
            self._store.delete(key)

    def subdirs(self) -> list[str]:
        return sorted(self._subdirs)

    @functools.cached_property
    def _facts(self) -> FileFacts:
        return FileFacts(self._store)

    def _enter(self, key: str, record: RepodataRecord) -> None:
        self.records[key] = record.copy()
        self.records[key].pop("run_exports", None)
        self._new.add(key)

    def _encode(
        self, name: str, inventory: dict[str, PublishedFile]
    ) -> tuple[dict[str, bytes], dict[str, bytes]]:
        """Return a subdir's index files by key, with repodata.json last, and its shards by name."""
        index = self._index_of(name, inventory)
        forms = index.run_exports_files()
        shards: dict[str, bytes] = {}
        # conda 26.7 takes a shard's `v3` records for old ones, and then fails to download them.
        if not index.has_v3 or self._store.needs_every_index:
            forms[formats.SHARD_INDEX], shards = index.shards()
        forms |= index.repodata_files()
        return {f"{name}/{filename}": content for filename, content in forms.items()}, shards

    def _index_of(self, name: str, inventory: dict[str, PublishedFile]) -> formats.SubdirIndex:
        prefix, subdir = f"{name}/", self._subdirs[name]
        here = {key.removeprefix(prefix): each for key, each in inventory.items() if key.startswith(prefix)}
        records = {filename: each.record for filename, each in here.items() if each.visible}
        removed = here.keys() - records.keys()
        removed |= {filename_of(key) for key in self.withdrawn if key.startswith(prefix)}
        run_exports = {
            filename: exports
            for filename, each in here.items()
            if (exports := self._facts.run_exports(each.record)) is not None
        }
        in_v3 = {
            filename
            for filename, record in records.items()
            if needs_v3(record) or prefix + filename in self._chosen_for_v3
        }
        return formats.SubdirIndex(subdir.info, records, removed, run_exports, in_v3, subdir.other_v3)

    def _litter(self) -> list[str]:
        folders = {
            "": self._store.files(""),
            **{f"{name}/": each.files for name, each in self._subdirs.items()},
        }
        return [
            folder + name for folder, names in folders.items() for name in names if _LITTER.fullmatch(name)
        ]

    def _stored(self, key: str) -> bytes | None:
        if filename_of(key) == formats.JSON and (repodata := self._subdirs[subdir_of(key)].repodata):
            return repodata
        return self._store.read(key) if self.entry(key) else None

    def _take_records(self, name: str, subdir: StoredSubdir) -> None:
        records = {f"{name}/{filename}": record for filename, record in subdir.records.items()}
        removed = {f"{name}/{filename}" for filename in subdir.removed}
        # What another tool's patches removed stays removed.
        self.withdrawn |= removed - self.records.keys() - records.keys()
        self._chosen_for_v3 |= {f"{name}/{filename}" for filename in subdir.chosen_for_v3}
        for key, record in records.items():
            if self.records.setdefault(key, record).get("sha256") != record.get("sha256"):
                self.records[key] = record

    def _save_state(self, inventory: dict[str, PublishedFile], unused_shards: dict[str, float]) -> None:
        # An original is kept for as long as its file, so the state can safely be written before the indexes.
        earlier = self._state.get("originals", {})
        originals = {
            key: record
            for key, record in self.records.items()
            if key in earlier or not inventory[key].visible or inventory[key].record is not record
        }
        state: _State = {
            "patches": [patch.as_json() for patch in self.patches],
            "originals": originals,
            "withdrawn": sorted(self.withdrawn),
            "rejected": self._rejected,
            "unused_shards": unused_shards,
            "chosen_for_v3": sorted(self._chosen_for_v3 & originals.keys()),
        }
        if state != self._state:
            self._store.write({STATE_KEY: encode_document(state).encode()})
            self._state = state


def _describes(record: RepodataRecord, entry: Entry) -> bool:
    hashes = f"{record.get('sha256') or ''} {record.get('md5') or ''}"
    return record.get("size") == entry.size and "build" in record and bool(_HASHES.fullmatch(hashes))
