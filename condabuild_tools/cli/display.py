"""Draws events on standard error: a live view on a terminal, plain lines anywhere else."""

import os
import sys
import threading
from typing import TYPE_CHECKING

import click

from condabuild_tools.core.events import Event, JobCount, JobEnded, JobOutput, JobStage, Notice, Progress
from condabuild_tools.core.secrets import mask

if TYPE_CHECKING:
    from condabuild_tools.cli.live_view import LiveView

_COLOURS = {"built": "green", "cached": "cyan", "failed": "red", "blocked": "yellow"}


def styled_status(status: str) -> str:
    return click.style(status, fg=_COLOURS.get(status))


def styled_level(fails: bool) -> str:
    return click.style("error", fg="red") if fails else click.style("warning", fg="yellow")


class Display:
    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose
        #: Off for commands whose table says the same at once.
        self.shows_endings = True
        self._on_terminal = (
            sys.stderr.isatty() and not os.environ.get("CI") and os.environ.get("TERM") != "dumb"
        )
        self._live: LiveView | None = None
        self._open_bars: set[str] = set()
        self._warnings: set[str] = set()
        self._count = JobCount(0, 0)
        self._lock = threading.RLock()

    def report(self, event: Event) -> None:
        with self._lock:
            if isinstance(event, JobCount):
                self._count = event
            if self._on_terminal and self._live is None and isinstance(event, JobStage | Progress):
                from condabuild_tools.cli.live_view import LiveView

                self._live = LiveView(self._count)
            if self._live:
                self._live.update(event)
            if (line := self._line_for(event)) is not None:
                self.print(line)

    def print(self, text: str) -> None:
        with self._lock:
            if self._live:
                self._live.print(mask(text))
            else:
                click.echo(mask(text), err=True)

    def pause(self) -> None:
        """Give the terminal back; the next event takes it again."""
        with self._lock:
            if self._live:
                self._live.close()
                self._live = None
            if self._count.ended == self._count.total:
                self._count = JobCount(0, 0)

    def _line_for(self, event: Event) -> str | None:
        match event:
            case Notice(text, warning=False):
                return text
            # A command may plan more than once.
            case Notice(text) if text not in self._warnings:
                self._warnings.add(text)
                return f"{click.style('warning:', fg='yellow')} {text}"
            case JobOutput(job_id, line) if self._verbose:
                return f"{job_id} | {line}"
            case JobEnded(job_id, status, reason) if self.shows_endings:
                cause = reason.partition("\n")[0]
                line = f"{job_id}: {styled_status(status)}" + (f" ({cause})" if cause else "")
                count, is_counted = self._count, self._count.total > 1 and status != "skipped"
                return f"{line} [{count.ended} of {count.total}]" if is_counted else line
            case JobStage(job_id, stage) if not self._on_terminal:
                return f"{job_id}: {stage}"
            case Progress(label, done, total) if not self._on_terminal and done < total:
                if label not in self._open_bars:
                    self._open_bars.add(label)
                    return f"{label} ..."
        return None
