"""Decides for which platform a noarch package is built, and whether its job's id names that platform."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from condabuild_tools.core import platforms
from condabuild_tools.core.job import Job, subdir_in

#: Of a noarch recipe's packages, that for the first of these has no platform in its job's id.
_PLAIN_ID_FIRST = ("linux-64", "win-64", *platforms.KNOWN)


def placed(subdir: str, preferred: Sequence[str], jobs_on: Callable[[str], list[Job]]) -> list[Job]:
    """A recipe's jobs for `subdir`. If all are noarch, those of a `preferred` platform may stand in."""
    jobs = jobs_on(subdir)
    if not (noarch := _noarch(jobs)):
        return jobs
    if noarch == jobs:
        jobs = next(filter(None, (_stand_ins(jobs_on(each), noarch) for each in preferred)), jobs)
    # Which package has the plain id must not depend on the machine.
    usual = next(filter(None, (_noarch(jobs_on(each)) for each in _PLAIN_ID_FIRST)), noarch)
    if _covers(usual, noarch):
        return jobs
    return [job if subdir_in(job.id) else replace(job, id=f"{job.id}/{job.subdir}") for job in jobs]


def _noarch(jobs: Sequence[Job]) -> list[Job]:
    return [job for job in jobs if job.platform == "noarch"]


def _stand_ins(others: Sequence[Job], jobs: Sequence[Job]) -> list[Job]:
    """Those of another platform's jobs that make the packages of these noarch ones, if none is missing."""
    ids, dists = {job.id for job in jobs}, {output.dist for job in jobs for output in job.outputs}
    found = [job for job in _noarch(others) if job.id in ids or dists & {each.dist for each in job.outputs}]
    return found if len(found) >= len(jobs) and _covers(found, jobs) else []


def _covers(others: Sequence[Job], jobs: Sequence[Job]) -> bool:
    """For a system, a noarch recipe may add an output, or require other virtual packages such as `__win`."""
    names = {output.name for job in others for output in job.outputs}
    has_all = all(output.name in names for job in jobs for output in job.outputs)
    return has_all and _virtual_specs(others) == _virtual_specs(jobs)


def _virtual_specs(jobs: Sequence[Job]) -> set[str]:
    return {spec for job in jobs for spec in job.specs("run") if spec.startswith("__")}
