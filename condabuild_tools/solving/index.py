"""The records of the source channels, read by name, so that cost follows the job and not the channel."""

import contextlib
import functools
import json
import sqlite3
import threading
import time
import uuid
from collections.abc import Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import cast

import rattler

from condabuild_tools.channels.sources import Source
from condabuild_tools.core.concurrency import run_async, with_retries
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import digest, remove
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.package import Package
from condabuild_tools.core.specs import name_of, parse
from condabuild_tools.solving.etags import etag_of, is_worth_retrying
from condabuild_tools.workspace.cache import Cache

_HOUR = 3600
_KEPT_FIELDS = (
    *("name", "version", "build", "build_number", "depends", "constrains", "track_features", "noarch"),
    *("timestamp", "sha256", "md5", "size", "fn", "url", "python_site_packages_path"),
)


class Index:
    def __init__(
        self, sources: Sequence[Source], client: rattler.Client, cache: Cache, report: Report
    ) -> None:
        self.sources = sources
        self._open = functools.partial(_SubdirIndex, client=client, cache=cache, report=report)
        self._subdirs: dict[tuple[str, str], _SubdirIndex] = {}
        self._lock = threading.Lock()

    def reachable(self, names: Iterable[str], subdir: str) -> list[list[RepodataRecord]]:
        """Return, for each source, the records of these names and of all that they may depend on."""
        with self._lock, ThreadPoolExecutor() as pool:
            keys = [(source, each) for source in self.sources for each in dict.fromkeys((subdir, "noarch"))]
            opened = list(pool.map(lambda key: self._subdir(*key), keys))
            found: dict[str, list[RepodataRecord]] = {source.name: [] for source in self.sources}
            seen: set[str] = set()
            pending = set(names)
            while pending := {name for name in pending - seen if name and not name.startswith("__")}:
                seen |= pending
                list(pool.map(_SubdirIndex.load, opened, [pending] * len(opened)))
                rows = [(part, part.rows[name]) for part in opened for name in sorted(pending)]
                for part, (records, _) in rows:
                    found[part.source.name] += records
                pending = {name for _, (_, needs) in rows for name in needs}
        return list(found.values())

    def records(self, packages: Collection[Package]) -> dict[Package, RepodataRecord]:
        """Return the records of those of the packages that their sources list, and can be asked for."""
        found: dict[Package, RepodataRecord] = {}
        for source in self.sources:
            for subdir in {package.subdir for package in packages if package.channel == source.name}:
                wanted = {p.filename: p for p in packages if (p.channel, p.subdir) == (source.name, subdir)}
                names = {package.name for package in wanted.values()}
                with self._lock, contextlib.suppress(RecipesError):
                    part = self._subdir(source, subdir)
                    part.load(names)
                    listed = (record for name in names for record in part.rows[name][0])
                    found |= {wanted[record["fn"]]: record for record in listed if record["fn"] in wanted}
        return found

    def url_of(self, package: Package) -> str:
        """Return a package's URL: the one that the index states, if it was read, or else the usual one."""
        source = next(source for source in self.sources if source.name == package.channel)
        if (part := self._subdirs.get((source.name, package.subdir))) and package.name in part.rows:
            for record in part.rows[package.name][0]:
                if record["fn"] == package.filename and record["url"]:
                    return record["url"]
        return f"{source.url}/{package.subdir}/{package.filename}"

    def _subdir(self, source: Source, subdir: str) -> "_SubdirIndex":
        if (source.name, subdir) not in self._subdirs:
            self._subdirs[source.name, subdir] = self._open(source, subdir)
        return self._subdirs[source.name, subdir]


class _SubdirIndex:
    """One subdir's index at one ETag. Records are kept by name, so it is parsed only for new ones."""

    def __init__(
        self, source: Source, subdir: str, client: rattler.Client, cache: Cache, report: Report
    ) -> None:
        self.source = source
        self.subdir = subdir
        #: Each name's records, and the names that they depend on.
        self.rows: dict[str, tuple[list[RepodataRecord], list[str]]] = {}
        by_etag = cache.indexes / digest([source.url, subdir])[:16]
        earlier = sorted(by_etag.glob("*/"), key=lambda folder: folder.stat().st_mtime)
        etag = etag_of(source, subdir)
        is_offline = etag is None and bool(earlier)
        if is_offline:
            report(Notice(f"cannot reach {source.name}; using its {subdir} index as last seen", warning=True))
        self._folder = earlier[-1] if is_offline else by_etag / digest(etag or uuid.uuid4().hex)[:16]
        self._folder.mkdir(parents=True, exist_ok=True)
        # Another run may still be reading a recent one.
        for folder in earlier:
            if folder != self._folder and time.time() - folder.stat().st_mtime > 3 * _HOUR:
                remove(folder)
        settings = rattler.SourceConfig(cache_action="force-cache-only" if is_offline else "cache-or-fetch")
        self._gateway = rattler.Gateway(self._folder / "download", default_config=settings, client=client)

    def load(self, names: set[str]) -> None:
        if not (missing := names - self.rows.keys()):
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(sqlite3.connect(self._folder / "names-1.sqlite", timeout=60)) as database:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS names (name TEXT PRIMARY KEY, row TEXT)")
            query = "SELECT name, row FROM names WHERE name IN (SELECT value FROM json_each(?))"
            for name, row in database.execute(query, [json.dumps(list(missing))]).fetchall():
                self.rows[name] = tuple(json.loads(row))
            if missing := names - self.rows.keys():
                self.rows |= self._fetch(missing)
                with database:
                    rows = [(name, json.dumps(self.rows[name])) for name in missing]
                    database.executemany("INSERT OR REPLACE INTO names VALUES (?, ?)", rows)

    def _fetch(self, names: set[str]) -> dict[str, tuple[list[RepodataRecord], list[str]]]:
        def query(wanted: list[rattler.MatchSpec]) -> list[list[rattler.RepoDataRecord]]:
            channel, subdir = rattler.Channel(self.source.url), rattler.Subdir(self.subdir)
            return run_async(
                self._gateway.query([channel], [subdir], wanted, False, channel_relations="disabled")
            )

        try:
            wanted = [parse(name) for name in names]
            # py-rattler retries a request, but not a download that breaks off. Its errors have no status.
            answer = with_retries(
                lambda: query(wanted), lambda _: not is_worth_retrying(self.source, self.subdir)
            )
        except Exception as error:
            hint = "Check its name or URL under `sources` in channels.yaml, and the network."
            raise RecipesError(f"cannot read the index of {self.source.name}: {error}", hint=hint) from error
        by_name: dict[str, list[RepodataRecord]] = {name: [] for name in names}
        for found in (found for part in answer for found in part):
            full = json.loads(found.to_json())
            record = cast(RepodataRecord, {key: full[key] for key in _KEPT_FIELDS if key in full})
            record["subdir"] = self.subdir
            # Keep only a URL that cannot be derived: a source's own may hold a token.
            if record["url"].startswith(self.source.url):
                record["url"] = ""
            by_name.setdefault(record["name"].lower(), []).append(record)
        return {name: (records, _needed_names(records)) for name, records in by_name.items()}


def _needed_names(records: list[RepodataRecord]) -> list[str]:
    return sorted({name_of(spec) for record in records for spec in record.get("depends", ())})
