"""Questions about match specs and package filenames."""

import functools
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rattler import MatchSpec

_NAME = re.compile(r"\s*(?:\S+::)?([\w.+-]*)")
_EXACT = re.compile(r"[\w.+-]+ [\w.+!]+ [\w.+]+")


def name_of(spec: str) -> str:
    """Return the package name of a spec, in lower case and without its channel."""
    match = _NAME.match(spec)
    return match[1].lower() if match else ""


def is_exact(spec: str) -> bool:
    """Say whether a spec names one build: `name version build`."""
    return bool(_EXACT.fullmatch(spec))


@functools.cache
def parse(spec: str) -> "MatchSpec":
    """Read a spec as leniently as conda does. Raises ValueError."""
    from rattler import MatchSpec

    try:
        return MatchSpec(spec, strict=False)
    except Exception as error:
        raise ValueError(f"`{spec}` is not a match spec ({error})") from None


def as_prefix(spec: str) -> str:
    """Turn `mkl 2022.2` into `mkl 2022.2.*`, which is what it means in a recipe or variant."""
    return re.sub(r"^([\w.+-]+)\s+(\d[\w.!]*)(?<!\.)(?=\s+\S*\*|$)", r"\1 \2.*", spec.strip())


def matches(spec: str, version: str, build: str | None = None) -> bool:
    """Say whether a package of the spec's name satisfies it; with no `build`, by version alone."""
    if spec == name_of(spec):
        return True
    from rattler import BuildString, PackageRecord, Version, VersionSpec

    parsed = parse(spec)
    if build is None:
        return parsed.version is None or VersionSpec(parsed.version).matches(Version(version))
    return parsed.matches(
        PackageRecord(name_of(spec), version, BuildString.new_unchecked(build), 0, "noarch")
    )


def version_in(pin: str) -> str:
    """Return `3.12` for the pin `3.12.* *_cpython`."""
    return pin.strip().partition(" ")[0].removesuffix(".*")


def stands_for(wanted: str, pin: str) -> bool:
    """`3.12` stands for what conda-forge writes as `3.12.* *_cpython`."""
    return wanted.lower() in (pin.lower(), version_in(pin))


def key_for(package: str) -> str:
    """The key that pins a package."""
    return re.sub(r"[-.]", "_", package)
