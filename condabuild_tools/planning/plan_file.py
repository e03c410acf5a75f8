"""A Plan as a file. One machine writes it, and CI runners and `nightly --from` read it."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from condabuild_tools.core.errors import InputError, suggest
from condabuild_tools.core.files import read_text, write_atomically
from condabuild_tools.core.job import Job, Plan
from condabuild_tools.core.recipe_source import git_url, text_of, urls_of
from condabuild_tools.core.secrets import credentials_in, mask_data, secrets_in
from condabuild_tools.planning.selection import Selection

PLAN_FILE = "plan.json"
_MAX_BYTES = 256 << 20


class PlanFile(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[2]
    #: The nightly's date; None where versions are the recipes' own.
    date: str | None
    #: Whether it has only the jobs that a change affects, and so cannot stand for a release.
    is_partial: bool
    #: With paths relative to the workspace.
    jobs: list[Job]
    #: The ids of the jobs whose sources hold only their commits.
    without_sources: list[str]

    def job(self, job_id: str) -> Job:
        for job in self.jobs:
            if job_id in (job.id, *job.python_ids):
                return job
        raise InputError(
            f"the plan has no job `{job_id}`", hint=suggest(job_id, [job.id for job in self.jobs])
        )


def write_plan(folder: Path, plan: Plan, selection: Selection, root: Path) -> None:
    jobs, without_sources = [], []
    for planned in plan.runnable:
        job = planned.relative_to(root)
        if uses_variables(job) or not _has_portable_sources(job):
            job = replace(job, sources=tuple({"commit": source.get("commit")} for source in job.sources))
            without_sources.append(job.id)
        jobs.append(job)
    file = PlanFile(
        format=2,
        date=selection.relabel.nightly_date,
        is_partial=bool(selection.changed_since),
        jobs=jobs,
        without_sources=without_sources,
    )
    _refuse_secrets(file)
    write_atomically(folder / PLAN_FILE, file.model_dump_json())


def uses_variables(job: Job) -> bool:
    """Say whether this machine sets a variable that the recipe asks for, and may paste into its text."""
    return any(name in os.environ for name in job.passed_env)


def _has_portable_sources(job: Job) -> bool:
    """Say whether the sources are free of passwords, and of paths outside the workspace."""
    for source in job.sources:
        for place in (text_of(source, "path"), git_url(source), *urls_of(source)):
            if Path(place).is_absolute() or credentials_in(place):
                return False
    return True


def _refuse_secrets(file: PlanFile) -> None:
    asked = {name for job in file.jobs for name in job.passed_env}
    for name, value in secrets_in({name: os.environ.get(name, "") for name in asked}).items():
        content = file.model_dump(mode="json")
        if mask_data(content, {name: value}) != mask_data(content, {}):
            raise InputError(
                f"the value of ${name} would be part of the plan, which every runner receives",
                hint="Use a secret only in a source's URL, or pass it to scripts with `script_env`.",
            )


def find_plans(folders: Sequence[Path]) -> Iterator[Path]:
    # A CI service gives an artifact a folder of its own, unless it is downloaded alone.
    for folder in folders:
        yield from (path for path in (folder / PLAN_FILE, folder / "plan" / PLAN_FILE) if path.is_file())


def plan_in(folder: Path, root: Path) -> PlanFile:
    path = next(find_plans([folder]), None)
    if path is None:
        raise InputError(f"has no {PLAN_FILE}", file=folder, hint="`recipes ci plan` writes it.")
    return read_plan(path, root)


def read_plan(path: Path, root: Path) -> PlanFile:
    """Read a plan, and place its jobs in the workspace at `root`."""
    try:
        plan = PlanFile.model_validate_json(read_text(path, _MAX_BYTES))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "its text"
        raise InputError(
            f"is not a plan that this version of `recipes` reads ({key}: {first['msg']})",
            file=path,
            hint="Run `recipes ci plan` again, with the version that the runners have.",
        ) from None
    return plan.model_copy(update={"jobs": [job.under(root) for job in plan.jobs]})
