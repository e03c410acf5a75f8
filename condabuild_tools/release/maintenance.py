"""How users ask for a release that is below the channel's highest version, as 1.0.1 is after 1.1.0."""

import re
from collections.abc import Mapping

from condabuild_tools.channels.channel import subdir_of
from condabuild_tools.channels.release_record import Install
from condabuild_tools.core import specs
from condabuild_tools.core.metadata import RepodataRecord
from condabuild_tools.core.versions import is_above, nightly_date_of


def on_its_line(
    install: Install, records: Mapping[str, RepodataRecord], owners: Mapping[str, set[str]]
) -> Install:
    """Give an install the specs that keep it from higher versions. A nightly gets none: it must be highest.

    `records` are the channel's with the release's own, and `owners` the variants of those that have a record.
    """
    own = {records[key]["name"]: records[key]["version"] for key in install.expects if key in records}
    if any(map(nightly_date_of, own.values())):
        return install
    higher: dict[str, set[str]] = {}
    for key, record in records.items():
        name = record["name"]
        is_rival = subdir_of(key) in (install.platform, "noarch") and install.variant in owners.get(
            key, [install.variant]
        )
        if name in own and is_rival and is_above(record["version"], own[name]):
            higher.setdefault(name, set()).add(record["version"])
    line = (_spec(name, own[name], versions) for name, versions in sorted(higher.items()))
    return install.model_copy(update={"line": list(filter(None, line))})


def _spec(name: str, version: str, higher: set[str]) -> str | None:
    """None if a higher release is on the same line, since a line's versions only go up too."""
    numbers = re.match(r"(\d+!)?[\d.]*", version)
    parts = numbers[0].rstrip(".").split(".") if numbers else []
    for length in range(2, max(len(parts), 3)):
        prefix = ".".join(parts[:length])
        if not prefix or not specs.matches(f"{name}={prefix}", version):
            break
        rivals = [each for each in higher if specs.matches(f"{name}={prefix}", each)]
        if not rivals:
            return f"{name}={prefix}"
        # For conda, 1.1.0.dev20260301 is above 1.1.0rc1.
        if all(map(nightly_date_of, rivals)):
            return f"{name}=={version}"
    return None
