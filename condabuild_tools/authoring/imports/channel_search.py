"""Finds a package in the channels by name, for the sake of its recipe."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from rattler import Version

from condabuild_tools.channels.sources import is_own_target
from condabuild_tools.core import archive, platforms, specs
from condabuild_tools.core.files import link_or_copy, local_path
from condabuild_tools.core.metadata import Extra, RepodataRecord
from condabuild_tools.core.package import Package
from condabuild_tools.downloading.package_info import info_files
from condabuild_tools.downloading.source import Source
from condabuild_tools.solving.services import Services

#: A recipe serves every platform, so a package for another one will do.
_OTHER_SUBDIRS = ("linux-64", "linux-aarch64", "osx-arm64", "osx-64", "win-64")


@dataclass(frozen=True)
class ChannelPackage:
    record: RepodataRecord
    source: Source
    services: Services

    @property
    def package(self) -> Package:
        record = self.record
        return Package(
            self.source.name, record["subdir"], record["fn"], record.get("sha256") or record["md5"]
        )

    def download(self, scratch: Path) -> Path:
        package = self.package
        urls = {package: self.services.index.url_of(package)}
        stored = self.services.packages.archives(urls, f"Downloading {package.name}")[package]
        file = scratch / package.hash / Path(package.filename).name
        link_or_copy(stored, file)
        return file

    def extra(self, scratch: Path) -> Extra:
        """Read the `extra` of its about.json, where possible without downloading the rest."""
        url = self.services.index.url_of(self.package)
        files = None if local_path(url) else info_files(self.services.client, url, [archive.ABOUT_JSON])
        if files is None:
            files = archive.read_info(self.download(scratch), archive.ABOUT_JSON)
        with archive.reading(Path(self.package.filename)):
            return archive.parse_about(files.get(archive.ABOUT_JSON, b"{}")).get("extra") or {}


def matching_packages(spec: str, services: Services, *, own_targets: bool) -> list[ChannelPackage]:
    """Return the matches of the first channel that has any, newest first.

    The workspace's own targets hold its rebuilds, so they come last, if at all.
    """
    others = [source for source in services.sources if not is_own_target(services.workspace, source)]
    own = [source for source in services.sources if source not in others] if own_targets else []
    for source, subdirs in (*_places(others), *_places(own)):
        records = services.index.named(specs.name_of(spec), source, subdirs)
        if found := newest_first([each for each in records if satisfies(each, spec)]):
            return [ChannelPackage(record, source, services) for record in found]
    return []


def _places(sources: Sequence[Source]) -> Iterator[tuple[Source, Sequence[str]]]:
    for subdirs in ([platforms.native(), "noarch"], *([each] for each in _OTHER_SUBDIRS)):
        for source in sources:
            yield source, subdirs


def satisfies(record: RepodataRecord, spec: str) -> bool:
    return specs.matches(spec, record["version"], record["build"])


def release_of(record: RepodataRecord) -> tuple[Version, int]:
    """What all the builds from one state of a recipe have in common."""
    return Version(record["version"]), record.get("build_number", 0)


def newest_first(records: Sequence[RepodataRecord]) -> list[RepodataRecord]:
    return sorted(
        records, key=lambda each: (release_of(each), each.get("timestamp", 0), each["fn"]), reverse=True
    )
