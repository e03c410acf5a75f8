"""Which release users get today. That goes by version and by yanks, and not by date alone."""

from collections.abc import Collection, Sequence

from condabuild_tools.channels.release_record import Install, Release, VariantPlatform, live


def by_precedence(releases: Sequence[Release]) -> list[Release]:
    """Sort releases by date, but put a maintenance release before those with higher versions."""
    ranked: list[Release] = []
    for release in releases:
        higher = (n for n, other in enumerate(ranked) if release.line and outranks(other, release))
        ranked.insert(next(higher, len(ranked)), release)
    return ranked


def outranks(release: Release, other: Release) -> bool:
    """Say whether a release has a higher version of one of the other's packages, for the same variant."""
    from rattler import Version

    theirs = other.versions
    return any(
        Version(version) > Version(theirs[place])
        for place, version in release.versions.items()
        if place in theirs
    )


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
