"""The last word on a package's run requirements, the same for one that is planned and one that is built."""

import re
from collections.abc import Sequence

from condabuild_tools.core import specs
from condabuild_tools.core.job import Job
from condabuild_tools.core.metadata import IndexJson
from condabuild_tools.core.package import Artifact


def final_index(index: IndexJson, job: Job, local: Sequence[Artifact]) -> IndexJson:
    """Return the index.json with its requirements narrowed by the job's constraints and nightly date."""
    final = index.copy()
    for key in ("depends", "constrains"):
        if key in final:
            final[key] = [for_nightly(spec, job, local) for spec in final[key]]
    required = {specs.name_of(spec) for spec in final.get("depends", [])}
    for constraint in job.constraints:
        if constraint.name in required and not constraint.from_pin:
            others = [spec for spec in final["depends"] if spec not in (constraint.name, constraint.spec)]
            final["depends"] = sorted([*others, constraint.spec])
    return final


def for_nightly(spec: str, job: Job, local: Sequence[Artifact]) -> str:
    """Pin a spec to this nightly's package where only its date keeps it from matching.

    1.0.dev20260101 sorts before 1.0, so `>=1.0` would refuse it.
    """
    if not job.relabel.nightly_date:
        return spec
    for artifact in local:
        version = str(artifact.index["version"])
        if (
            artifact.name == specs.name_of(spec)
            and job.would_take_undated(spec, version)
            and not specs.matches(spec, version)
        ):
            build_string = re.split(r"\s+", spec)[2:3]
            return " ".join([artifact.name, f"=={version}", *build_string])
    return spec
