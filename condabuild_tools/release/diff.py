"""What differs between two releases of a channel: commits, jobs, packages and tests."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

from condabuild_tools.audit.contents import specs_by_name
from condabuild_tools.audit.diff import Difference, differences
from condabuild_tools.channels.channel import Channel, PublishedFile, filename_of
from condabuild_tools.channels.release_record import Release, ReleaseJob, find_release, read_releases
from condabuild_tools.channels.yanks import read_yanks, reasons_for
from condabuild_tools.core.archive import is_package, split_filename
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.record import SourceRecord
from condabuild_tools.release.commit_log import Commit, log_in, source_log
from condabuild_tools.solving.services import Services

_HASHES = ("sha256", "sha512", "sha384", "sha224", "sha1", "md5")


@dataclass(frozen=True)
class Side:
    """One of the two releases."""

    id: str
    name: str
    state: str
    created: str
    #: Why files of it were yanked.
    yanks: list[str]
    #: Why it was held back.
    problems: list[str]
    #: Of its files, in bytes. None if it has lost some, or never had them.
    size: int | None
    #: How many tests had each outcome.
    tests: dict[str, int]


@dataclass(frozen=True)
class SourceChange:
    #: Empty for the workspace's own repository.
    recipe: str
    #: A repository's URL or a folder's name. Empty for an archive.
    place: str
    #: A commit, or an archive's name and hash.
    old: str | None
    new: str | None
    log: list[Commit] | None = None
    #: Why two commits have no log.
    no_log: str = ""


@dataclass(frozen=True)
class FileFacts:
    key: str
    version: str
    build: str
    #: None where the channel never had the file, or has it no longer.
    size: int | None


@dataclass(frozen=True)
class PackageChange:
    name: str
    #: Each variant, platform and Python for which it changed in this way.
    labels: list[str]
    old: FileFacts | None
    new: FileFacts | None
    #: None unless the index has both files.
    depends: list[Difference[str]] | None = None
    constrains: list[Difference[str]] | None = None


@dataclass(frozen=True)
class OutcomeChange:
    label: str
    #: A package's name, or for a job its recipe's.
    subject: str
    #: The test's name. Empty for a job.
    name: str
    old: str | None
    new: str | None


@dataclass(frozen=True)
class ReleaseDiff:
    old: Side
    new: Side
    sources: list[SourceChange]
    jobs: list[OutcomeChange]
    packages: list[PackageChange]
    tests: list[OutcomeChange]
    #: The variants and platforms that are not compared, as a prune took them out of one side.
    pruned: list[str]


def diff_releases(channel: Channel, old_name: str, new_name: str) -> ReleaseDiff:
    """Compare two releases, given by id or name. The sources have no log yet."""
    releases, inventory = read_releases(channel.documents), channel.inventory()
    old, new = (find_release(releases, name, channel.name) for name in (old_name, new_name))
    yanks = read_yanks(channel.documents, inventory, releases)
    pruned = {*old.pruned_for, *new.pruned_for}
    old_jobs, new_jobs = (_jobs_not_pruned(each, other) for each, other in ((old, new), (new, old)))
    return ReleaseDiff(
        _side(old, reasons_for(old, yanks)),
        _side(new, reasons_for(new, yanks)),
        sources=list(_source_changes(old, new)),
        jobs=_outcome_changes(_statuses(old_jobs), _statuses(new_jobs)),
        packages=_package_changes(_files(old, old_jobs, inventory), _files(new, new_jobs, inventory)),
        tests=_outcome_changes(_outcomes(old_jobs, old), _outcomes(new_jobs, new)),
        pruned=sorted("/".join(pair) for pair in pruned),
    )


def with_logs(diff: ReleaseDiff, services: Services) -> ReleaseDiff:
    """Add the log between each two commits, or the reason why there is none."""

    def with_log(change: SourceChange) -> SourceChange:
        if not (change.old and change.new and change.place):
            return change
        old, new = (each.removesuffix("-dirty") for each in (change.old, change.new))
        try:
            if change.recipe:
                return replace(change, log=source_log(change.recipe, change.place, old, new, services))
            return replace(change, log=log_in(services.workspace.root, old, new))
        except RecipesError as error:
            return replace(change, no_log=error.message.partition("\n")[0])

    return replace(diff, sources=[with_log(change) for change in diff.sources])


def _side(release: Release, yanks: list[str]) -> Side:
    is_whole = release.state in ("live", "withdrawn") and not release.pruned_for
    # A job that several variants share is listed once for each.
    tests = {(job.id, *sorted(test.items())): test for job in release.jobs for test in job.tests}
    return Side(
        release.id,
        release.name,
        release.state,
        release.created,
        yanks,
        release.problems,
        sum(file.size for file in release.files) if is_whole else None,
        dict(Counter(test.get("outcome", "") for test in tests.values())),
    )


def _jobs_not_pruned(release: Release, other: Release) -> list[ReleaseJob]:
    """Leave out the jobs that a prune took out of the other's record, or they would look new."""
    emptied = {pair.variant for pair in other.pruned_for} - {pair.variant for pair in other.variant_platforms}
    return [
        job
        for job in release.jobs
        if not (job.variant_platform in other.pruned_for or job.variant in emptied)
    ]


def _source_changes(old: Release, new: Release) -> Iterator[SourceChange]:
    # The first records do not say which commit the workspace was at.
    if old.commit and new.commit and old.commit != new.commit:
        yield SourceChange("", "workspace", old.commit, new.commit)
    for recipe in sorted({*old.sources, *new.sources}):
        before, after = (_states(each.sources.get(recipe, [])) for each in (old, new))
        for place in sorted({*before, *after}):
            were, are = before.get(place, []), after.get(place, [])
            gone, come = (
                [each for each in were if each not in are],
                [each for each in are if each not in were],
            )
            yield from (SourceChange(recipe, place, *pair) for pair in zip_longest(gone, come))


def _states(sources: Sequence[SourceRecord]) -> dict[str, list[str]]:
    """Return each place's commits, and under no place the archives. Variants may build several of each."""
    states: dict[str, list[str]] = {}
    for source in sources:
        if "file" in source:
            hashes = [f"({kind} {source[kind][:12]})" for kind in _HASHES if kind in source]
            states.setdefault("", []).append(" ".join([source["file"], *hashes[:1]]))
        elif "commit" in source:
            states.setdefault(source.get("git") or source.get("path", ""), []).append(source["commit"])
    return states


def _label(job: ReleaseJob) -> str:
    """Its variant and the rest of its id, which a job that variants share has from only one of them."""
    return "/".join([job.variant, *job.id.split("/")[2:]])


def _slot(key: str, job: ReleaseJob, release: Release) -> tuple[str, str]:
    """Return a label and a name for a job's file, which its successor in another release has too."""
    name = _parts(key)[0]
    label, pythons = _label(job), _pythons_of(key, release)
    siblings = [each for each in sorted(job.files) if _parts(each)[0] == name]
    if len(siblings) > 1 and key in siblings:
        # One job can build a package for each Python, or for each value of another pin.
        python = next(iter(pythons)) if len(pythons) == 1 and not job.python else None
        label += f"/py{python}" if python else ""
        alike = [each for each in siblings if _pythons_of(each, release) == pythons]
        label += f"/{alike.index(key) + 1}" if len(alike) > 1 else ""
    return label, name


def _pythons_of(key: str, release: Release) -> set[str | None]:
    return {install.python for install in release.installs if key in install.expects}


def _parts(key: str) -> tuple[str, str, str]:
    """Return the name, version and build of a package, or of a wheel, whose build is its tags."""
    if is_package(Path(key)):
        return split_filename(filename_of(key))
    name, version, tags, *_ = *Path(key).stem.split("-", 2), "", ""
    return f"{name} (wheel)", version, tags


#: A file, and its record if the index has that very file.
_Files = Mapping[tuple[str, str], tuple[FileFacts, RepodataRecord | None]]


def _files(release: Release, jobs: Sequence[ReleaseJob], inventory: Mapping[str, PublishedFile]) -> _Files:
    recorded = {file.key: file for file in release.files}
    files = {}
    for job in (job for job in jobs if job.status in ("built", "published")):
        for key in job.files:
            file, published = recorded.get(key), inventory.get(key)
            record = published.record if file and published else None
            if file and record and (record.get("sha256") or file.sha256) != file.sha256:
                record = None
            files[_slot(key, job, release)] = (
                FileFacts(key, *_parts(key)[1:], file.size if file else None),
                record,
            )
    return files


def _package_changes(old: _Files, new: _Files) -> list[PackageChange]:
    changes: dict[tuple[FileFacts | None, FileFacts | None], PackageChange] = {}
    for label, name in sorted({*old, *new}, key=lambda slot: slot[::-1]):
        (was, was_record), (now, record) = (each.get((label, name), (None, None)) for each in (old, new))
        if was and now and was.key == now.key and (was.size == now.size or None in (was.size, now.size)):
            continue
        change = PackageChange(name, [], was, now)
        if was_record and record:
            change = replace(
                change,
                depends=_spec_changes(was_record.get("depends", []), record.get("depends", [])),
                constrains=_spec_changes(was_record.get("constrains", []), record.get("constrains", [])),
            )
        changes.setdefault((was, now), change).labels.append(label)
    return list(changes.values())


def _spec_changes(old: Sequence[str], new: Sequence[str]) -> list[Difference[str]]:
    return differences(specs_by_name(old), specs_by_name(new))


#: By label, subject and name.
_Outcomes = Mapping[tuple[str, str, str], str]


def _statuses(jobs: Sequence[ReleaseJob]) -> _Outcomes:
    # In a set that was held back, the jobs that went well are only `built`.
    return {(_label(job), job.recipe, ""): job.status.replace("published", "built") for job in jobs}


def _outcomes(jobs: Sequence[ReleaseJob], release: Release) -> _Outcomes:
    outcomes = {}
    for job in jobs:
        keys = {filename_of(key): key for key in job.files}
        for test in job.tests:
            filename = test.get("package", "")
            # A downstream's result is kept with whichever job is new.
            slot = (
                (test["install"], "")
                if "install" in test
                else _slot(keys.get(filename, filename), job, release)
            )
            outcomes[*slot, test.get("name", "")] = test.get("outcome", "")
    return outcomes


def _outcome_changes(old: _Outcomes, new: _Outcomes) -> list[OutcomeChange]:
    changes = (OutcomeChange(*key, old.get(key), new.get(key)) for key in sorted({*old, *new}))
    return [change for change in changes if change.old != change.new]
