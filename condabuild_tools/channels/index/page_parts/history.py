"""The page's list of releases: what each was built from, how its tests went, and its files."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from condabuild_tools.channels.index.page_parts.contents import Contents
from condabuild_tools.channels.index.page_parts.downloads import Download
from condabuild_tools.channels.release_record import Release, VariantPlatform, variant_states
from condabuild_tools.channels.yanks import Yanks, reasons_for
from condabuild_tools.core.versions import natural_order

#: The newest this many are shown, and any older one that users still get.
RELEASES_SHOWN = 60
#: What users get today is always listed file by file. Other releases are, newest first, up to this total.
FILES_LISTED = 600
#: The hosts that are known to show a commit at REPOSITORY/commit/HASH.
_FORGE = re.compile(r"(https://(?:github\.com|gitlab\.com|codeberg\.org)/[\w./-]+?)(?:\.git)?/?", re.ASCII)
_STATES = {"failed": "held back", "withdrawn": "rolled back", "pruned": "pruned"}


@dataclass(frozen=True)
class Source:
    recipes: list[str]
    #: A repository, folder or archive.
    origin: str
    #: A commit, or an archive's SHA-256.
    digest: str
    commit_url: str


@dataclass(frozen=True)
class VariantRow:
    name: str
    state: str
    #: The key of its environment.yml, if that can still be installed.
    environment: str
    files: list[Download]


@dataclass(frozen=True)
class ReleaseRow:
    release: Release
    day: str
    #: The name and version of each package, the largest first.
    packages: list[str]
    #: `current`, `yanked` and the like.
    marks: list[str]
    yank_reasons: list[str]
    problems: list[str]
    quiet_nights: list[str]
    sources: list[Source]
    outcomes: dict[str, int]
    #: Each test that did not simply pass: its outcome, its name, and its package or a downstream's install.
    unusual_tests: list[tuple[str, str, str]]
    variants: list[VariantRow]
    unlisted_files: int


def history(contents: Contents) -> list[ReleaseRow]:
    """Return a row for each release to show, newest first."""
    current: dict[str, set[VariantPlatform]] = defaultdict(set)
    latest = set()
    for release, install in (pair for project in contents.projects for pair in project.installs):
        current[release.id].add(install.variant_platform)
        if not install.line:
            latest.add(release.id)
    newest_first = enumerate(reversed(contents.releases))
    shown = [release for n, release in newest_first if n < RELEASES_SHOWN or release.id in current]
    room = FILES_LISTED - sum(len(_keys_for(each, current.get(each.id, ()))) for each in shown)
    rows = []
    for release in shown:
        listed = _keys_for(release, current.get(release.id, ()))
        if not release.deleted:
            room -= len(release.keys - listed)
            listed = release.keys if room >= 0 else listed
        marks = ["current"] if release.id in latest else ["maintenance"] if release.id in current else []
        rows.append(_row(release, marks, listed, contents.yanks))
    return rows


def _keys_for(release: Release, pairs: Collection[VariantPlatform]) -> set[str]:
    if not pairs:
        return set()
    taken = {key for each in release.installs if each.variant_platform in pairs for key in each.expects}
    return release.keys & {key for job in release.jobs if taken.intersection(job.files) for key in job.files}


def _row(release: Release, marks: list[str], listed: set[str], yanks: Yanks) -> ReleaseRow:
    reasons = reasons_for(release, yanks)
    tests = _tests(release)
    left_out = [f"{job.id}: {job.reason or job.status}" for job in release.jobs if job.status != "published"]
    problems = release.problems if release.state == "failed" else left_out
    by_size = sorted(release.files, key=lambda file: -file.size)
    return ReleaseRow(
        release=release,
        day=date.fromisoformat(release.date).isoformat(),
        packages=list(
            dict.fromkeys(f"{file.name} {file.version}" for file in by_size if file.kind == "conda")
        ),
        marks=[*marks, *(["yanked"] if reasons else []), *filter(None, [_STATES.get(release.state)])],
        yank_reasons=reasons,
        problems=list(dict.fromkeys(problem.partition("\n")[0] for problem in problems)),
        quiet_nights=_spans(release.unchanged_on),
        sources=_sources(release),
        outcomes=dict(Counter(outcome for outcome, *_ in tests).most_common()),
        unusual_tests=sorted({test[:3] for test in tests if test[0] != "passed"}),
        variants=list(_variants(release, listed, yanks)),
        unlisted_files=0 if release.deleted else len(release.keys - listed),
    )


def _tests(release: Release) -> list[tuple[str, str, str, str]]:
    """Return each test's outcome, name, subject and platform, once even if variants share the package."""
    tests = []
    for job in release.jobs:
        for test in job.tests:
            subject = test.get("install") or test.get("package", "")
            tests.append((test.get("outcome", ""), test.get("name", ""), subject, job.platform))
    return list(dict.fromkeys(tests))


def _variants(release: Release, listed: set[str], yanks: Yanks) -> Iterator[VariantRow]:
    states, installs = variant_states(release), release.main_installs()
    files = [Download(each.key, each.size, each.key in yanks) for each in release.files if each.key in listed]
    keys: dict[str, set[str]] = defaultdict(set)
    for job in release.jobs:
        keys[job.variant].update(job.files)
    for name in sorted(states, key=natural_order):
        is_whole = release.state == "live" and name in installs and not installs[name].takes_any(yanks)
        own = keys[name].union(*(each.takes for each in release.installs if each.variant == name))
        yield VariantRow(
            name=name,
            state="yanked" if states[name] == "published" and yanks.keys() & own else states[name],
            environment=f"{release.folder}/{name}/environment.yml" if is_whole else "",
            files=sorted((file for file in files if file.key in own), key=lambda file: file.key),
        )


def _sources(release: Release) -> list[Source]:
    """List each source once, commits first. Older records have sources by recipe, and not by job."""
    records = [(job.recipe, source) for job in release.jobs for source in job.sources]
    told = {recipe for recipe, _ in records}
    records += [(name, each) for name, own in release.sources.items() if name not in told for each in own]
    recipes: dict[tuple[bool, str, str], set[str]] = defaultdict(set)
    for recipe, source in records:
        origin = source.get("git") or source.get("path") or source.get("file", "")
        recipes["commit" not in source, origin, source.get("commit") or source.get("sha256", "")].add(recipe)
    return [
        Source(sorted(names), origin, digest, _commit_url(origin, digest))
        for (_, origin, digest), names in sorted(recipes.items())
    ]


def _commit_url(repository: str, commit: str) -> str:
    found = _FORGE.fullmatch(repository)
    return f"{found[1]}/commit/{commit}" if found and re.fullmatch("[0-9a-f]+", commit) else ""


def _spans(dates: Sequence[str]) -> list[str]:
    """Write runs of dates as `FIRST to LAST`."""
    runs: list[list[date]] = []
    for day in sorted(set(map(date.fromisoformat, dates))):
        if runs and (day - runs[-1][-1]).days == 1:
            runs[-1].append(day)
        else:
            runs.append([day])
    return [f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
