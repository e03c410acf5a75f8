"""Takes a nightly's jobs through the gate and publishes them as one set."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from condabuild_tools.channels.channel import (
    Change,
    Channel,
    OutdatedError,
    Upload,
    refuse_other_bytes,
    visible_records,
)
from condabuild_tools.channels.publishing import (
    Published,
    in_publishing_order,
    publish_change,
    wheels_left_out,
)
from condabuild_tools.channels.release_record import (
    RELEASES,
    Install,
    Release,
    ReleaseFile,
    ReleaseJob,
    live,
    read_releases,
    record_key,
)
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.secrets import mask
from condabuild_tools.release.composing import Composer, Composition
from condabuild_tools.release.dry_run_channel import public_channels
from condabuild_tools.release.environment_files import rewritten
from condabuild_tools.solving.services import Services


@dataclass(frozen=True)
class BuiltSet:
    """What was built for one date, here or elsewhere."""

    date: str
    #: A job that several variants share is there once for each.
    jobs: Sequence[ReleaseJob]
    #: The jobs' files. Those without a conda record, such as wheels, ride along with their job.
    uploads: Sequence[Upload] = ()
    sources: Mapping[str, list[dict[str, str]]] = field(default_factory=dict)


@dataclass(frozen=True)
class Released:
    release: Release
    published: Sequence[Published] = ()


def publish_set(services: Services, channel: Channel, built: BuiltSet, *, dry_run: bool) -> Released:
    """Gate and publish a nightly's jobs. A set that is held back gives a `failed` release that says why."""
    while True:
        # Machines of two platforms may add to the same nightly at once; the slower one starts over.
        with suppress(OutdatedError):
            return _attempt(services, channel, built, dry_run)


def _attempt(services: Services, channel: Channel, built: BuiltSet, dry_run: bool) -> Released:
    ids = (name for name in channel.documents.folders(RELEASES) if name.startswith(built.date))
    as_read = {name: channel.documents.read(record_key(name)) for name in ids}
    report, releases = services.report, read_releases(channel.documents)
    today = [release for release in releases if release.date == built.date]
    earlier = next((release for release in reversed(today) if release.state == "live"), None)
    uploads = {upload.key: upload for upload in built.uploads}
    unwelcome = wheels_left_out(channel, uploads, report)
    new_jobs = [job.without(unwelcome) for job in built.jobs]
    jobs, supersedes = _merged(new_jobs, earlier)
    jobs, reused = _released_before(jobs, releases)
    new = {
        key: uploads[key] for job in jobs if job.status == "built" for key in job.files if key not in reused
    }
    _refuse_taken_names(channel, list(new.values()), today)

    records = visible_records(channel.inventory())
    records |= {key: upload.record for key, upload in new.items() if upload.record}
    composition = Composer(services, channel, releases).compose(jobs, records)
    extended = None if supersedes else earlier
    replaced = extended or next((release for release in today if release.state == "failed"), None)
    number = max((release.order[1] for release in today), default=0) + 1
    release = Release(
        id=replaced.id if replaced else built.date + (f".{number}" if number > 1 else ""),
        created=now(),
        state="failed",
        sources={**built.sources, **(extended.sources if extended else {})},
        channels=public_channels(services),
        jobs=[job.model_copy(update={"reason": mask(job.reason)}) for job in composition.jobs],
        problems=[mask(problem) for problem in composition.problems],
    )
    basis = {record_key(release.id): as_read.get(release.id)}
    if composition.problems:
        if not dry_run and not earlier:
            _record_failure(channel, release, basis, report)
        return Released(release)

    release = _as_published(release, composition, new, releases)
    if replaced and replaced.files == release.files:
        release = release.model_copy(update={"created": replaced.created})
    _warn(release, report)
    due = [upload for key, upload in new.items() if key in release.keys]
    documents = rewritten(replaced or release, release, channel.url)
    change = Change(add=in_set_order(due, release.installs), whole=True, documents=documents, based_on=basis)
    return Released(release, publish_change(channel, change, dry_run=dry_run, report=report))


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def in_set_order(uploads: Sequence[Upload], installs: Sequence[Install]) -> list[Upload]:
    """Sort uploads with those for special hardware first, or such machines would take the general ones."""
    fewest = min((len(install.virtual_packages) for install in installs), default=0)
    special = {key for each in installs if len(each.virtual_packages) > fewest for key in each.expects}
    return in_publishing_order(uploads, first=special)


def _released_before(
    jobs: Sequence[ReleaseJob], releases: list[Release]
) -> tuple[list[ReleaseJob], set[str]]:
    """Find the jobs that an earlier release published, since a rebuild of them may give other bytes.

    Returns the jobs with the tests that the published bytes had, and the keys that need no upload.
    """
    published = (job for release in live(releases) for job in release.jobs if job.status == "published")
    known = {(job.inputs, *job.files): job for job in published}
    result, reused = [], set[str]()
    for job in jobs:
        if job.status == "built" and (old := known.get((job.inputs, *job.files))):
            job = job.model_copy(update={"tested": old.tested, "tests": old.tests})
            reused.update(job.files)
        result.append(job)
    return result, reused


def _merged(jobs: Sequence[ReleaseJob], earlier: Release | None) -> tuple[list[ReleaseJob], bool]:
    """Add the jobs that an earlier run published to the new ones, and say whether those replace any."""
    merged = {
        (job.id, job.variant): job for job in (earlier.jobs if earlier else []) if job.status == "published"
    }
    supersedes = False
    for job in jobs:
        old = merged.get((job.id, job.variant))
        if old is None or (job.status == "built" and (job.inputs, job.files) != (old.inputs, old.files)):
            merged[job.id, job.variant] = job
            supersedes |= old is not None and job.files != old.files
    return list(merged.values()), supersedes


def _refuse_taken_names(channel: Channel, uploads: Sequence[Upload], today: Sequence[Release]) -> None:
    published = channel.find([upload.key for upload in uploads])
    for release in (release for release in today if release.state == "withdrawn"):
        if any(key in release.keys and not each.visible for key, each in published.items()):
            raise RecipesError(
                f"release {release.id} was rolled back, and this would bring its files back",
                hint=f"Give a fixed set a higher --build-number, or run `recipes channel rollback "
                f"{channel.name} --to {release.id}`.",
            )
    refuse_other_bytes(channel.name, uploads, published)


def _as_published(
    release: Release, composition: Composition, new: Mapping[str, Upload], releases: list[Release]
) -> Release:
    known = {file.key: file for each in live(releases) for file in each.files}
    for key, upload in new.items():
        known[key] = _release_file(upload)
    update = {
        "state": "live",
        "jobs": [
            job.model_copy(update={"status": "published"}) if job.status == "built" else job
            for job in release.jobs
        ],
        "files": [known[key] for key in sorted({key for job in composition.members for key in job.files})],
        "installs": composition.installs,
    }
    return release.model_copy(update=update)


def _release_file(upload: Upload) -> ReleaseFile:
    if not (record := upload.record):
        kind = "wheel" if upload.key.endswith(".whl") else "other"
        return ReleaseFile(key=upload.key, sha256=upload.sha256, size=upload.size, kind=kind)
    return ReleaseFile(
        key=upload.key,
        sha256=upload.sha256,
        size=upload.size,
        name=record["name"],
        version=record["version"],
        build=record["build"],
    )


def _warn(release: Release, report: Report) -> None:
    for job in (job for job in release.jobs if job.status != "published"):
        report(Notice(f"{job.id} is optional and not in the {job.variant} set: {job.reason}", warning=True))
    for variant in sorted({each.variant for each in release.installs if each.told_by == "builds"}):
        text = f"only build strings tell {variant} from other variants, so its install command names them"
        report(Notice(text, warning=True))


def _record_failure(
    channel: Channel, release: Release, basis: dict[str, bytes | None], report: Report
) -> None:
    try:
        channel.apply(Change(documents=release.document(), based_on=basis), report)
    except RecipesError as error:
        report(Notice(f"the failure could not be recorded: {error}", warning=True))
