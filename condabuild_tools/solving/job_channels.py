"""Channels in a job's folder, for engines that solve for themselves and can take no lock."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from condabuild_tools.core import specs
from condabuild_tools.core.archive import read_unpacked_index, repodata_section
from condabuild_tools.core.files import link_or_copy, write_json
from condabuild_tools.core.metadata import RepodataRecord, as_record
from condabuild_tools.core.package import Artifact, Package
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.resolver import Packages
from condabuild_tools.solving.solver import local_record

Records = dict[Package, RepodataRecord]
_SHA256_DIGITS = 64


def write_index(channel: Path, records: Mapping[Package, RepodataRecord], subdirs: Iterable[str]) -> None:
    for subdir in {"noarch", *subdirs}:
        sections: dict[str, dict[str, RepodataRecord]] = {"packages": {}, "packages.conda": {}}
        for package, record in records.items():
            if package.subdir == subdir:
                entry = sections[repodata_section(package.filename)][package.filename] = record.copy()
                # It may hold a token.
                entry.pop("url", None)
        write_json(channel / subdir / "repodata.json", {"info": {"subdir": subdir}, **sections})


def add_files(channel: Path, packages: Sequence[Package], build_dir: BuildDirectory) -> None:
    services = build_dir.services
    urls = {package: services.index.url_of(package) for package in packages if not package.is_local}
    files = services.packages.archives(urls, f"Downloading {len(urls)} package files")
    for package in packages:
        file = build_dir.resolver.artifact(package).path if package.is_local else files[package]
        assert file
        link_or_copy(file, channel / package.subdir / package.filename, copy=services.sandboxed)


def workspace_records(environments: Sequence[Packages], build_dir: BuildDirectory) -> Records:
    """Return the records of the workspace's packages in these environments."""
    local = {package for packages in environments for package in packages if package.is_local}
    return records_of(map(build_dir.resolver.artifact, local))


def records_of(artifacts: Iterable[Artifact]) -> Records:
    """Return the records of those that are built."""
    return {a.package: local_record(a) | {"size": a.path.stat().st_size} for a in artifacts if a.path}


def locked_records(environments: Sequence[Packages], build_dir: BuildDirectory) -> Records:
    """Return the records of the channels' packages in these environments.

    Their requirements keep one environment's packages out of another. Those that the lock contradicts are
    relaxed, because a channel can patch its records after a solve.
    """
    homes: dict[Package, list[dict[str, Package]]] = {}
    for packages in environments:
        by_name = {package.name: package for package in packages}
        for package in packages:
            if not package.is_local:
                homes.setdefault(package, []).append(by_name)
    records = build_dir.services.index.records(homes)
    for package, folder in build_dir.download([each for each in homes if each not in records]).items():
        records[package] = as_record(read_unpacked_index(folder))
    return {package: _as_locked(package, record, homes[package]) for package, record in records.items()}


def _as_locked(
    package: Package, record: RepodataRecord, homes: Sequence[dict[str, Package]]
) -> RepodataRecord:
    def holds(spec: str) -> bool:
        found = (home.get(specs.name_of(spec)) for home in homes)
        return all(specs.matches(spec, each.version, each.build) for each in found if each)

    locked = record.copy()
    present = [
        spec for spec in record.get("depends", []) if all(specs.name_of(spec) in home for home in homes)
    ]
    locked["depends"] = [spec if holds(spec) else specs.name_of(spec) for spec in present]
    locked["constrains"] = [
        spec for spec in record.get("constrains", []) if holds(spec) and not spec.startswith("__")
    ]
    locked["sha256" if len(package.hash) == _SHA256_DIGITS else "md5"] = package.hash
    return locked
