"""How jobs are to be run, as opposed to which."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from condabuild_tools.core.job import Job

ENGINES = ("mamba", "stock", "boa")
COMPILER_CACHES = ("ccache", "sccache", "none")


@dataclass(frozen=True)
class BuildOptions:
    #: `plan` only says what would happen, and `solve` stops once the environments are known.
    goal: Literal["plan", "solve", "build"] = "build"
    engine: str = "mamba"
    compiler_cache: str = "ccache"
    #: Without it the compiler cache starts empty. It still runs, as it changes the paths in an object.
    reuses_compilations: bool = True
    force: bool = False
    test: bool = True
    #: Use the lock and nothing else.
    locked: bool = False
    #: Solve again although the last solve is recent.
    refresh: bool = False
    #: Solve again although a lock is committed.
    ignore_lock: bool = False
    as_of: date | None = None
    #: These two win over each recipe's own.
    timeout: float | None = None
    test_retries: int | None = None

    def applied_to(self, job: Job) -> Job:
        retries = job.test_retries if self.test_retries is None else self.test_retries
        return replace(job, timeout=self.timeout or job.timeout, test_retries=retries)
