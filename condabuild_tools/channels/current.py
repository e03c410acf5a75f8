"""Which release users get today. That goes by version and by yanks, and not by date alone."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from condabuild_tools.channels.release_record import Install, Release, VariantPlatform, live
from condabuild_tools.core import specs
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.versions import is_above, is_prerelease

#: An install command, with the release that it gives.
Current = tuple[Release, Install]


def by_precedence(releases: Sequence[Release]) -> list[Release]:
    """Sort releases by date, but put a maintenance release before those with higher versions."""
    ranked: list[Release] = []
    versions = {release.id: release.versions for release in releases}
    for release in releases:
        own = {} if release.is_nightly else versions[release.id]
        higher = (n for n, other in enumerate(ranked) if _outranks(versions[other.id], own))
        ranked.insert(next(higher, len(ranked)), release)
    return ranked


def _outranks(first: Mapping[tuple[str, str], str], second: Mapping[tuple[str, str], str]) -> bool:
    return any(is_above(first[place], version) for place, version in second.items() if place in first)


def overlapping(release: Release, releases: Sequence[Release]) -> list[Release]:
    """Return those that have one of this release's packages."""
    names = release.package_names
    return [each for each in releases if each is release or each.package_names & names]


def last_release(releases: Sequence[Release], hint: str) -> Release:
    """Return the last of some live releases, for a command that names none. Fail if it is not the highest."""
    last = releases[-1]
    if (highest := by_precedence(overlapping(last, releases))[-1]) is not last:
        raise RecipesError(f"the last release is {last.title}, but {highest.title} is higher", hint=hint)
    return last


def current_installs(releases: Sequence[Release], yanked: Collection[str]) -> list[Current]:
    """Return the installs that users get today, none of which takes a yanked file.

    First come the plain commands, for each variant and platform with the highest release first. Then come
    those that ask for a lower version, which have a `line`.
    """
    ranked = by_precedence(live(releases))
    plain: list[Current] = []
    on_lines: list[Current] = []
    for pair in sorted({pair for release in ranked for pair in release.variant_platforms}):
        usable = [release for release in ranked if _unyanked(release, pair, yanked)]
        highest = list(_highest(usable, pair, yanked))
        plain += highest
        for head, line in _lines(usable, pair):
            if all(head is not release for release, _ in highest):
                on_lines += ((head, _asking(each, line)) for each in _unyanked(head, pair, yanked))
    return plain + on_lines


def _highest(ranked: Sequence[Release], pair: VariantPlatform, yanked: Collection[str]) -> Iterator[Current]:
    """Yield the installs of each release that is the highest for one of its packages."""
    names: set[str] = set()
    nightlies: list[Release] = []
    lacking: set[str | None] = set()
    for release in reversed(ranked):
        own = {name for install in release.installs_for(pair) for name in install.packages}
        # What a later nightly no longer has, as a deleted recipe, is nobody's concern.
        is_replaced = not release.name and any(_continues(each, release) for each in nightlies)
        if own - names and not is_replaced:
            names |= own
            nightlies += [] if release.name else [release]
            lacking |= {install.python for install in release.installs_for(pair)}
        # A Python whose files are yanked gets an earlier release's.
        installs = [each for each in _unyanked(release, pair, yanked) if each.python in lacking]
        lacking -= {install.python for install in installs}
        yield from ((release, _asking(install, [])) for install in installs)


def _continues(later: Release, earlier: Release) -> bool:
    """Say whether two nightlies are of one series, and not of two workspaces."""
    authors = {
        each.workspace and (each.workspace.repository or each.workspace.folder) for each in (later, earlier)
    }
    return (len(authors) == 1 and None not in authors) or bool(later.package_names & earlier.package_names)


def _lines(ranked: Sequence[Release], pair: VariantPlatform) -> list[tuple[Release, list[str]]]:
    """Return each maintenance line with its highest release, and the last final release as a line."""
    undated = [release for release in ranked if not release.is_nightly]
    found = {}
    finals = [each for each in undated if each.name and not any(map(is_prerelease, each.versions.values()))]
    if finals:
        install = finals[-1].installs_for(pair)[0]
        versions = {name: finals[-1].versions.get((pair.variant, name)) for name in install.packages}
        line = [f"{name}=={version}" for name, version in versions.items() if name not in install.implied]
        found[finals[-1].id] = finals[-1], line
    for line in (each.line for release in undated for each in release.installs_for(pair) if each.line):
        # It need not have had the line itself: it may have been the highest when it was published.
        head = next((each for each in reversed(undated) if _is_on(line, each, pair.variant)), None)
        # A candidate that nightlies hide has its exact version as its line, which the next release ends.
        if head and ("==" not in line[0] or head is overlapping(head, undated)[-1]):
            found[head.id] = head, line
    return list(found.values())


def _is_on(line: Sequence[str], release: Release, variant: str) -> bool:
    versions = [release.versions.get((variant, specs.name_of(spec))) for spec in line]
    return all(version and specs.matches(spec, version) for spec, version in zip(line, versions, strict=True))


def _unyanked(release: Release, pair: VariantPlatform, yanked: Collection[str]) -> list[Install]:
    return [install for install in release.installs_for(pair) if not install.takes_any(yanked)]


def _asking(install: Install, line: list[str]) -> Install:
    return install.model_copy(update={"line": line})
