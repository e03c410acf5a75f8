"""Which release users get today. That goes by version and by yanks, and not by date alone."""

from collections.abc import Collection, Mapping, Sequence

from condabuild_tools.channels.release_record import Install, Release, VariantPlatform, live
from condabuild_tools.core.versions import is_above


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


def current_installs(releases: Sequence[Release], yanked: Collection[str]) -> list[tuple[Release, Install]]:
    """Return the installs that users get today.

    First come those of each variant and platform's highest release with no yanked file. Then come those of
    each maintenance line, which have a `line`.
    """
    highest: dict[VariantPlatform, Release] = {}
    lines: dict[tuple[VariantPlatform, str], Release] = {}
    for release in by_precedence(live(releases)):
        spoiled = {each.variant_platform for each in release.installs if each.takes_any(yanked)}
        for pair in sorted(release.variant_platforms - spoiled):
            highest[pair] = release
            if release.line:
                lines[pair, release.line] = release
    # Once all above it are gone, a maintenance release is what the plain command gives.
    plain = [
        (release, install.model_copy(update={"line": []}))
        for pair, release in highest.items()
        for install in release.installs_for(pair)
    ]
    return plain + [
        (release, install)
        for (pair, _), release in lines.items()
        if highest[pair] != release
        for install in release.installs_for(pair)
        if install.line
    ]
