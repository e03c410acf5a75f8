"""Takes a nightly's jobs through the gate and publishes them as one set."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from condabuild_tools.channels.channel import (
    Channel,
    ChannelState,
    Upload,
    make_change,
    visible_records,
)
from condabuild_tools.channels.ownership import Ownership
from condabuild_tools.channels.publishing import (
    Publication,
    in_publishing_order,
    statuses,
    wheels_left_out,
)
from condabuild_tools.channels.release_record import (
    Install,
    Release,
    ReleaseFile,
    ReleaseJob,
    free_id,
    live,
)
from condabuild_tools.channels.yanks import yanks_in
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.secrets import mask
from condabuild_tools.release.composing import Composer, Composition
from condabuild_tools.release.dry_run_channel import public_channels
from condabuild_tools.release.environment_files import rewritten, yank_notes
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
    #: What holds it back, besides its jobs and the gate's solves.
    problems: Sequence[str] = ()
    #: Only `recipes release` gives one.
    name: str = ""
    #: The recipes whose jobs were skipped, as an earlier run has published them.
    resumed: Collection[str] = ()


@dataclass(frozen=True, kw_only=True)
class Released(Publication):
    release: Release


def publish_set(services: Services, channel: Channel, built: BuiltSet, *, dry_run: bool) -> Released:
    """Gate and publish a nightly's jobs. A set that is held back gives a `failed` release that says why."""
    report, ownership = services.report, Ownership(services.workspace)
    unwelcome = wheels_left_out(channel, (upload.key for upload in built.uploads), report)
    built = replace(built, jobs=[job.without(unwelcome) for job in built.jobs])

    def plan(state: ChannelState) -> Released:
        return _plan(services, ownership, state, built, channel.url, dry_run)

    released = make_change(channel, plan, dry_run=dry_run, report=report)
    if released.release.state == "live":
        _warn(released.release, report)
    elif not dry_run:
        try:
            return channel.apply(lambda state: _plan_failure(ownership, state, released.release), report)
        except RecipesError as error:
            report(Notice(f"the failure could not be recorded: {error}", warning=True))
    return released


def coming_release(services: Services, channel: Channel, built: BuiltSet) -> Release | None:
    """Return what a set would become, if it would pass the gate and add a file to the channel."""
    planned = publish_set(services, channel, built, dry_run=True)
    return planned.release if any(each.status == "planned" for each in planned.published) else None


def _plan(
    services: Services,
    ownership: Ownership,
    state: ChannelState,
    built: BuiltSet,
    channel_url: str,
    dry_run: bool,
) -> Released:
    ours = ownership.releases(state.releases)
    earlier = earlier_run(ours, built.date, built.name, {*built.resumed, *(job.recipe for job in built.jobs)})
    uploads = {upload.key: upload for upload in built.uploads}
    jobs, supersedes = _merged(built.jobs, earlier)
    jobs, reused = _released_before(jobs, state.releases)
    new = {
        key: uploads[key] for job in jobs if job.status == "built" for key in job.files if key not in reused
    }
    state.check_additions(list(new.values()))

    records = visible_records(state.inventory)
    records |= {key: upload.record for key, upload in new.items() if upload.record}
    composition = Composer(services, state, ours).compose(jobs, records)
    composition.problems += built.problems
    extended = None if supersedes else earlier
    replaced = extended or _latest(ours, built.date, built.name, "failed")
    release = Release(
        id=replaced.id if replaced else free_id(state.releases, built.date),
        created=now(),
        state="failed",
        name=built.name,
        commit=(extended and extended.commit) or services.workspace.commit(),
        other_recipes=_other_recipes(services, jobs, ours),
        descriptions=_descriptions(services, jobs),
        unchanged_on=extended.unchanged_on if extended else [],
        last_checked=extended.last_checked if extended else None,
        workspace=(extended and extended.workspace) or ownership.id,
        sources={**built.sources, **(extended.sources if extended else {})},
        pruned_for=extended.pruned_for if extended else [],
        channels=public_channels(services),
        jobs=[job.model_copy(update={"reason": mask(job.reason)}) for job in composition.jobs],
        problems=[mask(problem) for problem in composition.problems],
    )
    if composition.problems:
        return Released(release=release)

    release = _as_published(release, composition, new, state.releases)
    if replaced and replaced.files == release.files:
        release = release.model_copy(update={"created": replaced.created})
    # This change may put a patch's yank in force.
    documents = yank_notes(state.releases, channel_url, yanks_in(state))
    due = in_set_order([upload for key, upload in new.items() if key in release.keys], release.installs)
    return Released(
        release=release,
        add=due,
        whole=True,
        documents=documents | rewritten(replaced or release, release, channel_url),
        published=statuses(state, due, dry_run=dry_run),
    )


def _plan_failure(ownership: Ownership, state: ChannelState, release: Release) -> Released:
    """Record a set that was held back, unless its date has a release that users get."""
    ours = ownership.releases(state.releases)
    if _latest(ours, release.date, release.name, "live"):
        return Released(release=release)
    replaced = _latest(ours, release.date, release.name, "failed")
    release_id = replaced.id if replaced else free_id(state.releases, release.date)
    release = release.model_copy(update={"id": release_id})
    return Released(release=release, documents=release.document())


def earlier_run(
    releases: Sequence[Release], date: str, name: str, recipes: Collection[str]
) -> Release | None:
    """Return the published release that a run adds to: that of its date, or of its name on any date."""
    namesakes = (each for each in reversed(live(releases)) if name and each.name == name)
    related = (each for each in namesakes if any(job.recipe in recipes for job in each.jobs))
    return _latest(releases, date, name, "live") or next(related, None)


def _latest(releases: Sequence[Release], date: str, name: str, state: str) -> Release | None:
    fitting = [each for each in releases if (each.date, each.name, each.state) == (date, name, state)]
    return fitting[-1] if fitting else None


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

    Returns the jobs with the tests that the published bytes had and tonight's downstream tests, and the
    keys that need no upload.
    """
    published = (job for release in live(releases) for job in release.jobs if job.status == "published")
    known = {(job.inputs, *job.files): job for job in published}
    result, reused = [], set[str]()
    for job in jobs:
        if job.status == "built" and (old := known.get((job.inputs, *job.files))):
            tests = [each for each in old.tests if "install" not in each]
            tests += [each for each in job.tests if "install" in each]
            job = job.model_copy(update={"tested": old.tested, "tests": tests})
            reused.update(job.files)
        result.append(job)
    return result, reused


def _merged(jobs: Sequence[ReleaseJob], earlier: Release | None) -> tuple[list[ReleaseJob], bool]:
    """Add the jobs that an earlier run published to the new ones, and say whether those replace any."""
    merged = {
        (job.id, job.variant): job for job in (earlier.jobs if earlier else []) if job.status == "published"
    }
    supersedes, failures = False, []
    for job in jobs:
        old = merged.get((job.id, job.variant))
        if old is None or (job.status == "built" and (job.inputs, job.files) != (old.inputs, old.files)):
            merged[job.id, job.variant] = job
            supersedes |= old is not None and job.files != old.files
        elif job.status != "built":
            failures.append((job, old))
    for job, old in failures:
        # What was published covers a failure only if this was another attempt at the very same job.
        is_changed = job.status == "failed" and job.undated_inputs != old.undated_inputs
        if supersedes or (is_changed and not job.optional):
            merged[job.id, job.variant] = job
    return list(merged.values()), supersedes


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


def _other_recipes(services: Services, jobs: Sequence[ReleaseJob], ours: Sequence[Release]) -> list[str]:
    known, earlier = services.workspace.recipes, {job.recipe for release in ours for job in release.jobs}
    others = earlier.intersection(known).difference(job.recipe for job in jobs)
    return sorted(name for name in others if not known[name].scope.explicit)


def _descriptions(services: Services, jobs: Sequence[ReleaseJob]) -> dict[str, str]:
    variants = (services.workspace.variants.get(name) for name in sorted({job.variant for job in jobs}))
    return {each.name: each.own.description for each in variants if each and each.own.description}


def _warn(release: Release, report: Report) -> None:
    if release.line:
        report(
            Notice(f"the channel has higher versions, so only those who ask for {release.line} get this one")
        )
    for job in (job for job in release.jobs if job.status != "published"):
        report(Notice(f"{job.id} is optional and not in the {job.variant} set: {job.reason}", warning=True))
    for variant in sorted({each.variant for each in release.installs if each.told_by == "builds"}):
        text = f"only build strings tell {variant} from other variants, so its install command names them"
        report(Notice(text, warning=True))
