"""What the workspace's targets already hold, and what follows from that for a nightly."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import ValidationError

from condabuild_tools.channels.channel import PublishedFile, records_in, subdir_of, visible_records
from condabuild_tools.channels.ownership import Ownership
from condabuild_tools.channels.release_record import Release, ReleaseJob, read_releases, record_key
from condabuild_tools.channels.targets import open_channel
from condabuild_tools.core import platforms
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.metadata import Repodata, RepodataRecord
from condabuild_tools.core.versions import installers_that_prefer, is_on_line_of, nightly_date_of
from condabuild_tools.fetching.git_refs import COMMIT
from condabuild_tools.planning.selection import Selection
from condabuild_tools.release.gate import variants_by_file
from condabuild_tools.release.publish_set import BuiltSet
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.workspace import Workspace

_OUT_OF_DATE = "Raise the recipe's version; for the nightly of an older line, add --allow-older"
_UNREAD = "Build it again where that target can be read, or give the target a `public_url`"


@dataclass(frozen=True)
class TargetContents:
    inventory: Mapping[str, PublishedFile]
    releases: Sequence[Release]


#: By the target's name.
History = Mapping[str, TargetContents]


def read_history(workspace: Workspace, date: str, report: Report) -> History:
    """Read every target. One that cannot be read gets a warning."""
    history = {}
    for name in workspace.channels.targets:
        try:
            history[name] = _contents(workspace, name, date)
        except RecipesError as error:
            text = f"the nightly's versions are not compared with those in `{name}`: {error}"
            report(Notice(text, warning=True))
    return history


def _contents(workspace: Workspace, name: str, date: str) -> TargetContents:
    try:
        channel = open_channel(workspace, name)
        return TargetContents(channel.inventory(), read_releases(channel.documents))
    except RecipesError:
        if not (url := workspace.target(name).public_url):
            raise
    return _as_users_see_it(url, date)


def _as_users_see_it(url: str, date: str) -> TargetContents:
    """Read the index and the date's record over HTTP, as a runner with no credentials has to."""
    from condabuild_tools.core.http import Http

    # A bucket answers 403 for a file that it lacks.
    http, missing = Http({}), [403, 404]
    if not http.json("GET", f"{url}/noarch/repodata.json", allow=[404]):
        return TargetContents({}, [])
    inventory: dict[str, PublishedFile] = {}
    for subdir in ("noarch", *platforms.KNOWN):
        repodata: Repodata | None = http.json("GET", f"{url}/{subdir}/repodata.json", allow=missing)
        inventory |= {
            f"{subdir}/{name}": PublishedFile(each) for name, each in records_in(repodata or {}).items()
        }
    record = http.json("GET", f"{url}/{record_key(date)}", allow=missing)
    try:
        return TargetContents(inventory, [Release.model_validate(record)] if record else [])
    except ValidationError as error:
        raise RecipesError(f"{url}/{record_key(date)} is not a release record") from error


def as_nightly(
    selection: Selection,
    date: str,
    services: Services,
    history: History | None = None,
    *,
    new_commits: bool = False,
) -> Selection:
    """Date a selection, tell it which versions to stay above, and keep the commits that the date has had."""
    if history is None:
        history = read_history(services.workspace, date, services.report)
    if not new_commits:
        _hold_commits(date, history, services)
    published = defaultdict(set)
    for contents in history.values():
        for each in contents.inventory.values():
            published[each.record["name"]].add(each.record["version"])
    return replace(
        selection, relabel=replace(selection.relabel, nightly_date=date), published=dict(published)
    )


def _hold_commits(date: str, history: History, services: Services) -> None:
    """Have each branch stand where it stood for an earlier run of this date."""
    releases = Ownership(services.workspace).releases(
        [each for target in history.values() for each in target.releases]
    )
    runs = [
        each for each in releases if each.date == date and not each.name and each.state in ("live", "failed")
    ]
    for release in sorted(runs, key=lambda each: (each.state == "live", each.created)):
        for (repository, ref), commit in _commits_of(release).items():
            services.git.hold(repository, ref, commit)


def _commits_of(release: Release) -> dict[tuple[str, str | None], str]:
    sources = [source for job in release.jobs for source in job.sources]
    sources = sources or [source for each in release.sources.values() for source in each]
    commits = defaultdict(set)
    for source in (each for each in sources if "git" in each and COMMIT.fullmatch(each.get("commit", ""))):
        # The first release's records name no ref.
        commits[source["git"], source.get("ref")].add(source["commit"])
    return {branch: found.pop() for branch, found in commits.items() if len(found) == 1}


def without_lower_versions(built: BuiltSet, target: str, history: History) -> BuiltSet:
    """Fail each job whose nightly is below a release in any target, or a nightly in `target`."""
    records = {upload.key: upload.record for upload in built.uploads}
    earlier = defaultdict(list)
    for each in _earlier_files(built.date, target, history):
        earlier[each.record["name"]].append(each)

    def reasons(job: ReleaseJob) -> Iterator[str]:
        for key in job.files:
            record = records.get(key)
            if not record or nightly_date_of(record["version"]) != built.date or key in there:
                continue
            for old in (each for each in earlier[record["name"]] if each.is_for_users_of(job, record)):
                if installers := installers_that_prefer(old.record["version"], record["version"]):
                    yield (
                        f"for {' and '.join(installers)}, {record['name']} {record['version']} sorts below "
                        f"{old.record['version']} in `{old.target}`. "
                        + (
                            _UNREAD
                            if is_on_line_of(old.record["version"], record["version"])
                            else _OUT_OF_DATE
                        )
                    )

    there = history[target].inventory if target in history else {}
    jobs = [
        job.model_copy(update={"status": "failed", "reason": reason})
        if (reason := next(reasons(job), ""))
        else job
        for job in built.jobs
    ]
    return replace(built, jobs=jobs)


@dataclass(frozen=True)
class _EarlierFile:
    target: str
    subdir: str
    record: RepodataRecord
    #: Empty if no release lists it.
    variants: set[str]

    def is_for_users_of(self, job: ReleaseJob, record: RepodataRecord) -> bool:
        """A variant may stay at an older version than the others, as for an old CUDA."""
        if self.subdir != job.platform and "noarch" not in (self.subdir, job.platform):
            return False
        return job.variant in self.variants if self.variants else _flavour(self.record) == _flavour(record)


def _earlier_files(date: str, target: str, history: History) -> Iterator[_EarlierFile]:
    for name, contents in history.items():
        owners = variants_by_file([job for release in contents.releases for job in release.jobs])
        for key, record in visible_records(contents.inventory).items():
            dated = nightly_date_of(record["version"])
            if not dated or (name == target and dated < date):
                yield _EarlierFile(name, subdir_of(key), record, owners.get(key, set()))


def _flavour(record: RepodataRecord) -> str:
    """The build string without its Python, hash, commit and number."""
    return re.sub(r"(py|np)\d*|[hg][0-9a-f]{7,}|(^|_)\d+$|_", "", record["build"])
