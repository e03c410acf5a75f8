"""What all servers share: files arrive one at a time, and the server's own index is the read-back."""

import hashlib
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar
from urllib.parse import quote

from condabuild_tools.channels.channel import (
    Change,
    ChannelState,
    Planned,
    PublishedFile,
    Upload,
    records_in,
    refuse_other_bytes,
    subdir_of,
)
from condabuild_tools.channels.evidence_files import delete_evidence, evidence_for
from condabuild_tools.channels.quota import explaining_quota
from condabuild_tools.channels.release_record import RELEASES
from condabuild_tools.channels.stores.store import CHUNK_BYTES, Store
from condabuild_tools.core import platforms
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import replacing
from condabuild_tools.core.metadata import Repodata, RepodataRecord
from condabuild_tools.evidence.attestor import Attestor
from condabuild_tools.workspace.channels_file import HostedTarget

if TYPE_CHECKING:
    from requests import Response

#: A server may unpack a large package before it answers.
READ_TIMEOUT = 300
# Servers have no common way to list their subdirs, so an inventory asks for each of these.
SUBDIRS = ("noarch", *platforms.KNOWN, "linux-armv7l", "linux-32", "win-32", "emscripten-wasm32")

TargetKeys = TypeVar("TargetKeys", bound=HostedTarget)


class ServerChannel(ABC, Generic[TargetKeys]):
    """The base of each type of server. A subclass sets `settings`, and writes `send` and `remove`."""

    #: The model of the target's keys in channels.yaml.
    settings: type[TargetKeys]
    can_withdraw = False
    holds_other_files = False

    def __init__(
        self, name: str, target: TargetKeys, root: Path, documents: Store, attestor: Attestor | None = None
    ) -> None:
        from condabuild_tools.core.http import Http

        self.name = name
        self.target = target
        self.documents = documents
        self.attestor = attestor
        self.url = target.public_channel(root)
        self.server = target.server_url()
        #: Where we read the channel. Users may get it from a mirror, which must not see our token.
        self.read_url = target.channel_url(root)
        self.http = Http(target.auth_headers(), token_env=target.token_env, read_timeout=READ_TIMEOUT)

    @abstractmethod
    def send(self, upload: Upload, report: Report) -> None:
        """Upload one file.

        A taken name is no error: it may be our first attempt, and the read-back decides.
        """

    @abstractmethod
    def remove(self, key: str) -> None:
        """Delete one file, if the server has it."""

    def get_ready(self, report: Report) -> None:
        self._index(["noarch"])

    def inventory(self) -> dict[str, PublishedFile]:
        return self._index(SUBDIRS)

    def preview(self, records: Mapping[str, RepodataRecord], report: Report) -> dict[str, PublishedFile]:
        return {key: PublishedFile(record) for key, record in records.items()} | self.inventory()

    def find(self, keys: Sequence[str]) -> dict[str, PublishedFile]:
        index = self._index(map(subdir_of, keys))
        found = {key: index[key] for key in keys if key in index}
        for key in (key for key in keys if key not in index):
            # The index may lag behind the files.
            if sha256 := self.http.call("GET", self.file_url(key), _sha256, allow=[404]):
                found[key] = PublishedFile({"sha256": sha256}, visible=False)
        return found

    def download(self, key: str, path: Path) -> None:
        def save(response: "Response") -> None:
            if not response.ok:
                raise FileNotFoundError(key)
            with replacing(path) as partial, partial.open("wb") as stream:
                stream.writelines(response.iter_content(CHUNK_BYTES))

        self.http.call("GET", self.file_url(key), save, allow=[404])

    def file_url(self, key: str) -> str:
        return f"{self.read_url}/{quote(key)}"

    def apply(self, plan: Callable[[ChannelState], Planned], report: Report) -> Planned:
        state = ChannelState(self)
        if (change := state.planned(plan)).is_empty:
            return change
        # A server has no lock, so that of the records stands for it. Nothing is sent before it is ours.
        with self.documents.locked(report):
            state, change = state.confirmed(change, plan, report)
            adding = [upload.key for upload in change.add]
            if adding:
                with explaining_quota(self.name):
                    self._add(change, state.find(adding), report)
            for key in (key for key in change.restore if key not in adding):
                self.show(key)
            for key in change.withdraw:
                self.hide(key)
            for key in change.delete:
                self.remove(key)
            self.read_back([], {*change.withdraw, *change.delete}, report)
            delete_evidence(self.documents, change.delete)
            self.documents.write_texts(change.documents)
            self.documents.clear_partial_files([RELEASES, *set(map(subdir_of, adding))])
        return change

    def show(self, key: str) -> None:
        raise InputError(f"`{self.name}` cannot bring a file back")

    def hide(self, key: str) -> None:
        raise InputError(f"`{self.name}` cannot hide a file without deleting it")

    def withdrawal_warning(self) -> str:
        return ""

    def prepare(self, uploads: Sequence[Upload], report: Report) -> None:
        """Store a set out of users' sight, where the server can."""

    def take_back(self, key: str) -> None:
        self.remove(key)

    def visible(self, keys: Sequence[str]) -> dict[str, PublishedFile]:
        return self._index(map(subdir_of, keys))

    def read_back(self, added: Sequence[Upload], gone: Collection[str], report: Report) -> None:
        """Wait until the server's index lists the added files with their hashes, and none that are gone."""
        deadline, pause = time.monotonic() + self.target.index_timeout, 0.1
        while True:
            listed = self.visible([*(each.key for each in added), *gone])
            refuse_other_bytes(self.name, added, listed)
            late = [each.key for each in added if each.key not in listed]
            late += [key for key in gone if key in listed]
            if not late:
                return
            if time.monotonic() >= deadline:
                raise RecipesError(
                    f"`{self.name}` did not update its index for {late[0]} in {self.target.index_timeout} s",
                    hint="Run the same command again, or raise the target's `index_timeout`.",
                )
            if 2 < pause < 4:
                report(Notice(f"waiting for `{self.name}` to update its index"))
            time.sleep(pause)
            pause = min(pause * 2, 10)

    def _add(self, change: Change, published: Mapping[str, PublishedFile], report: Report) -> None:
        due = [each for each in change.add if each.key not in published or not published[each.key].visible]
        evidence = evidence_for(self, change.add, published)
        begun = []
        try:
            # First, so that even a publisher that is killed leaves no file without its attestation.
            self.documents.write_texts(evidence)
            if change.whole:
                self.prepare(due, report)
            for upload in due:
                begun.append(upload)
                self.send(upload, report)
            self.read_back(due, (), report)
        except (RecipesError, KeyboardInterrupt):
            if change.whole:
                self._undo(
                    [each for each in due if each in begun or each.key not in published], published, report
                )
            self._drop_evidence([each for each in due if each.key not in published])
            raise

    def _drop_evidence(self, uploads: Sequence[Upload]) -> None:
        """Delete the evidence of those uploads that the server does not have after all."""
        with suppress(RecipesError):
            published = self.find([upload.key for upload in uploads])
            delete_evidence(self.documents, (each.key for each in uploads if each.key not in published))

    def _undo(self, uploads: Sequence[Upload], were_there: Collection[str], report: Report) -> None:
        try:
            published = self.find([upload.key for upload in uploads])
            for upload in reversed(uploads):
                if upload.key in published and published[upload.key].has_bytes_of(upload):
                    undo = self.take_back if upload.key in were_there else self.remove
                    undo(upload.key)
        except RecipesError as error:
            report(Notice(f"part of the set may stay visible until a rerun: {error}", warning=True))

    def _index(self, subdirs: Iterable[str]) -> dict[str, PublishedFile]:
        published: dict[str, PublishedFile] = {}
        for subdir in sorted(set(subdirs)):
            url = f"{self.read_url}/{subdir}/repodata.json"
            repodata: Repodata | None = self.http.json(
                "GET", url, allow=[404], headers={"Cache-Control": "no-cache"}
            )
            published |= {
                f"{subdir}/{name}": PublishedFile(record)
                for name, record in records_in(repodata or {}).items()
            }
        return published


def _sha256(response: "Response") -> str | None:
    if not response.ok:
        return None
    digest = hashlib.sha256()
    for chunk in response.iter_content(CHUNK_BYTES):
        digest.update(chunk)
    return digest.hexdigest()
