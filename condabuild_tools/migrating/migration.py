"""A migration as the workspace remembers it, so that it edits once and can be resumed."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Literal

from condabuild_tools.authoring import recipe_edit
from condabuild_tools.authoring.bump import new_build_number
from condabuild_tools.authoring.variant_algebra import PinLists
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import read_entry, replacing, write_entry
from condabuild_tools.core.job import Job, Plan
from condabuild_tools.migrating.variant_edit import own_pins
from condabuild_tools.workspace.workspace import Workspace

_FORMAT = 1
_DONE = ("built", "cached", "skipped")


@dataclass(frozen=True)
class JobProgress:
    id: str
    state: Literal["done", "failed", "waiting", "ready"]
    reason: str
    #: The jobs that it needs and that are not done.
    waiting_on: list[str] = field(default_factory=list)


@dataclass
class Migration:
    #: What was asked for, as typed. Several requests share one migration if they came before it finished.
    requests: list[str] = field(default_factory=list)
    keys: list[str] = field(default_factory=list)
    variants: list[str] = field(default_factory=list)
    platforms: list[str] = field(default_factory=list)
    #: The recipes of which every job is built, each with the reason.
    rebuilt: dict[str, str] = field(default_factory=dict)
    #: The ids of further jobs to build, such as those for a new Python.
    new_jobs: list[str] = field(default_factory=list)
    excluded: list[str] = field(default_factory=list)
    #: The recipes that it has judged. One that is added, or no longer excluded, is judged on the next run.
    judged: list[str] = field(default_factory=list)
    #: The pins that it wrote, by `VARIANT/SUBDIR`.
    written: dict[str, PinLists] = field(default_factory=dict)
    #: The build numbers that it gave.
    numbers: dict[str, int] = field(default_factory=dict)
    #: The edits that are decided but may not be written yet: recipes to raise, and texts before and after.
    pending_recipes: list[str] = field(default_factory=list)
    pending_files: dict[str, list[str]] = field(default_factory=dict)
    #: The numbers that it gave to recipes which were then excluded, and has to take back.
    pending_returns: dict[str, int] = field(default_factory=dict)
    #: The status and reason of each job that has been planned.
    jobs: dict[str, list[str]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return ", then ".join(self.requests)

    @property
    def is_finished(self) -> bool:
        is_edited = not (self.pending_recipes or self.pending_files or self.pending_returns)
        return is_edited and all(status in _DONE for status, _ in self.jobs.values())

    def includes(self, job: Job) -> bool:
        is_new = not {job.id, *job.shared_ids}.isdisjoint(self.new_jobs)
        return job.recipe not in self.excluded and (is_new or job.recipe in self.rebuilt)

    def expect(self, plan: Plan, *, keeping_others: bool, afresh: bool) -> None:
        """List the plan's jobs. Unless `afresh`, each keeps the status that it has."""
        known = {} if afresh else self.jobs
        own = {job.id: known.get(job.id, ["planned", ""]) for job in plan.runnable if self.includes(job)}
        self.jobs = self.jobs | own if keeping_others else own

    def note(self, job_id: str, status: str, reason: str) -> None:
        """A job that is only needed counts while it fails, as others wait for it."""
        if job_id in self.jobs or status == "failed":
            self.jobs[job_id] = [
                status,
                status if status in ("built", "cached") else reason.partition("\n")[0],
            ]

    def progress(self, plan: Plan) -> list[JobProgress]:
        """Say where each job stands, in the order of building."""
        planned = {job.id: job for job in plan.jobs}
        unfinished = {job_id for job_id, (status, _) in self.jobs.items() if status not in _DONE}
        found = []
        for job_id in (each for each in {**planned, **self.jobs} if each in self.jobs):
            (status, reason), job = self.jobs[job_id], planned.get(job_id)
            needs = [need for need in job.needs if need in unfinished] if job else []
            if status in _DONE or status == "failed":
                found.append(JobProgress(job_id, "done" if status in _DONE else "failed", reason))
            elif needs:
                failed = [need for need in needs if self.jobs[need][0] == "failed"]
                nearest = [need for need in needs if all(need not in planned[other].needs for other in needs)]
                found.append(JobProgress(job_id, "waiting", f"on {', '.join(failed or nearest)}", needs))
            else:
                found.append(
                    JobProgress(job_id, "ready", self.rebuilt.get(job_id.partition("/")[0], "new job"))
                )
        return found

    @classmethod
    def load(cls, workspace: Workspace) -> "Migration | None":
        entry = read_entry(_file(workspace), _FORMAT)
        return cls(**entry["migration"]) if entry else None

    def save(self, workspace: Workspace) -> None:
        write_entry(_file(workspace), _FORMAT, {"migration": asdict(self)})

    def write_edits(self, workspace: Workspace, report: Report) -> None:
        """Write what is pending. It is saved first, so another run can go on wherever this one stops."""
        self.save(workspace)
        # Numbers first: if all record of this is lost, one raised twice does less harm than one never raised.
        for recipe in (workspace.recipes[name] for name in self.pending_recipes if name in workspace.recipes):
            if recipe_edit.build_number(recipe_edit.read_exactly(recipe.file)) < self.numbers[recipe.name]:
                new_build_number(recipe, self.numbers[recipe.name]).apply()
        for name, number in self.pending_returns.items():
            if recipe_edit.build_number(recipe_edit.read_exactly(workspace.recipe(name).file)) == number:
                new_build_number(workspace.recipe(name), number - 1).apply()
        for name, (before, after) in self.pending_files.items():
            file = (workspace.root / name).resolve()
            present = recipe_edit.read_exactly(file) if file.exists() else None
            if present == before:
                with replacing(file) as partial:
                    partial.write_bytes(after.encode())
                    shutil.copymode(file, partial)
            elif present != after:
                report(Notice(f"{name} was edited meanwhile, so the pins were not written", warning=True))
        self.pending_recipes, self.pending_files, self.pending_returns = [], {}, {}
        self.save(workspace)

    def check_not_undone(self, workspace: Workspace) -> None:
        for place, pins in self.written.items():
            name, _, subdir = place.partition("/")
            present = own_pins(workspace.variants[name], subdir) if name in workspace.variants else pins
            if undone := [key for key in pins if present.get(key) != pins[key]]:
                hint = f"Start again with `recipes migrate {' '.join(self.requests)}`, or give --abandon."
                raise InputError(f"{name} no longer has the migration's `{undone[0]}`", hint=hint)

    def forget(self, workspace: Workspace) -> None:
        _file(workspace).unlink(missing_ok=True)


@contextmanager
def only_migration(workspace: Workspace, report: Report) -> Iterator[None]:
    """Wait for any other `recipes migrate` in the workspace, and keep the next one waiting."""
    # This makes the folder, with the file that keeps it out of git.
    workspace.note_outputs([])
    with locked(_file(workspace), lambda: report(Notice("Waiting for another `recipes migrate`"))):
        yield


def _file(workspace: Workspace) -> Path:
    return workspace.state / "migration.json"
