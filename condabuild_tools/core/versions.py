"""Compares versions as conda does and as pip does, and chooses a nightly's so that it goes up for both."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from condabuild_tools.core.errors import InputError

if TYPE_CHECKING:
    from packaging.version import Version as PipVersion

_NIGHTLY = re.compile(r"\.dev(\d{8})$")
# A letter with no number is a final release, as in OpenSSL's 1.1.1a and tzdata's 2026b. pip sees an alpha.
_LETTER = re.compile(r"^[\d.!]*\d[a-z](\.|$)")
_UNRELEASED = re.compile(r"(?<=\d)(a0|\.dev\d*)(?![\w.])")
_PRERELEASE = re.compile(r"dev|rc|alpha|beta|pre|\d[._]?[abc]\d", re.IGNORECASE)


def nightly_date_of(version: str) -> str | None:
    found = _NIGHTLY.search(version)
    return found[1] if found else None


def check_not_in_future(date: str) -> None:
    """Refuse a nightly's date that has come neither in UTC nor here."""
    today = f"{max(datetime.now(UTC).date(), datetime.now().date()):%Y%m%d}"
    if date > today:
        raise InputError(
            f"the date {date} is in the future, and its nightly would outrank every one until then",
            hint=f"Today is {today}. Correct --date, or this machine's clock.",
        )


def undated(version: str) -> str:
    return _NIGHTLY.sub("", version)


def as_released(text: str) -> str:
    """Drop each `a0` and `.devN` from a version or a spec. A nightly's date takes their place."""
    return _UNRELEASED.sub("", text)


def is_prerelease(version: str) -> bool:
    return bool(nightly_date_of(version) or _PRERELEASE.search(version.partition("+")[0]))


def is_above(version: str, other: str) -> bool:
    """Say whether conda takes `version` for the higher one."""
    from rattler import Version

    return Version(version) > Version(other)


def is_same(version: str, other: str) -> bool:
    """Say whether two texts spell one version, as 1.0 and 1.0.0 do."""
    parsed = _for_pip(version)
    return version == other or (parsed is not None and parsed == _for_pip(other))


def installers_that_prefer(other: str, version: str) -> list[str]:
    """Name those of conda and pip for which `version` is no upgrade from `other`."""
    ours, theirs = _for_pip(version), _for_pip(other)
    prefers = {"conda": not is_above(version, other), "pip": bool(ours and theirs and ours <= theirs)}
    return [installer for installer, does in prefers.items() if does]


def nightly_version(stated: str, date: str, published: Collection[str]) -> str:
    """Return the version of the nightly of `date`, for a recipe that says `stated`.

    That is STATED.devDATE, unless it would not be above the `published` versions of its line, which are
    those with the same first two numbers. A higher line is a mistake in the recipe, which the gate reports.
    """
    line = [each for each in published if is_on_line_of(stated, each)]
    earlier = [each for each in line if (nightly_date_of(each) or "") < date]
    candidates = [f"{stem}.dev{date}" for stem in _stems(stated, earlier)]
    # A rerun keeps its version, whatever was released since.
    if rerun := [each for each in candidates if each in line]:
        return rerun[-1]
    rising = [each for each in candidates if not any(installers_that_prefer(old, each) for old in earlier)]
    if _for_pip(stated):
        rising = list(filter(_for_pip, rising))
    return (rising or candidates)[0]


def is_on_line_of(version: str, other: str) -> bool:
    return _line_of(version) == _line_of(other)


def _stems(stated: str, earlier: Collection[str]) -> Iterator[str]:
    """Yield what may stand before `.devDATE`, the least change first."""
    from rattler import Version

    yield stated
    if parsed := _for_pip(stated):
        yield _spelled(parsed, parsed.post)
    for version in sorted(earlier, key=lambda each: (Version(each), each)):
        if not (parsed := _for_pip(version)):
            yield undated(version) if nightly_date_of(version) else f"{version}.post1"
            continue
        if parsed.dev is not None:
            yield _spelled(parsed, parsed.post)
        yield _spelled(parsed, (parsed.post or 0) + 1)
        if re.search(r"\dpost", version):
            # With no dot, as it is spelled, since conda puts 1.0post1 above every 1.0.postN.
            post = (parsed.post or 0) + (parsed.dev is None)
            yield _spelled(parsed, post).replace(".post", "post")


def _spelled(version: "PipVersion", post: int | None) -> str:
    """With a dot before `rc`, or conda would put it below the `.dev` versions that came before it."""
    pre = f".{version.pre[0]}{version.pre[1]}" if version.pre else ""
    return f"{version.base_version}{pre}{'' if post is None else f'.post{post}'}"


def _line_of(version: str) -> tuple[int, ...]:
    """The epoch and the first two numbers."""
    found = re.match(r"(?:(\d+)!)?v?(\d*)(?:\.(\d+))?", version)
    return tuple(int(number or 0) for number in found.groups()) if found else ()


def _for_pip(version: str) -> "PipVersion | None":
    from packaging.version import InvalidVersion, Version

    if _LETTER.search(version):
        return None
    try:
        return Version(version)
    except InvalidVersion:
        return None


def natural_order(text: str) -> list[str | int]:
    """Sort numbers by value, so that 3.9 comes before 3.10, and cu92 before cu102."""
    return [int(part) if n % 2 else part for n, part in enumerate(re.split(r"([0-9]{1,18})", text))]
