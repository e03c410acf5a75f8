"""What the planning runner decides once for all the others: the date, the commits and the graph."""

from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ConfigDict, ValidationError

from condabuild_tools.channels.documents import encode_document, read_document
from condabuild_tools.channels.stores.directory import DirectoryStore
from condabuild_tools.core.errors import InputError, suggest
from condabuild_tools.core.files import write_atomically
from condabuild_tools.core.job import Job, Plan, Relabel
from condabuild_tools.planning.planner import make_plan
from condabuild_tools.planning.selection import Selection
from condabuild_tools.solving.services import Services

PLAN_FILE = "plan.json"


class _Planned(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    recipe: str
    variant: str
    subdir: str
    needs: tuple[str, ...]
    shared_with: tuple[str, ...]
    #: For each source, where it is in git.
    commits: list[str | None]
    #: Other ids that select it.
    python_ids: list[str] = []


class _PlanFile(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    date: str | None
    jobs: dict[str, _Planned]
    #: The commit of each git ref, since a version may be read from a source while a recipe is rendered.
    refs: dict[str, str] = {}


def write_plan(folder: Path, plan: Plan, date: str | None, refs: dict[str, str]) -> None:
    jobs = {
        job.id: _Planned(
            recipe=job.recipe,
            variant=job.variant,
            subdir=job.subdir,
            needs=job.needs,
            shared_with=job.shared_with,
            commits=[source.get("commit") for source in job.sources],
            python_ids=job.python_ids,
        )
        for job in plan.runnable
    }
    write_atomically(
        folder / PLAN_FILE, encode_document(_PlanFile(date=date, jobs=jobs, refs=refs).model_dump())
    )


def planned_job(folder: Path, job_id: str, services: Services) -> Job:
    """Rendered again, since a Job holds paths of the machine that planned it."""
    path, plan = _read(folder)
    job_id = next((each for each, planned in plan.jobs.items() if job_id in planned.python_ids), job_id)
    if job_id not in plan.jobs:
        raise InputError(f"has no job `{job_id}`", file=path, hint=suggest(job_id, plan.jobs))
    planned = plan.jobs[job_id]
    services.git.refs.commits.update(plan.refs)
    selection = Selection(
        (planned.recipe,),
        (planned.variant,),
        platforms=(planned.subdir,),
        no_deps=True,
        relabel=Relabel(nightly_date=plan.date),
    )
    job = next(
        (job for job in make_plan(selection, services, online=False).runnable if job.id == job_id), None
    )
    if job is None or len(job.sources) != len(planned.commits):
        raise InputError(f"`{job_id}` is not the job that was planned", hint="Check out the same commit.")
    sources = tuple(
        {**source, "commit": commit} if commit else source
        for source, commit in zip(job.sources, planned.commits, strict=True)
    )
    return replace(job, needs=planned.needs, shared_with=planned.shared_with, sources=sources)


def _read(folder: Path) -> tuple[Path, _PlanFile]:
    # An artifact that is downloaded alone gets no folder of its own.
    path = next((each for each in (folder / PLAN_FILE, folder / "plan" / PLAN_FILE) if each.is_file()), None)
    if path is None:
        raise InputError(f"has no {PLAN_FILE}", file=folder, hint="`recipes ci plan` writes it.")
    try:
        return path, _PlanFile.model_validate(read_document(DirectoryStore(path.parent), path.name))
    except ValidationError as error:
        raise InputError(f"is not a plan ({error.errors()[0]['msg']})", file=path) from error
