"""What library code tells the outside while it works. Only the CLI draws these."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Notice:
    text: str
    warning: bool = False


@dataclass(frozen=True)
class Progress:
    """One bar for each `label`; it closes when `done` reaches `total`."""

    label: str
    done: int
    total: int


@dataclass(frozen=True)
class JobStage:
    job_id: str
    stage: str


@dataclass(frozen=True)
class JobOutput:
    """One line of a job's log, with secrets masked."""

    job_id: str
    line: str


@dataclass(frozen=True)
class JobEnded:
    job_id: str
    status: str
    reason: str


@dataclass(frozen=True)
class JobCount:
    """How far a run has come. It is reported at the start, and before each `JobEnded` that it counts."""

    ended: int
    #: Without the jobs that are skipped.
    total: int
    failed: int = 0


Event = Notice | Progress | JobStage | JobOutput | JobEnded | JobCount
Report = Callable[[Event], None]


def silent(event: Event) -> None:
    """A `Report` for callers that show nothing."""
