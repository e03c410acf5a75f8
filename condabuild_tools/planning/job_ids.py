"""Gives each build of a recipe an id of its own. The planner takes two jobs with one id for the same."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from condabuild_tools.core.job import Job, pin_tag, python_tag

#: A job's value of each pin that has several.
Axes = Mapping[str, str]


def with_ids(builds: Sequence[tuple[Job, Axes]]) -> list[Job]:
    """Give each job its short id, or a longer one if another build has the same short id."""
    by_short_id: dict[str, list[tuple[Job, Axes]]] = {}
    for job, axes in builds:
        by_short_id.setdefault(_job_id(job, axes), []).append((job, axes))
    jobs = []
    for job, axes in builds:
        telling = _telling_axes(by_short_id[_job_id(job, axes)])
        jobs.append(replace(job, id=_job_id(job, axes, telling)))
    return jobs


def _telling_axes(builds: Sequence[tuple[Job, Axes]]) -> set[str]:
    """Return the axes in which builds differ. A noarch package is the same whichever Python makes it."""
    keys = {key for _, axes in builds for key in axes}
    telling = {key for key in keys if len({str(axes.get(key)) for _, axes in builds}) > 1}
    packages = {
        frozenset((each.dist, *each.requirements["run"]) for each in job.outputs) for job, _ in builds
    }
    if len(packages) == 1 and all(job.platform == "noarch" for job, _ in builds):
        telling.discard("python")
    return telling


def _job_id(job: Job, axes: Axes, telling: Collection[str] = ()) -> str:
    """The `telling` axes are named in any case, and no two of their values are spelt alike."""
    parts = [job.recipe, job.variant, job.platform]
    implied = {"python", "target_platform"}
    if "python" in job.pins and job.platform != "noarch":
        parts.append(python_tag(job.pins["python"]))
        implied |= _zipped_with_python(job)
    for key, value in axes.items():
        if key in telling or key not in implied:
            parts.append(pin_tag(key, value, exact=key in telling))
    return "/".join(parts)


def _zipped_with_python(job: Job) -> set[str]:
    """Return the keys whose values the Python's tag already tells."""
    pythons = job.config.get("python", [])
    # Only a recipe.yaml's job has every row here. A meta.yaml's has its own, and relies on `with_ids`.
    if len(set(pythons)) < len(pythons):
        return set()
    return {key for group in job.config.get("zip_keys", []) if "python" in group for key in group}
