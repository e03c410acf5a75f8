"""One subdir of a source channel, read by name."""

import contextlib
import hashlib
from collections.abc import Collection, Iterator
from pathlib import Path

import rattler

from condabuild_tools.core.concurrency import in_parallel
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import digest, local_path, mark_used
from condabuild_tools.downloading.client import ChannelClient, DownloadError, first_bytes
from condabuild_tools.downloading.index_files import (
    FORMS,
    JSON,
    SHARDS,
    ZST,
    IndexCopy,
    IndexFiles,
    NoIndexError,
)
from condabuild_tools.downloading.listing_cache import ListingCache
from condabuild_tools.downloading.repodata import (
    MAX_SHARD_BYTES,
    Listing,
    ShardIndex,
    listing_in,
    listing_in_shard,
    open_repodata,
    read_shard_index,
)
from condabuild_tools.downloading.source import Source
from condabuild_tools.workspace.cache import Cache

PARALLEL_SHARDS = 16
_GONE = (404, 410)
# A bucket that cannot be listed answers 403 for a missing file, and some servers answer with a page.
_PERHAPS_GONE = (403, 200)
_NOTHING = Listing([], [])


class SubdirReader:
    """It asks the channel once, when it is made, and keeps to that answer."""

    def __init__(
        self, source: Source, subdir: str, client: ChannelClient, cache: Cache, report: Report
    ) -> None:
        self.source = source
        self.subdir = subdir
        #: By name, what has been loaded.
        self.listings: dict[str, Listing] = {}
        self._client = client
        self._report = report
        self._url = f"{source.url}/{subdir}"
        folder = cache.indexes / digest([source.identity, subdir])[:16]
        self._files = IndexFiles(self._url, folder, client)
        self._cache = ListingCache(folder)
        self._repodata: rattler.SparseRepoData | None = None
        self._shards: ShardIndex | None = None
        #: Why the channel could not be asked, once that has happened.
        self._outage: DownloadError | None = None
        with self._explaining():
            self._copy = self._in_folder() if local_path(self._url) else self._on_server()
        mark_used(folder)

    def unread(self, names: set[str]) -> set[str]:
        return names - self.listings.keys()

    def load(self, names: set[str]) -> None:
        with self._explaining():
            # Each step may find that the index has to be downloaded again, even in another form.
            while missing := self.unread(names):
                if not self._copy.form:
                    self.listings |= dict.fromkeys(missing, _NOTHING)
                elif self._copy.form == SHARDS:
                    self._load_from_shards(missing)
                else:
                    self._load_from_repodata(missing)

    def _in_folder(self) -> IndexCopy:
        if state := self.source.folder_state(self.subdir):
            return IndexCopy(JSON, digest(state))
        if self.subdir == "noarch":
            raise NoIndexError(f"it has no noarch/{JSON}")
        return IndexCopy()

    def _on_server(self) -> IndexCopy:
        last = self._files.last()
        try:
            return self._files.fetch(last)
        except DownloadError as error:
            # Only noarch has to exist, so it is there that a wrong URL or token shows.
            is_optional = self.subdir != "noarch"
            has_index = bool(last and last.form) or (isinstance(error, NoIndexError) and error.is_damaged)
            if is_optional and (error.status in _GONE or (error.status in _PERHAPS_GONE and not has_index)):
                self._files.remember(IndexCopy())
                return IndexCopy()
            if self.source.may_be_empty and error.status in _GONE and not has_index:
                self._report(
                    Notice(f"{self.source.name} has no packages yet, or its `url` is wrong", warning=True)
                )
                return IndexCopy()
            is_doubtful = isinstance(error, NoIndexError) or (is_optional and error.status in _PERHAPS_GONE)
            if last and (error.is_outage or (is_doubtful and (last.form or not has_index))):
                self._fall_back(error)
                return last
            raise

    def _fall_back(self, error: DownloadError) -> None:
        self._outage = error
        text = f"cannot reach {self.source.name} ({error}); using its {self.subdir} index as last seen"
        self._report(Notice(text, warning=True))

    def _intact_file(self) -> Path | None:
        """Return the index's file. If it is damaged, download the index again and return None."""
        if local := local_path(f"{self._url}/{JSON}"):
            return local
        if self._files.is_intact(self._copy):
            return self._files.path_of(self._copy)
        self._download_again(FORMS)
        return None

    def _download_again(self, forms: tuple[str, ...]) -> None:
        if self._outage:
            raise self._outage
        self._copy = self._files.fetch(None, forms)

    def _load_from_repodata(self, names: set[str]) -> None:
        origin = self._copy.sha256
        self.listings |= {
            name: listing for name, (was, listing) in self._cache.read(names).items() if was == origin
        }
        if not (missing := names - self.listings.keys()):
            return
        if self._repodata is None:
            if not (file := self._intact_file()):
                return
            self._repodata = open_repodata(file, self._url)
        parsed = {name: listing_in(self._repodata, name, self._url) for name in missing}
        self._cache.write({name: (origin, listing) for name, listing in parsed.items()})
        self.listings |= parsed

    def _load_from_shards(self, names: set[str]) -> None:
        if self._shards is None:
            if not (file := self._intact_file()):
                return
            self._shards = read_shard_index(file, self._url)
        shards = self._shards
        origins = {
            name: f"{shards.hashes[name]} {shards.packages_url}" for name in names & shards.hashes.keys()
        }
        self.listings |= dict.fromkeys(names - origins.keys(), _NOTHING)
        for name, (was, listing) in self._cache.read(origins).items():
            if was == origins[name] or self._outage:
                self.listings[name] = listing
        if not (missing := sorted(origins.keys() - self.listings.keys())):
            return
        try:
            fetched = self._fetch_shards(missing, shards)
        except (DownloadError, ValueError) as error:
            if self._outage:
                raise DownloadError(
                    f"{self._outage}, and the records of {missing[0]} were never read"
                ) from None
            if isinstance(error, DownloadError) and error.is_outage:
                self._fall_back(error)
            else:
                # A mirror may have copied the list of shards, but not the shards.
                self._download_again((ZST, JSON))
            return
        self._cache.write({name: (origins[name], listing) for name, listing in fetched.items()})
        self.listings |= fetched

    def _fetch_shards(self, names: Collection[str], shards: ShardIndex) -> dict[str, Listing]:
        def fetch(name: str) -> Listing:
            shard = self._client.get(
                shards.url_of(name),
                lambda response: first_bytes(response, MAX_SHARD_BYTES),
                patient=not self._outage,
            )
            if hashlib.sha256(shard).hexdigest() != shards.hashes[name]:
                raise ValueError(f"the shard of {name} has another hash")
            return listing_in_shard(shard, name, shards, self._url)

        return dict(zip(names, in_parallel(fetch, names, PARALLEL_SHARDS), strict=True))

    @contextlib.contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (DownloadError, ValueError) as error:
            hint = "Check its name or URL under `sources` in channels.yaml, and the network."
            if isinstance(error, DownloadError) and error.status in (401, 403):
                credentials = "region and AWS credentials" if self._url.startswith("s3:") else "`token_env`"
                hint = f"Check its URL, and its {credentials}."
            message = f"cannot read the index of {self.source.name} at {self._url}: {error}"
            raise RecipesError(message, hint=hint) from None
