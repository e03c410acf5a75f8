"""Decides for which platform a noarch package is built, and whether its job's id names that platform."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from condabuild_tools.core import platforms
from condabuild_tools.core.job import Job, subdir_in

#: Of a noarch recipe's packages, those for the first of these have no platform in their jobs' ids.
_PLAIN_ID_FIRST = ("linux-64", "win-64", *platforms.KNOWN)
#: With the underscore, so that `pyh1234567_0` matches `py_0`, and `h1234567_0` matches `0`.
_HASH = re.compile("h[0-9a-f]{7}|_")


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
    """Whether it is the same job on another platform, and makes all of the job's packages."""
    if other.subdir == job.subdir:
        return other.id == job.id
    return _have_same_axes(other, job) and _packages(job) <= _packages(other)


def _have_same_axes(other: Job, job: Job) -> bool:
    """An id names a pin only where its platform has several values, so ids that differ can still agree."""
    named_by_one = set(other.id.split("/")) ^ set(job.id.split("/"))
    return all(
        is_axis and job.config.get(key) in (None, other.config.get(key))
        for key, is_axis, _ in (part.partition("=") for part in named_by_one)
    )


def _packages(job: Job) -> Counter[tuple[str, ...]]:
    """Each with its virtual requirements, such as `__win`, and without the hash, which covers a compiler."""
    return Counter(
        (
            output.name,
            output.version,
            _HASH.sub("", output.build),
            *sorted(spec for spec in output.requirements["run"] if spec.startswith("__")),
        )
        for output in job.outputs
    )
