"""Decides for which platform a noarch package is built, and whether its job's id names that platform."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import combinations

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
    axes = sorted(_axes_of_outputs(other) | _axes_of_outputs(job))
    return _have_same_axes(other, job) and _packages(job, axes) <= _packages(other, axes)


def _have_same_axes(other: Job, job: Job) -> bool:
    """An id names a pin only where its platform has several values, so ids that differ can still agree."""
    return all(
        is_pin and job.config.get(key) in (None, other.config.get(key))
        for key, is_pin, _ in (part.partition("=") for part in _id_parts(other) ^ _id_parts(job))
    )


def _id_parts(job: Job) -> set[str]:
    """The name of a CI file counts without the platform that it starts with."""
    return {part.removeprefix(job.subdir.replace("-", "_")) for part in job.id.split("/")}


def _axes_of_outputs(job: Job) -> set[str]:
    """The pins for whose values the one job repeats an output."""
    repeats = (pair for pair in combinations(job.outputs, 2) if pair[0].name == pair[1].name)
    return {key for one, two in repeats for key in one.pins if one.pins[key] != two.pins.get(key)}


def _packages(job: Job, axes: Sequence[str]) -> set[tuple[str, ...]]:
    """Each with its virtual requirements, such as `__win`, and without the hash, which covers a compiler."""
    return {
        (
            output.name,
            output.version,
            _HASH.sub("", output.build),
            *(output.pins.get(axis, "") for axis in axes),
            *sorted(spec for spec in output.requirements["run"] if spec.startswith("__")),
        )
        for output in job.outputs
    }
