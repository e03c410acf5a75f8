"""The least that a user must type to get one variant's packages and not its rivals'."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from condabuild_tools.channels.index.repodata_patches import satisfies
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.specs import name_of


def implied_packages(own: Sequence[RepodataRecord], rivals: Sequence[RepodataRecord]) -> list[str]:
    """Name each package that another requires at this very version, and in no rival's build."""
    versions = {record["name"]: record["version"] for record in own}
    required = {spec for record in own for spec in record.get("depends", []) if name_of(spec) in versions}
    pins = (spec for spec in required if versions[name_of(spec)] in spec)
    return sorted({name_of(spec) for spec in pins if not any(satisfies(rival, spec) for rival in rivals)})


def build_selectors(
    own: Sequence[RepodataRecord], rivals: Sequence[RepodataRecord], variant: str
) -> list[str]:
    """Return a spec with a build string for each package that a rival has too."""
    selectors = []
    for record in own:
        if others := {rival["build"] for rival in rivals if rival["name"] == record["name"]}:
            selectors.append(f"{record['name']} * {_lasting_pattern(record['build'], others, variant)}")
    return selectors


def _lasting_pattern(build: str, others: set[str], variant: str) -> str:
    """Match a build and its respins, which have another number or hash, but none of the `others`."""
    unnumbered = re.sub(r"(?<![^_])\d+(?![^_])", "*", build)
    unhashed = re.sub(r"[hg][0-9a-f]{7,}(?![^_])", "*", unnumbered)
    for glob in (f"*{variant.replace('-', '_')}*", unhashed, unnumbered):
        if fnmatchcase(build, glob) and not any(fnmatchcase(other, glob) for other in others):
            return glob
    # No glob tells mkl_0 from mkl_debug_0, but conda also takes a regular expression.
    pattern = "^" + unnumbered.replace("*", r"\d+") + "$"
    return build if any(re.match(pattern, other) for other in others) else pattern
