"""Which release users get today. That goes by version and by yanks, and not by date alone."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from condabuild_tools.channels.release_record import Install, Release, VariantPlatform, live
from condabuild_tools.core import specs
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.versions import is_above


def by_project(releases: Sequence[Release]) -> list[list[Release]]:
    """Group releases that have packages in common. The group with the last release comes last."""
    groups: list[set[str]] = []
    for own in (release.package_names for release in releases):
        joined = own.union(*(group for group in groups if group & own))
        groups = [group for group in groups if not group & own] + [joined]
    return [[release for release in releases if release.package_names & group] for group in groups if group]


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


def last_release(releases: Sequence[Release], hint: str) -> Release:
    """Return the last of some live releases, for a command that names none. Fail if it is not the highest."""
    last = releases[-1]
    if (highest := by_precedence(releases)[-1]) != last and highest.package_names & last.package_names:
        raise RecipesError(f"the last release is {last.title}, but {highest.title} is higher", hint=hint)
    return last


def current_installs(releases: Sequence[Release], yanked: Collection[str]) -> list[tuple[Release, Install]]:
    """Return the installs that users get today.

    First come those of each variant and platform's highest release with no yanked file. Then come those of
    named releases of other packages, and of maintenance lines, which have a `line`.
    """
    pairs = sorted({pair for release in live(releases) for pair in release.variant_platforms})
    projects = [by_precedence(project) for project in reversed(by_project(live(releases)))]
    plain: list[tuple[Release, Install]] = []
    on_lines: list[tuple[Release, Install]] = []
    served = set()
    for project in projects:
        for pair in pairs:
            highest = list(_highest(project, pair, yanked))
            # The last nightly of a recipe that has been deleted is nobody's concern.
            if highest and (highest[0][0].name or pair not in served):
                served.add(pair)
                plain += highest
                usable = [each for each in project if _unyanked(each, pair, yanked)]
                on_lines += (each for each in _on_lines(usable, pair) if not each[1].takes_any(yanked))
    return plain + on_lines


def _highest(
    ranked: Sequence[Release], pair: VariantPlatform, yanked: Collection[str]
) -> Iterator[tuple[Release, Install]]:
    """Yield the highest usable release's installs. A Python whose files are yanked gets an earlier one's."""
    usable = [release for release in reversed(ranked) if _unyanked(release, pair, yanked)]
    lacking = {install.python for install in usable[0].installs_for(pair)} if usable else set()
    for release in usable:
        installs = [each for each in _unyanked(release, pair, yanked) if each.python in lacking]
        lacking -= {install.python for install in installs}
        yield from ((release, install.model_copy(update={"line": []})) for install in installs)


def _unyanked(release: Release, pair: VariantPlatform, yanked: Collection[str]) -> list[Install]:
    return [install for install in release.installs_for(pair) if not install.takes_any(yanked)]


def _on_lines(ranked: Sequence[Release], pair: VariantPlatform) -> Iterator[tuple[Release, Install]]:
    """Yield the installs of each line's highest release, unless that is the highest of all."""
    lines = {tuple(each.line) for release in ranked for each in release.installs_for(pair) if each.line}
    finished = [release for release in ranked if not release.is_nightly]
    for line in sorted(lines):
        # It need not have had the line itself: it may have been the highest when it was published.
        head = next((each for each in reversed(finished) if _is_on(line, each, pair.variant)), None)
        # A candidate that nightlies hide has its exact version as its line, which the next release ends.
        is_ended = "==" in line[0] and head is not finished[-1]
        if head and head is not ranked[-1] and not is_ended:
            yield from (
                (head, each.model_copy(update={"line": list(line)})) for each in head.installs_for(pair)
            )


def _is_on(line: Sequence[str], release: Release, variant: str) -> bool:
    versions = [release.versions.get((variant, specs.name_of(spec))) for spec in line]
    return all(version and specs.matches(spec, version) for spec, version in zip(line, versions, strict=True))
