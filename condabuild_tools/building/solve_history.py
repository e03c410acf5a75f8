"""Decides which earlier solve a job starts from, and records the one that it ends with."""

import time
from typing import TypedDict

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.core.errors import InputError, place
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import digest, read_entry, sha256_of, write_atomically, write_entry
from condabuild_tools.core.job import Job
from condabuild_tools.core.lock import Lock, moves
from condabuild_tools.solving.lock_file import LockJson, format_lock, lock_from_json, lock_to_json, read_locks
from condabuild_tools.solving.services import Services

#: How long a solve that is not committed is reused.
FRESH_SECONDS = 24 * 3600
_MOVES_SHOWN = 5
_FORMAT = 1


class Solve(TypedDict):
    """A solve as our caches keep it."""

    #: See `SolveHistory.context`.
    context: str
    #: When the channels were last asked.
    checked: float
    #: Whether a committed lock answered all of it.
    is_committed: bool
    lock: LockJson


class SolveHistory:
    def __init__(self, job: Job, options: BuildOptions, services: Services) -> None:
        self._job = job
        self._options = options
        self._services = services
        self._folder = services.workspace.job_state(job.id)
        is_wanted = not (options.ignore_lock or options.as_of)
        self._committed = services.workspace.committed_locks(job) if is_wanted else []
        self._last: Solve | None = read_entry(self._folder / "solve.json", _FORMAT)
        sources = services.source_outlines
        #: All but the recipe that a solve depends on. A change in a local channel counts at once.
        self.context = digest(
            [
                [[source.name, source.identity] for source in sources],
                [source.folder_state(subdir) for source in sources for subdir in (job.subdir, "noarch")],
                [each.spec for each in job.constraints],
                job.virtual_packages,
                options.as_of,
                ",".join(map(sha256_of, self._committed)) or None,
            ]
        )
        #: When the channels were last asked.
        self.checked = time.time()

    def is_fresh(self, solve: Solve) -> bool:
        if self._options.refresh or self._options.ignore_lock:
            return False
        return solve["is_committed"] or time.time() - solve["checked"] < FRESH_SECONDS

    def known(self) -> Lock | None:
        if self._committed:
            return read_locks(self._committed)
        if self._last and (
            self._options.locked or (self._last["context"] == self.context and self.is_fresh(self._last))
        ):
            self.checked = self._last["checked"]
            return lock_from_json(self._last["lock"])
        if self._options.locked:
            file = self._services.workspace.lock_file(self._job.id)
            hint = "Write it with `recipes lock`, for the same recipes, variants and platforms."
            raise InputError("--locked needs this lock", file=file, hint=hint)
        return None

    def settle(self, lock: Lock, has_solved: bool) -> Lock:
        """Say plainly if packages were chosen anew. An unchanged set keeps its date, and so its bytes."""
        if has_solved and self._committed:
            files = " and ".join(map(place, self._committed))
            verb = "covers" if len(self._committed) == 1 else "cover"
            text = f"{files} no longer {verb} {self._job.id}; run `recipes lock --update`"
            self._services.report(Notice(text, warning=True))
        if not (has_solved and self._last):
            return lock
        last = lock_from_json(self._last["lock"])
        moved = moves(*(each.packages("build", "host", "test") for each in (last, lock)))
        if not (self._committed or self._options.ignore_lock):
            more = f" and {len(moved) - _MOVES_SHOWN} more" if len(moved) > _MOVES_SHOWN else ""
            outcome = ", ".join(moved[:_MOVES_SHOWN]) + more or "nothing moved"
            self._services.report(
                Notice(f"{self._job.id}: solved again, {self._cause(self._last)}: {outcome}")
            )
        return lock if moved else Lock(lock.environments, last.solved)

    def record(self, lock: Lock, has_solved: bool) -> Solve:
        solve: Solve = {
            "context": self.context,
            "checked": self.checked,
            "is_committed": bool(self._committed) and not has_solved,
            "lock": lock_to_json(lock),
        }
        self.keep(solve)
        return solve

    def keep(self, solve: Solve) -> None:
        """Make it the job's last solve in this workspace."""
        if self._last is None or _facts(solve) != _facts(self._last):
            text = format_lock(self._job.id, lock_from_json(solve["lock"]))
            write_atomically(self._folder / "lock.yaml", text)
            write_entry(self._folder / "solve.json", _FORMAT, solve)

    def _cause(self, last: Solve) -> str:
        if self._options.refresh:
            return "as asked"
        if last["context"] != self.context:
            return "as its channels, constraints or --as-of changed"
        if self.is_fresh(last):
            return "as its requirements changed"
        return "as its last solve is over a day old"


def _facts(solve: Solve) -> str:
    return digest([solve["context"], solve["checked"], solve["is_committed"], solve["lock"]])
