"""A channel in a store. A change is uploaded aside, written down as a journal, then carried out.

Whoever takes the lock next finishes a journal that is still there, so a change is never left half done.
"""

import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypedDict, cast

from condabuild_tools.channels.channel import (
    Change,
    PublishedFile,
    Upload,
    is_subdir,
    refuse_other_bytes,
    subdir_of,
    visible_records,
)
from condabuild_tools.channels.documents import encode_document, read_document
from condabuild_tools.channels.index.catalog import Catalog
from condabuild_tools.channels.index.page import update_page
from condabuild_tools.channels.index.repodata_patches import Patch, PatchJson
from condabuild_tools.channels.index.wheel_index import update_wheel_index
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.metadata import RepodataRecord

JOURNAL_KEY = ".recipes/journal.json"
INCOMING = ".recipes/incoming"
REJECTED = ".recipes/rejected"
ABANDONED_AFTER_SECONDS = 24 * 3600


class _AddedFile(TypedDict):
    key: str
    #: Where it was uploaded; None if the channel already had these bytes.
    staged: str | None
    sha256: str
    record: RepodataRecord


class _Journal(TypedDict):
    """A `Change` whose files are uploaded, as the journal file keeps it."""

    add: list[_AddedFile]
    withdraw: list[str]
    restore: list[str]
    delete: list[str]
    #: Pairs, because their order counts.
    documents: list[tuple[str, str | None]]
    patches: list[PatchJson]


class IndexedChannel:
    can_withdraw = True
    holds_other_files = True

    def __init__(
        self, name: str, channel_url: str, store: Store, patches: Sequence[Patch] | None = None
    ) -> None:
        """Open the channel in a store. Without `patches`, those that it already has stay in force."""
        self.name = name
        self.url = channel_url
        self.store = self.documents = store
        self.patches = patches

    def get_ready(self, report: Report) -> None:
        with self.store.locked(report):
            self._finish_interrupted(report)

    def preview(self, records: Mapping[str, RepodataRecord], report: Report) -> dict[str, RepodataRecord]:
        catalog = Catalog(self.store)
        if self.patches is not None:
            catalog.patches = list(self.patches)
        for key, record in records.items():
            catalog.add(key, record)
        catalog.adopt(report)
        return visible_records(catalog.inventory())

    def inventory(self) -> dict[str, PublishedFile]:
        return Catalog(self.store).inventory()

    def find(self, keys: Sequence[str]) -> dict[str, PublishedFile]:
        # Most often no name is taken, which the store can say without the index being read.
        present = [key for key in keys if self.store.exists(key)]
        return self._find(Catalog(self.store), present) if present else {}

    def download(self, key: str, path: Path) -> None:
        self.store.download(key, path)

    def has_unfinished_change(self) -> bool:
        return self.store.exists(JOURNAL_KEY)

    def apply(self, change: Change, report: Report) -> None:
        staged: dict[str, str] = {}
        try:
            for upload in change.add:
                if self.store.sha256(upload.key) != upload.sha256:
                    staged[upload.key] = f"{INCOMING}/{uuid.uuid4().hex}"
                    self._stage(upload, staged[upload.key], report)
            with self.store.locked(report):
                self._finish_interrupted(report)
                change.check_basis(self.store)
                catalog = Catalog(self.store)
                self._make_way(change.add, staged, catalog, report)
                journal = self._journal(change, staged, catalog)
                # From here the files belong to the journal, which may be stored even if its write fails.
                staged = {}
                self.store.write({JOURNAL_KEY: encode_document(journal).encode()})
                self._carry_out(journal, catalog, report)
                self._sweep()
        finally:
            for key in staged.values():
                with suppress(RecipesError, OSError):
                    self.store.delete(key)

    def _finish_interrupted(self, report: Report) -> None:
        if journal := read_document(self.store, JOURNAL_KEY):
            report(Notice(f"finishing a change to `{self.name}` that was interrupted"))
            self._carry_out(cast(_Journal, journal), Catalog(self.store), report)

    def _stage(self, upload: Upload, key: str, report: Report) -> None:
        self.store.upload(key, upload.path, report)
        if self.store.sha256(key) != upload.sha256:
            raise RecipesError(
                f"{upload.key} was read back from `{self.name}` with other bytes than were verified",
                hint="Nothing was published. Check that the file is not being written to, and run again.",
            )

    def _find(self, catalog: Catalog, keys: Sequence[str]) -> dict[str, PublishedFile]:
        inventory, found = catalog.inventory(), {}
        for key in keys:
            if key in inventory:
                found[key] = inventory[key]
            elif catalog.entry(key):
                if not isinstance(record := catalog.inspect(key), str):
                    found[key] = PublishedFile(record, visible=False)
            elif not is_subdir(subdir_of(key)) and (sha256 := self.store.sha256(key)):
                found[key] = PublishedFile({"sha256": sha256})
        return found

    def _make_way(
        self, uploads: Sequence[Upload], staged: dict[str, str], catalog: Catalog, report: Report
    ) -> None:
        """Check the names again under the lock, and move corrupt files of those names aside."""
        published = self._find(catalog, [upload.key for upload in uploads])
        refuse_other_bytes(self.name, uploads, published)
        for upload in uploads:
            if upload.key not in staged and not self.store.exists(upload.key):
                staged[upload.key] = f"{INCOMING}/{uuid.uuid4().hex}"
                self._stage(upload, staged[upload.key], report)
            elif upload.key in staged and upload.key not in published and catalog.entry(upload.key):
                aside = f"{REJECTED}/{upload.key}"
                report(Notice(f"{upload.key} was there but corrupt; it is now {aside}", warning=True))
                self.store.move(upload.key, aside)

    def _journal(self, change: Change, staged: dict[str, str], catalog: Catalog) -> _Journal:
        patches = catalog.patches if self.patches is None else self.patches
        return {
            "add": [
                {
                    "key": each.key,
                    "staged": staged.get(each.key),
                    "sha256": each.sha256,
                    "record": each.record,
                }
                for each in change.add
            ],
            "withdraw": list(change.withdraw),
            "restore": list(change.restore),
            "delete": list(change.delete),
            "documents": list(change.documents.items()),
            "patches": [patch.as_json() for patch in patches],
        }

    def _carry_out(self, journal: _Journal, catalog: Catalog, report: Report) -> None:
        added = []
        for file in journal["add"]:
            if file["staged"] and self.store.exists(file["staged"]):
                self.store.move(file["staged"], file["key"])
            if file["record"] and self.store.exists(file["key"]):
                catalog.add(file["key"], file["record"])
                added.append(file["key"])
        catalog.patches = [Patch.model_validate(patch) for patch in journal["patches"]]
        catalog.withdrawn |= set(journal["withdraw"]) & catalog.records.keys()
        catalog.withdrawn -= set(journal["restore"])
        for key in journal["delete"]:
            catalog.forget(key)
        catalog.adopt(report)
        # Subdirs cannot change as one, so each comes when the last of its files is due.
        last_first = dict.fromkeys(subdir_of(key) for key in reversed(added))
        catalog.save(order=list(reversed(last_first)))
        for key in journal["delete"]:
            self.store.delete(key)
        self.store.write_texts(dict(journal["documents"]))
        inventory = catalog.inventory()
        for key in (key for key in added if key in inventory and not inventory[key].visible):
            report(Notice(f"{key} is yanked by a patch, so clients do not see it", warning=True))
        update_wheel_index(self.store, report)
        update_page(self.store, self.name, self.url, inventory, report)
        self.store.delete(JOURNAL_KEY)

    def _sweep(self) -> None:
        for name, entry in self.store.files(INCOMING).items():
            if time.time() - entry.modified > ABANDONED_AFTER_SECONDS:
                self.store.delete(f"{INCOMING}/{name}")
