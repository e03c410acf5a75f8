"""Checks a channel: its index against its files and records, its attestations, and today's installs."""

import tempfile
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from condabuild_tools.channels.channel import (
    Channel,
    PublishedFile,
    filename_of,
    package_name_of,
    visible_records,
)
from condabuild_tools.channels.current import current_installs
from condabuild_tools.channels.evidence_files import sbom_key
from condabuild_tools.channels.index.checking import index_faults
from condabuild_tools.channels.index.indexed_channel import IndexedChannel
from condabuild_tools.channels.package_file import other_file
from condabuild_tools.channels.release_record import Install, Release, live, read_releases
from condabuild_tools.channels.yanks import read_yanks
from condabuild_tools.core import platforms, specs
from condabuild_tools.core.archive import split_filename
from condabuild_tools.core.events import Notice, Progress, Report
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.versions import is_above
from condabuild_tools.release.attesting import attestation_faults, unattested_hint
from condabuild_tools.release.dry_run_channel import DryRunChannel
from condabuild_tools.release.gate import dry_run_solve, variants_by_file
from condabuild_tools.release.variant_marks import is_optional, is_retired
from condabuild_tools.solving.services import Services
from condabuild_tools.solving.virtual_packages import virtual_packages


def verify(services: Services, channel: Channel, *, quick: bool) -> list[str]:
    """Check a channel and return its problems. `quick` does not read the package files."""
    workspace, report = services.workspace, services.report
    releases, inventory = read_releases(channel.documents), channel.inventory()
    records = visible_records(inventory)
    if isinstance(channel, IndexedChannel):
        problems = list(index_faults(channel, report, read_files=not quick))
    else:
        problems = [] if quick else list(_download_faults(channel, records, report))
    problems += _record_faults(channel, releases, inventory)
    if not quick:
        problems += _sbom_faults(channel, records)
    if unattested := list(attestation_faults(channel, inventory, report)):
        problems += unattested
        report(Notice(unattested_hint(channel)))
    dry_run_channel = DryRunChannel(services, records)
    current = current_installs(releases, read_yanks(channel.documents, inventory, releases))
    variants = variants_by_file([job for each in releases for job in each.jobs])
    for release, install in current:
        if is_retired(workspace, install.variant):
            continue
        report(Notice(f"solving {install.label} of {release.title}"))
        later = variants_by_file(
            [job for each in releases if each.order >= release.order for job in each.jobs]
        )
        expecting = _with_upgrades(install, records, variants, later.keys())
        if problem := dry_run_solve(dry_run_channel, expecting, later).problem:
            if is_optional(workspace, install.variant):
                report(Notice(problem, warning=True))
            else:
                problems.append(problem)
    others = beside_releases(records, [install for _, install in current])
    for problem in _unsolvable_packages(dry_run_channel, others):
        if live(releases):
            report(Notice(problem, warning=True))
        else:
            problems.append(problem)
    return problems


def beside_releases(
    records: Mapping[str, RepodataRecord], current: Sequence[Install]
) -> dict[str, RepodataRecord]:
    """Return the records of the packages that no current release has, as those from `recipes publish`."""
    names = {package_name_of(key) for install in current for key in (*install.expects, *install.takes)}
    return {key: record for key, record in records.items() if record["name"] not in names}


def _with_upgrades(
    install: Install,
    records: Mapping[str, RepodataRecord],
    variants: Mapping[str, set[str]],
    later: Collection[str],
) -> Install:
    """Also expect its variant's higher versions and `later` builds, as after a partial yank."""
    own = dict(split_filename(filename_of(key))[:2] for key in install.expects)
    upgrades = [
        key
        for key, record in records.items()
        if install.variant in variants.get(key, ())
        and record["name"] in own
        and key not in install.expects
        and not is_above(own[record["name"]], record["version"])
        and (key in later or is_above(record["version"], own[record["name"]]))
    ]
    return install.model_copy(update={"expects": [*upgrades, *install.expects]})


def _download_faults(
    channel: Channel, records: Mapping[str, RepodataRecord], report: Report
) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "package")
        for done, (key, record) in enumerate(records.items(), 1):
            try:
                channel.download(key, copy)
            except FileNotFoundError:
                yield f"{key} is in the index, but the file is gone"
            else:
                found = other_file(copy, key)
                if (record.get("sha256") or found.sha256, record.get("size")) != (found.sha256, found.size):
                    yield f"{key} does not have the bytes that the index states"
            report(Progress("checking files", done, len(records)))


def _sbom_faults(channel: Channel, records: Mapping[str, RepodataRecord]) -> Iterator[str]:
    """A file with no SBOM is no fault, as it may be older than they are."""
    for key, record in records.items():
        sbom = channel.documents.read(sbom_key(key))
        if sbom is not None and (record.get("sha256") or "").encode() not in sbom:
            yield f"{sbom_key(key)} describes another file; delete it, and publish the package again"


def _record_faults(
    channel: Channel, releases: list[Release], inventory: Mapping[str, PublishedFile]
) -> Iterator[str]:
    files = [(release, file) for release in live(releases) for file in release.files]
    published = {**inventory, **channel.find([file.key for _, file in files if file.kind != "conda"])}
    for release, file in files:
        if file.key not in published:
            yield f"{file.key} of release {release.id} is missing"
        elif (published[file.key].record.get("sha256") or file.sha256) != file.sha256:
            yield f"{file.key} is not the file that release {release.id} published"


def _unsolvable_packages(
    dry_run_channel: DryRunChannel, records: Mapping[str, RepodataRecord]
) -> Iterator[str]:
    """Yield a problem for each package whose newest version cannot be installed."""
    from rattler import Version

    newest: dict[tuple[str, str], RepodataRecord] = {}
    for key, record in sorted(records.items(), key=lambda item: Version(item[1]["version"])):
        newest[key.partition("/")[0], record["name"]] = record
    for (subdir, name), record in sorted(newest.items()):
        # Nothing says which machines it is meant for, so one that needs special hardware is passed over.
        platform = platforms.native() if subdir == "noarch" else subdir
        if platform not in platforms.KNOWN:
            continue
        usual = {each[0] for each in virtual_packages(platform, {})}
        if any(
            spec.startswith("__") and specs.name_of(spec) not in usual for spec in record.get("depends", [])
        ):
            continue
        install = Install(variant="", platform=platform, packages=[name], expects=[])
        if problem := dry_run_channel.solve("libmamba", install, [f"{name} =={record['version']}"]).problem:
            yield f"{subdir}/{name} {record['version']} cannot be installed:\n{problem}"
