"""Decides for which platform a noarch package is built, and whether its job's id names that platform."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from condabuild_tools.core import platforms
from condabuild_tools.core.job import Job, subdir_in

#: Of a noarch recipe's packages, those for the first of these have no platform in their jobs' ids.
_PLAIN_ID_FIRST = ("linux-64", "win-64", *platforms.KNOWN)
_HASH = re.compile("h[0-9a-f]{7}")


def placed(job: Job, preferred: Sequence[str], jobs_on: Callable[[str], list[Job]]) -> Job:
    """Return the job that builds a job's packages. A noarch one gives way to a `preferred` platform's."""
    if subdir_in(job.id):
        return job

    def noarch_on(subdir: str) -> list[Job]:
        return [each for each in jobs_on(subdir) if not subdir_in(each.id)]

    offered = (each for subdir in preferred for each in noarch_on(subdir))
    chosen = next((each for each in offered if _can_stand_in(each, job)), job)
    # Which package has the plain id must not depend on the machine.
    usual = next(filter(None, map(noarch_on, _PLAIN_ID_FIRST)), [chosen])
    if any(_can_stand_in(each, chosen) for each in usual):
        return chosen
    return replace(chosen, id=f"{chosen.id}/{chosen.subdir}")


def _can_stand_in(other: Job, job: Job) -> bool:
    """Whether it makes all of the job's packages, with the same virtual requirements such as `__win`."""

    def packages(maker: Job) -> Iterator[tuple[str, ...]]:
        for output in maker.outputs:
            # Between jobs of one id, the hash may differ only by the systems' pins, such as their compilers.
            dist = _HASH.sub("", output.dist) if other.id == job.id else output.dist
            yield dist, *sorted(spec for spec in output.requirements["run"] if spec.startswith("__"))

    return set(packages(job)) <= set(packages(other))
