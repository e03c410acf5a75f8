"""Copies one release's tested bytes to another channel."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from condabuild_tools.channels.channel import (
    Channel,
    ChannelState,
    Upload,
    filename_of,
    make_change,
    visible_records,
)
from condabuild_tools.channels.current import last_release
from condabuild_tools.channels.evidence_files import attestation_fault
from condabuild_tools.channels.index.indexed_channel import IndexedChannel
from condabuild_tools.channels.ownership import Ownership
from condabuild_tools.channels.package_file import other_file, verify_package
from condabuild_tools.channels.publishing import refuse_prereleases, statuses, wheels_left_out
from condabuild_tools.channels.release_record import (
    Release,
    ReleaseFile,
    find_release,
    free_id,
    live,
    read_releases,
)
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.release.attesting import unattested_hint
from condabuild_tools.release.dry_run_channel import DryRunChannel, public_channels
from condabuild_tools.release.environment_files import rewritten
from condabuild_tools.release.gate import dry_run_solve, variants_by_file
from condabuild_tools.release.maintenance import on_its_line
from condabuild_tools.release.publish_set import Released, in_set_order, now
from condabuild_tools.solving.services import Services


def promote(
    services: Services,
    source: Channel,
    destination: Channel,
    release_id: str | None,
    *,
    excused: Collection[str] = (),
    allow_prerelease: bool = False,
    dry_run: bool,
) -> Released:
    """Copy a release to another channel, through the gate. `excused` are recipes that may be untested."""
    report = services.report
    # An interrupted rollback has not reached the records yet.
    if not dry_run and isinstance(source, IndexedChannel) and source.has_unfinished_change():
        source.get_ready(report)
    releases = read_releases(source.documents)
    # A workspace without recipes only looks after the channels.
    ownership = Ownership(services.workspace, everything=bool(release_id) or not services.workspace.recipes)
    ours = ownership.releases(releases)
    if live(releases) and not live(ours):
        hint = f"To promote another workspace's, name it: --release {live(releases)[-1].id}."
        raise RecipesError(f"`{source.name}` has no release of this workspace", hint=hint)
    release = _chosen(source, ours, release_id)
    ownership.refuse_later_in_doubt(release, releases, "Name the one to promote with --release.")
    files = _tested_files(source, release, releases, excused)
    if not allow_prerelease:
        refuse_prereleases(
            services.workspace, destination.name, ((each.name, each.version) for each in files)
        )
    unwelcome = wheels_left_out(destination, (file.key for file in files), report)
    update = {
        "promoted_from": source.name,
        "channels": public_channels(services),
        "jobs": [job.without(unwelcome) for job in release.jobs],
        "files": [file for file in files if file.key not in unwelcome],
    }
    release = release.model_copy(update=update)
    _check_attestations(source, release)
    with tempfile.TemporaryDirectory() as folder:
        uploads = [_fetch(source, file, Path(folder), report) for file in release.files]
        # Fetching can take long enough for someone to roll the release back.
        _chosen(source, read_releases(source.documents), release.id)

        def plan(state: ChannelState) -> Released:
            return _plan(services, destination, state, release, uploads, dry_run)

        return make_change(destination, plan, dry_run=dry_run, report=report)


def _plan(
    services: Services,
    destination: Channel,
    state: ChannelState,
    release: Release,
    uploads: list[Upload],
    dry_run: bool,
) -> Released:
    release = release.model_copy(update={"id": _id_among(state.releases, release, destination.name)})
    namesake = next((each for each in state.releases if each.id == release.id), None)
    state.check_additions(uploads)
    records = state.preview({each.key: each.record for each in uploads if each.record})
    dry_run_channel = DryRunChannel(services, records)
    owners = variants_by_file([job for each in (*state.releases, release) for job in each.jobs])
    # It may be the highest version in one channel and not in the other.
    installs = [on_its_line(each, records, owners) for each in release.installs]
    verdicts = [dry_run_solve(dry_run_channel, each, variants_by_file(release.jobs)) for each in installs]
    update = {
        "created": namesake.created if namesake else now(),
        "installs": [verdict.install for verdict in verdicts],
        "problems": [verdict.problem for verdict in verdicts if verdict.problem],
    }
    promoted = release.model_copy(update=update)
    if promoted.problems:
        return Released(release=promoted.model_copy(update={"state": "failed"}))
    due = in_set_order(uploads, release.installs)
    return Released(
        release=promoted,
        add=due,
        whole=True,
        documents=rewritten(namesake or promoted, promoted, destination.url),
        published=statuses(state, due, dry_run=dry_run),
    )


def _id_among(others: list[Release], release: Release, destination: str) -> str:
    """Return the id that an earlier promotion gave the release, or else its own unless another has that."""
    for each in (each for each in others if each.date == release.date and each.built_keys):
        if each.built_keys <= release.built_keys:
            return each.id
        if release.built_keys < each.built_keys:
            raise RecipesError(f"`{destination}` already has all of this release and more, as {each.id}")
    is_taken = any(each.id == release.id and each.files for each in others)
    return free_id(others, release.date) if is_taken else release.id


def _chosen(source: Channel, releases: list[Release], release_id: str | None) -> Release:
    if release_id is None:
        if not live(releases):
            raise RecipesError(
                f"`{source.name}` has no release, so nothing in it is known to be tested",
                hint=f"Make one with `recipes nightly --to {source.name}`.",
            )
        return last_release(live(releases), "Name the one to promote with --release.")
    release = find_release(releases, release_id, source.name)
    if release.state != "live":
        raise RecipesError(f"release {release.title} cannot be promoted: its state is `{release.state}`")
    return release


def _tested_files(
    source: Channel, release: Release, releases: list[Release], excused: Collection[str]
) -> list[ReleaseFile]:
    """Return the release's own files, and those of earlier releases that its installs took."""
    doubtful = (job for job in release.jobs if not job.tested and job.recipe not in excused)
    if untested := sorted({job.id for job in doubtful if job.status == "published"}):
        raise RecipesError(
            f"release {release.id} is untested: {', '.join(untested)}",
            hint="Each package must have passed a test. To excuse one, give --allow-untested RECIPE.",
        )
    taken = release.takes
    files = {file.key: file for file in release.files}
    for other in releases:
        tested = {key for job in other.jobs if job.tested or job.recipe in excused for key in job.files}
        files = {file.key: file for file in other.files if file.key in taken & tested} | files
    visible = visible_records(source.inventory())
    if hidden := [key for key, file in files.items() if file.kind == "conda" and key not in visible]:
        raise RecipesError(f"{hidden[0]} of release {release.id} was yanked or removed from `{source.name}`")
    return [files[key] for key in sorted(files)]


def _check_attestations(source: Channel, release: Release) -> None:
    """Hold the record's hashes to the source's attestations. The files are held to those hashes in turn."""
    faults = [fault for file in release.files if (fault := attestation_fault(source, file.key, file.sha256))]
    if faults:
        heading = f"release {release.title} cannot be promoted from `{source.name}`:"
        raise RecipesError("\n".join([heading, *faults]), hint=unattested_hint(source))


def _fetch(source: Channel, file: ReleaseFile, folder: Path, report: Report) -> Upload:
    report(Notice(f"fetching {file.key}"))
    path = Path(tempfile.mkdtemp(dir=folder), Path(filename_of(file.key)).name)
    try:
        source.download(file.key, path)
    except FileNotFoundError:
        raise RecipesError(f"{file.key} is gone from `{source.name}`") from None
    upload = other_file(path, file.key)
    if upload.sha256 != file.sha256:
        raise RecipesError(
            f"{file.key} in `{source.name}` is not the file that was tested",
            hint=f"Run `recipes channel verify {source.name}`.",
        )
    return verify_package(path) if file.kind == "conda" else upload
