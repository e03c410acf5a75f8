"""The records of the source channels, read by name, so that cost follows the job and not the channel."""

import contextlib
import functools
import threading
from collections.abc import Collection, Iterable, Sequence

from condabuild_tools.core.concurrency import Once, in_parallel, taking_turn
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Report
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.package import Package
from condabuild_tools.downloading.client import ChannelClient
from condabuild_tools.downloading.source import Source
from condabuild_tools.downloading.subdir_reader import SubdirReader
from condabuild_tools.workspace.cache import Cache

_PARALLEL_SUBDIRS = 16


class Index:
    def __init__(
        self, sources: Sequence[Source], client: ChannelClient, cache: Cache, report: Report
    ) -> None:
        self.sources = sources
        self._open = functools.partial(SubdirReader, client=client, cache=cache, report=report)
        self._subdirs: dict[tuple[str, str], SubdirReader] = {}
        self._opened: Once[SubdirReader] = Once()
        self._lock = threading.Lock()

    def reachable(self, names: Iterable[str], subdir: str) -> list[list[RepodataRecord]]:
        """Return, for each source, the records of these names and of all that they may depend on."""
        with taking_turn(self._lock):
            keys = [(source, each) for source in self.sources for each in dict.fromkeys((subdir, "noarch"))]
            opened = list(in_parallel(lambda key: self._subdir(*key), keys, _PARALLEL_SUBDIRS))
            found: dict[str, list[RepodataRecord]] = {source.name: [] for source in self.sources}
            seen: set[str] = set()
            pending = set(names)
            while pending := {name for name in pending - seen if name and not name.startswith("__")}:
                seen |= pending
                lacking = [part for part in opened if part.unread(pending)]
                load = functools.partial(SubdirReader.load, names=pending)
                list(in_parallel(load, lacking, _PARALLEL_SUBDIRS))
                listings = [(part, part.listings[name]) for part in opened for name in sorted(pending)]
                for part, listing in listings:
                    found[part.source.name] += listing.records
                pending = {name for _, listing in listings for name in listing.needs}
        return list(found.values())

    def records(self, packages: Collection[Package]) -> dict[Package, RepodataRecord]:
        """Return the records of those of the packages that their sources list, and can be asked for."""
        found: dict[Package, RepodataRecord] = {}
        for source in self.sources:
            for subdir in {package.subdir for package in packages if package.channel == source.name}:
                wanted = {p.filename: p for p in packages if (p.channel, p.subdir) == (source.name, subdir)}
                names = {package.name for package in wanted.values()}
                with taking_turn(self._lock), contextlib.suppress(RecipesError):
                    part = self._subdir(source, subdir)
                    part.load(names)
                    listed = (record for name in names for record in part.listings[name].records)
                    found |= {wanted[record["fn"]]: record for record in listed if record["fn"] in wanted}
        return found

    def named(self, name: str, source: Source, subdirs: Iterable[str]) -> list[RepodataRecord]:
        """Return one source's records of one name, without what they depend on."""
        with taking_turn(self._lock):
            parts = [self._subdir(source, subdir) for subdir in dict.fromkeys(subdirs)]
            for part in parts:
                part.load({name})
            return [record for part in parts for record in part.listings[name].records]

    def url_of(self, package: Package) -> str:
        """Return a package's URL: the one that the index states, if it was read, or else the usual one."""
        source = next(source for source in self.sources if source.name == package.channel)
        if (part := self._subdirs.get((source.name, package.subdir))) and package.name in part.listings:
            for record in part.listings[package.name].records:
                if record["fn"] == package.filename and record["url"]:
                    return record["url"]
        return f"{source.url}/{package.subdir}/{package.filename}"

    def _subdir(self, source: Source, subdir: str) -> SubdirReader:
        """Open a subdir. If that fails, later jobs get the same error without waiting for it."""
        key = (source.name, subdir)
        self._subdirs[key] = self._opened.get(key, lambda: self._open(source, subdir))
        return self._subdirs[key]
