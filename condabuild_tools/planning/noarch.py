"""Decides for which platform a noarch package is built, and whether its job's id names that platform."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from condabuild_tools.core import platforms
from condabuild_tools.core.job import Job, subdir_in

#: Of a noarch recipe's packages, those for the first of these have no platform in their jobs' ids.
_PLAIN_ID_FIRST = ("linux-64", "win-64", *platforms.KNOWN)
_HASH = re.compile("h[0-9a-f]{7}_?")
_AXIS = re.compile(r"/([^/=]+)=")


def placed(job: Job, preferred: Sequence[str], jobs_on: Callable[[str], list[Job]]) -> Job:
    """Return the job that builds a job's packages. A noarch one gives way to a `preferred` platform's."""
    if subdir_in(job.id):
        return job

    def noarch_on(subdir: str) -> list[Job]:
        return [each for each in jobs_on(subdir) if not subdir_in(each.id)]

    offered = (each for subdir in preferred for each in noarch_on(subdir))
    chosen = next((each for each in offered if _can_stand_in(each, job)), job)
    # A plain id must mean the same packages on every machine, and for every choice of platforms.
    usual = next(filter(None, map(noarch_on, _PLAIN_ID_FIRST)), [chosen])
    twins = (each.id for each in usual if _can_stand_in(each, chosen) and _can_stand_in(chosen, each))
    return replace(chosen, id=next(twins, f"{chosen.id}/{chosen.subdir}"))


def _can_stand_in(other: Job, job: Job) -> bool:
    """Whether it makes all of the job's packages, with the same virtual requirements such as `__win`."""
    axes = _AXIS.findall(other.id) + _AXIS.findall(job.id)

    def packages(maker: Job) -> Iterator[tuple[str, ...]]:
        for output in maker.outputs:
            # A hash also covers each system's own pins, such as its compiler. Only the axes count here.
            values = (output.pins.get(axis, "") for axis in axes)
            virtual = sorted(spec for spec in output.requirements["run"] if spec.startswith("__"))
            yield _HASH.sub("", output.dist), *values, *virtual

    return set(packages(job)) <= set(packages(other))
