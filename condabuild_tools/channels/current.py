"""Which release users get today. That goes by version and by yanks, and not by date alone."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from condabuild_tools.channels.channel import package_name_of
from condabuild_tools.channels.release_record import Install, Release, VariantPlatform, live
from condabuild_tools.core import specs
from condabuild_tools.core.archive import is_package
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.versions import is_above, is_prerelease

#: An install command, with the release that it gives.
Current = tuple[Release, Install]
#: By a release's id, what is left of its installs for one variant and platform after the yanks.
_Usable = Mapping[str, Sequence[Install]]


class _Choice(NamedTuple):
    """The release that gives a package to the users of one Python."""

    release_id: str
    python: str | None
    name: str


def by_precedence(releases: Sequence[Release], name: str | None = None) -> list[Release]:
    """Sort releases by date, but put a maintenance release before those with higher versions.

    With `name`, only that package's versions count.
    """
    if all(release.is_nightly for release in releases):
        return list(releases)
    ranked: list[Release] = []
    versions = {release.id: release.versions for release in releases}
    for release in releases:
        own = {} if release.is_nightly else versions[release.id]
        own = {place: version for place, version in own.items() if name in (None, place[1])}
        higher = (n for n, other in enumerate(ranked) if _outranks(versions[other.id], own))
        ranked.insert(next(higher, len(ranked)), release)
    return ranked


def _outranks(first: Mapping[tuple[str, str], str], second: Mapping[tuple[str, str], str]) -> bool:
    return any(is_above(first[place], version) for place, version in second.items() if place in first)


def overlapping(release: Release, releases: Sequence[Release]) -> list[Release]:
    """Return those that have one of this release's packages."""
    names = release.package_names
    return [each for each in releases if each.id == release.id or each.package_names & names]


def last_release(releases: Sequence[Release], hint: str) -> Release:
    """Return the last of some live releases, for a command that names none. Fail if it is not the highest."""
    last = releases[-1]
    if (highest := by_precedence(overlapping(last, releases))[-1]) is not last:
        raise RecipesError(f"the last release is {last.title}, but {highest.title} is higher", hint=hint)
    return last


def current_installs(releases: Sequence[Release], yanked: Collection[str]) -> list[Current]:
    """Return the installs that users get today, each cut down to the packages for which that is so.

    First come the plain commands, for each variant and platform with the highest release first. Then come
    those that ask for a lower version, which have a `line`.
    """
    ranked = by_precedence(live(releases))
    rankings = {
        name: by_precedence([each for each in live(releases) if name in each.package_names], name)
        for name in sorted({name for release in ranked for name in release.package_names})
    }
    plain: list[Current] = []
    on_lines: list[Current] = []
    for pair in sorted({pair for release in ranked for pair in release.variant_platforms}):
        usable = {release.id: _unyanked(release, pair, yanked) for release in ranked}
        highest: set[_Choice] = set()
        for name, ranking in rankings.items():
            highest |= _highest(name, ranking, ranked, pair, usable)
        plain += _installs(highest, reversed(ranked), usable)
        on_lines += _lines(ranked, rankings, pair, usable, highest)
    return plain + on_lines


def _highest(
    name: str, ranking: Sequence[Release], ranked: Sequence[Release], pair: VariantPlatform, usable: _Usable
) -> set[_Choice]:
    """Choose the release that gives a package. A Python whose files are yanked gets an earlier one."""
    offers = [
        (release, install.python)
        for release in reversed(ranking)
        for install in usable[release.id]
        if name in install.packages
    ]
    if not offers:
        return set()
    top = offers[0][0]
    later = (each for each in ranked if each.order > top.order and usable[each.id])
    if any(_drops(each, top, name, pair) for each in later):
        return set()
    pythons = {install.python for install in top.installs_for(pair)}
    first = {python: release.id for release, python in reversed(offers) if python in pythons}
    return {_Choice(release_id, python, name) for python, release_id in first.items()}


def _drops(later: Release, earlier: Release, name: str, pair: VariantPlatform) -> bool:
    """Say whether a nightly shows that a package is no longer built, as when its recipe was deleted."""
    if later.name or earlier.name or any(name in each.packages for each in later.installs_for(pair)):
        return False
    authors = {
        each.workspace and (each.workspace.repository or each.workspace.folder) for each in (later, earlier)
    }
    is_one_series = (len(authors) == 1 and None not in authors) or later.package_names & earlier.package_names
    makers = {
        job.recipe
        for job in earlier.jobs
        for key in job.files
        if is_package(Path(key)) and package_name_of(key) == name
    }
    return bool(is_one_series) and makers.isdisjoint(later.other_recipes)


def _installs(chosen: Collection[_Choice], releases: Iterable[Release], usable: _Usable) -> Iterator[Current]:
    for release in releases:
        for install in usable[release.id]:
            if names := [n for n in install.packages if _Choice(release.id, install.python, n) in chosen]:
                yield release, _asking(_only(install, names) or install, [])


def _lines(
    ranked: Sequence[Release],
    rankings: Mapping[str, Sequence[Release]],
    pair: VariantPlatform,
    usable: _Usable,
    highest: Collection[_Choice],
) -> Iterator[Current]:
    """Yield the highest release of each maintenance line, and each package's last final release."""
    undated = {
        name: [each for each in ranking if not each.is_nightly and _gives(usable[each.id], name)]
        for name, ranking in rankings.items()
    }
    plain = {(each.release_id, each.name) for each in highest}
    lines = {}
    for line in (each.line for release in ranked for each in release.installs_for(pair) if each.line):
        name = specs.name_of(line[0])
        # It need not have had the line itself: it may have been the highest when it was published.
        head = next((each for each in reversed(undated[name]) if _is_on(line, each, pair.variant)), None)
        # A candidate that nightlies hide has its exact version as its line, which the next release ends.
        if head and (head.id, name) not in plain and ("==" not in line[0] or head is undated[name][-1]):
            lines[head.id] = line
    finals = {(_last_final(name, releases, pair.variant), name) for name, releases in undated.items()} - plain
    for release in ranked:
        for install in usable[release.id]:
            if release.id in lines:
                yield release, _asking(install, lines[release.id])
            elif names := [name for name in install.packages if (release.id, name) in finals]:
                rest = _only(install, names) or install
                typed = (name for name in names if name not in rest.implied)
                yield release, _asking(rest, [f"{n}=={release.versions[pair.variant, n]}" for n in typed])


def _last_final(name: str, ranking: Sequence[Release], variant: str) -> str | None:
    versions = ((each.id, each.versions.get((variant, name))) for each in reversed(ranking) if each.name)
    return next(
        (release_id for release_id, version in versions if version and not is_prerelease(version)), None
    )


def _gives(installs: Iterable[Install], name: str) -> bool:
    return any(name in install.packages for install in installs)


def _is_on(line: Sequence[str], release: Release, variant: str) -> bool:
    versions = [release.versions.get((variant, specs.name_of(spec))) for spec in line]
    return all(version and specs.matches(spec, version) for spec, version in zip(line, versions, strict=True))


def _unyanked(release: Release, pair: VariantPlatform, yanked: Collection[str]) -> list[Install]:
    """Return what is left of its installs. A yanked package that no other one requires leaves alone."""
    left = []
    for install in release.installs_for(pair):
        gone = {package_name_of(key) for key in install.takes if key in yanked and key in install.expects}
        is_needed = install.required is None or not gone.isdisjoint(install.required)
        rest = (
            install if is_needed else _only(install, [each for each in install.packages if each not in gone])
        )
        if rest and not rest.takes_any(yanked):
            left.append(rest)
    return left


def _only(install: Install, names: Sequence[str]) -> Install | None:
    """Cut an install down to some of its packages. None if it takes another to choose the variant."""
    others = set(install.packages).difference(names)
    if not others:
        return install
    if not names or not others.isdisjoint(map(specs.name_of, install.selectors)):
        return None
    kept = {
        "packages": list(names),
        "implied": [],
        "expects": [key for key in install.expects if package_name_of(key) not in others],
        "takes": [key for key in install.takes if package_name_of(key) not in others],
    }
    return install.model_copy(update=kept)


def _asking(install: Install, line: list[str]) -> Install:
    return install.model_copy(update={"line": line})
