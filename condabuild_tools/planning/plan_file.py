"""A Plan as a file. One machine writes it, and CI runners and `nightly --from` read it."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, ValidationError

from condabuild_tools.core.errors import InputError, suggest
from condabuild_tools.core.files import read_text, write_atomically
from condabuild_tools.core.job import Job, Plan
from condabuild_tools.core.recipe_source import git_url, urls_of
from condabuild_tools.core.secrets import MIN_SECRET_LENGTH, credentials_in, is_secret

PLAN_FILE = "plan.json"
_MAX_BYTES = 256 << 20
_PLACEHOLDER = re.compile(r"<secret:(\w+)>")


class PlanFile(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[2]
    #: The nightly's date; None where versions are the recipes' own.
    date: str | None
    #: With paths relative to the workspace, and placeholders for secrets.
    jobs: list[Job]


def write_plan(folder: Path, plan: Plan, date: str | None, root: Path) -> None:
    jobs = [job.relative_to(root) for job in plan.runnable]
    text = PlanFile(format=2, date=date, jobs=jobs).model_dump_json()
    secrets = {name: value for job in jobs for name, value in _secrets_of(job).items()}
    # The longest first, as one may contain another.
    for name, value in sorted(secrets.items(), key=lambda item: -len(item[1])):
        text = text.replace(_in_json(value), f"<secret:{name}>")
    write_atomically(folder / PLAN_FILE, text)


def find_plans(folders: Sequence[Path]) -> Iterator[Path]:
    # A CI service gives an artifact a folder of its own, unless it is downloaded alone.
    for folder in folders:
        yield from (path for path in (folder / PLAN_FILE, folder / "plan" / PLAN_FILE) if path.is_file())


def read_plan(path: Path, root: Path) -> PlanFile:
    """Read a plan for the workspace at `root`, filling in the secrets that this machine has."""

    def fill(placeholder: re.Match[str]) -> str:
        return _in_json(os.environ.get(placeholder[1], placeholder[0]))

    try:
        plan = PlanFile.model_validate_json(_PLACEHOLDER.sub(fill, read_text(path, _MAX_BYTES)))
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "its text"
        raise InputError(
            f"is not a plan that this version of `recipes` reads ({key}: {first['msg']})",
            file=path,
            hint="Run `recipes ci plan` again, with the version that the runners have.",
        ) from None
    return plan.model_copy(update={"jobs": [job.under(root) for job in plan.jobs]})


def planned_job(folder: Path, job_id: str, root: Path) -> Job:
    """Take one job from the plan in `folder`."""
    path = next(find_plans([folder]), None)
    if path is None:
        raise InputError(f"has no {PLAN_FILE}", file=folder, hint="`recipes ci plan` writes it.")
    jobs = read_plan(path, root).jobs
    job = next((job for job in jobs if job_id in (job.id, *job.python_ids)), None)
    if job is None:
        raise InputError(f"has no job `{job_id}`", file=path, hint=suggest(job_id, [job.id for job in jobs]))
    if missing := _PLACEHOLDER.search(repr(job)):
        raise InputError(
            f"{job.id} was planned with the secret ${missing[1]}, which is not set here",
            hint="A plan holds no secret. Set it on this runner too.",
        )
    return job


def _secrets_of(job: Job) -> Mapping[str, str]:
    """Find the secrets that the recipe may have pasted into the job, by variable."""
    urls = [url for source in job.sources for url in (git_url(source), *urls_of(source))]
    passwords = [password for url in urls for password in credentials_in(url).values()]
    secrets = {}
    for name in job.passed_env:
        value = os.environ.get(name, "")
        is_password = any(value in password or password in value for password in passwords)
        if len(value) >= MIN_SECRET_LENGTH and (is_secret(name) or is_password):
            secrets[name] = value
    return secrets


def _in_json(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)[1:-1]
