"""A channel in a store. A change is uploaded aside, written down as a journal, then carried out.

Whoever takes the lock next finishes a journal that is still there, so a change is never left half done.
"""

import glob
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TypedDict

from condabuild_tools.channels.channel import (
    Change,
    ChannelState,
    Planned,
    PublishedFile,
    is_subdir,
    refuse_other_bytes,
    subdir_of,
    visible_records,
    withdrawn_error,
)
from condabuild_tools.channels.documents import encode_document
from condabuild_tools.channels.evidence_files import delete_evidence, evidence_for, is_evidence
from condabuild_tools.channels.index import formats
from condabuild_tools.channels.index.catalog import Catalog
from condabuild_tools.channels.index.page import update_page
from condabuild_tools.channels.index.patch_sets import MergedPatches, WorkspacePatches
from condabuild_tools.channels.index.repodata_patches import Patch, PatchJson
from condabuild_tools.channels.index.staging import Staging, abandoned_uploads, is_abandoned
from condabuild_tools.channels.index.typed_documents import read_typed
from condabuild_tools.channels.index.wheel_index import update_wheel_index
from condabuild_tools.channels.quota import explaining_quota, is_full
from condabuild_tools.channels.release_record import RELEASES
from condabuild_tools.channels.stores.store import INCOMING, Store
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report, silent
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.wheel import WHEELS
from condabuild_tools.evidence.attestor import Attestor

JOURNAL_KEY = ".recipes/journal.json"
REJECTED = ".recipes/rejected"
#: Room for the journal, the records and the page.
SPARE_BYTES = 256 << 10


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
        self,
        name: str,
        channel_url: str,
        store: Store,
        patches: WorkspacePatches | None = None,
        attestor: Attestor | None = None,
    ) -> None:
        """Open the channel in a store. Without `patches`, those that it already has stay in force."""
        self.name = name
        self.url = channel_url
        self.store = self.documents = store
        self.patches = patches
        self.attestor = attestor

    def get_ready(self, report: Report) -> None:
        with explaining_quota(self.name), self.store.locked(report):
            self._recover(report)

    def preview(
        self, records: Mapping[str, RepodataRecord], report: Report, *, reindex: bool = False
    ) -> dict[str, PublishedFile]:
        catalog = Catalog(self.store)
        catalog.patches = self._patches(catalog, lift_yanks=reindex).in_force
        for key, record in records.items():
            catalog.add(key, record)
        catalog.adopt(report)
        return catalog.inventory()

    def inventory(self) -> dict[str, PublishedFile]:
        return Catalog(self.store).inventory()

    def find(self, keys: Sequence[str]) -> dict[str, PublishedFile]:
        # Most often no name is taken, which the store can say without the index being read.
        present = [key for key in keys if self.store.exists(key)]
        return self._find(Catalog(self.store), present) if present else {}

    def download(self, key: str, path: Path) -> None:
        self.store.download(key, path)

    def withdrawal_warning(self) -> str:
        return ""

    def has_unfinished_change(self) -> bool:
        return self.store.exists(JOURNAL_KEY)

    def apply(self, plan: Callable[[ChannelState], Planned], report: Report) -> Planned:
        if self.has_unfinished_change() or abandoned_uploads(self.store):
            self.get_ready(report)
        state = ChannelState(self)
        if (change := state.planned(plan)).is_empty:
            return change
        with explaining_quota(self.name), closing(Staging(self.store, report)) as staging:
            for upload in change.add:
                if self.store.sha256(upload.key) != upload.sha256:
                    staging.stage(upload)
            with self.store.locked(report):
                self._recover(report)
                _, change = state.confirmed(change, plan, report)
                if change.is_empty:
                    return change
                catalog = Catalog(self.store)
                staged = self._make_way(change, staging, catalog, report)
                journal = self._journal(change, staged, catalog, report)
                evidence = _evidence_in(journal)
                if staged or evidence:
                    self._check_room(catalog, sum(len(text or "") for text in evidence.values()))
                # From here the files belong to the journal, which may be stored even if its write fails.
                staging.hand_over(set(staged.values()))
                new = [key for key in staged if not self.store.exists(key)]
                self.store.write({JOURNAL_KEY: encode_document(journal).encode()})
                try:
                    self._carry_out(journal, catalog, report)
                except RecipesError as error:
                    # On S3 a move is a copy, which needs room. Left in the journal, it would block a prune.
                    if is_full(error) and self._needs_room(staged.values(), evidence):
                        self._take_back([*new, *staged.values()], report)
                    raise
                self.store.clear_partial_files([*catalog.subdirs(), RELEASES, WHEELS])
        return change

    def _needs_room(self, staged: Iterable[str], evidence: Iterable[str]) -> bool:
        """Say whether some of a change's files have yet to reach their places."""
        return any(map(self.store.exists, staged)) or not all(map(self.store.exists, evidence))

    def _take_back(self, keys: Sequence[str], report: Report) -> None:
        """Replace the journal of a change that no index shows yet with one that deletes its files."""
        catalog = Catalog(self.store)
        journal: _Journal = {
            "add": [],
            "withdraw": [],
            "restore": [],
            "delete": list(keys),
            "documents": [],
            "patches": [patch.as_json() for patch in catalog.patches],
        }
        self.store.write({JOURNAL_KEY: encode_document(journal).encode()})
        self._carry_out(journal, catalog, report)

    def _recover(self, report: Report) -> None:
        """Finish the change of a writer that was killed, and delete the uploads that no change will use."""
        if journal := read_typed(self.store, JOURNAL_KEY, _Journal):
            report(Notice(f"finishing a change to `{self.name}` that was interrupted"))
            catalog = Catalog(self.store)
            self.store.clear_partial_files([*catalog.subdirs(), RELEASES, WHEELS])
            self._carry_out(journal, catalog, report)
        for key in abandoned_uploads(self.store):
            self.store.delete(key)
        self.store.abort_uploads(INCOMING, is_abandoned)

    def _patches(self, catalog: Catalog, *, lift_yanks: bool) -> MergedPatches:
        if self.patches is None:
            return MergedPatches(catalog.patches, [], [], {})
        return self.patches.merged(self.store, catalog.patches, lift_yanks=lift_yanks)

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

    def _make_way(self, change: Change, staging: Staging, catalog: Catalog, report: Report) -> dict[str, str]:
        """Move corrupt files with the uploads' names aside. Return where each missing file is staged."""
        keys = [upload.key for upload in change.add]
        # The index also knows what another tool removed, of which there is no release record.
        if hidden := [key for key in keys if key in catalog.withdrawn and key not in change.restore]:
            raise withdrawn_error(self.name, "packages were removed from the index", hidden)
        published = self._find(catalog, keys)
        refuse_other_bytes(self.name, change.add, published)
        staged = {}
        for upload in change.add:
            if staging.has(upload) or upload.key not in published or not self.store.exists(upload.key):
                staged[upload.key] = staging.stage(upload)
            if upload.key not in published and catalog.entry(upload.key):
                aside = f"{REJECTED}/{uuid.uuid4().hex[:8]}/{upload.key}"
                report(Notice(f"{upload.key} was there but corrupt; it is now {aside}", warning=True))
                self.store.move(upload.key, aside)
        return staged

    def _check_room(self, catalog: Catalog, evidence_bytes: int) -> None:
        """Leave room to rewrite the index, or neither this change nor a prune could be finished."""
        indexes = (catalog.entry(f"{subdir}/{formats.JSON}") for subdir in catalog.subdirs())
        index_bytes = sum(entry.size for entry in indexes if entry)
        # The evidence is written twice: into the journal, and beside its files.
        self.store.check_room(SPARE_BYTES + 2 * (index_bytes + evidence_bytes))

    def _journal(self, change: Change, staged: dict[str, str], catalog: Catalog, report: Report) -> _Journal:
        patches = self._patches(catalog, lift_yanks=change.reindex)
        for patch in patches.lingering:
            text = (
                f"the patches file lacks the yank of {', '.join([*patch.match, *patch.file])}, which stays "
                f"in force; `recipes channel index {self.name}` lifts it"
            )
            report(Notice(text, warning=True))
        if patches.unclaimed and change.reindex:
            selected = ", ".join(each for patch in patches.unclaimed for each in (*patch.match, *patch.file))
            text = (
                f"the patches of {selected} may be another workspace's, and stay; --all-workspaces lifts them"
            )
            report(Notice(text, warning=True))
        evidence = evidence_for(self, change.add, {each.key for each in change.add} - staged.keys())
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
            "documents": [*evidence.items(), *patches.documents.items(), *change.documents.items()],
            "patches": [patch.as_json() for patch in patches.in_force],
        }

    def _carry_out(self, journal: _Journal, catalog: Catalog, report: Report) -> None:
        patches = [Patch.model_validate(patch) for patch in journal["patches"]]
        first_patches = _patches_until_all_has_come(journal, patches, catalog)
        # First, so that no client finds a file without its attestation.
        self.store.write_texts(_evidence_in(journal))
        added = []
        for file in journal["add"]:
            if file["staged"] and self.store.exists(file["staged"]):
                self.store.move(file["staged"], file["key"])
            if file["record"] and self.store.exists(file["key"]):
                catalog.add(file["key"], file["record"])
                added.append(file["key"])
        catalog.withdrawn -= set(journal["restore"])
        # Subdirs cannot change as one, so each comes when the last of its files is due.
        order = list(dict.fromkeys(subdir_of(key) for key in reversed(added)))[::-1]
        if first_patches is not None:
            catalog.patches = first_patches
            catalog.adopt(silent)
            catalog.save(order=order)
            catalog = Catalog(self.store)
        catalog.patches = patches
        catalog.withdrawn |= set(journal["withdraw"]) & catalog.records.keys()
        for key in journal["delete"]:
            catalog.forget(key)
        catalog.adopt(report)
        only_repairs = not (journal["add"] or journal["delete"] or journal["documents"])
        catalog.read_run_exports(report, however_many=only_repairs)
        catalog.save(order=order)
        for key in journal["delete"]:
            self.store.delete(key)
        delete_evidence(self.store, journal["delete"])
        self.store.write_texts({key: text for key, text in journal["documents"] if not is_evidence(key)})
        inventory = catalog.inventory()
        for key in (key for key in added if key in inventory and not inventory[key].visible):
            report(Notice(f"{key} is yanked by a patch, so clients do not see it", warning=True))
        update_wheel_index(self.store, inventory, report)
        update_page(self.store, self.name, self.url, inventory, report)
        self.store.delete(JOURNAL_KEY)


def _evidence_in(journal: _Journal) -> dict[str, str | None]:
    return {key: text for key, text in journal["documents"] if is_evidence(key)}


def _patches_until_all_has_come(
    journal: _Journal, patches: list[Patch], catalog: Catalog
) -> list[Patch] | None:
    """Return the patches for a first round that only adds, or None if the change needs just one round.

    What comes must be in every subdir before anything leaves one, or for a while no set might be whole.
    """
    new_yanks = [patch for patch in patches if patch.yank and patch not in catalog.patches]
    swaps_files = (journal["add"] or journal["restore"]) and (journal["withdraw"] or journal["delete"])
    if not (new_yanks or swaps_files):
        return None
    # A new yank waits only for the files that clients see now.
    records = {file["key"]: file["record"] for file in journal["add"] if file["record"]} | catalog.records
    hidden = sorted(records.keys() - visible_records(catalog.inventory()).keys())
    yanked = [
        glob.escape(key) for key in hidden if any(patch.selects(key, records[key]) for patch in new_yanks)
    ]
    kept = [patch for patch in patches if patch not in new_yanks]
    return [*kept, Patch(file=yanked, yank=True)] if yanked else kept
