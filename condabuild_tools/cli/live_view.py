"""The terminal view: a row for each running job or transfer, under the lines already printed."""

from collections.abc import Iterable

from rich import progress
from rich.console import Console, RenderableType
from rich.table import Column
from rich.text import Text

from condabuild_tools.core.events import Event, JobCount, JobEnded, JobOutput, JobStage, Progress


class _DetailColumn(progress.BarColumn):
    """A bar where the total is known, otherwise the job's stage and latest line."""

    def __call__(self, task: progress.Task) -> RenderableType:
        if task.total is not None:
            return self.render(task)
        latest = Text.from_ansi(task.fields.get("line", "")).plain
        return Text.assemble((task.fields["stage"], "cyan"), "  ", (latest, "dim"), no_wrap=True)


class _Rows(progress.Progress):
    """The rows, and under them how many jobs have ended."""

    count = JobCount(0, 0)

    def get_renderables(self) -> Iterable[RenderableType]:
        yield from super().get_renderables()
        if self.count.total > 1:
            failed = f", {self.count.failed} failed" if self.count.failed else ""
            yield Text.assemble(
                (f"{self.count.ended} of {self.count.total} jobs done", "bold"), (failed, "red")
            )


class LiveView:
    def __init__(self, count: JobCount) -> None:
        self._view = _Rows(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.TimeElapsedColumn(),
            _DetailColumn(table_column=Column(ratio=1, no_wrap=True, overflow="ellipsis")),
            console=Console(stderr=True),
            transient=True,
            expand=True,
            redirect_stdout=False,
            refresh_per_second=6,
        )
        self._rows: dict[str, progress.TaskID] = {}
        self._view.count = count
        self._view.start()

    def update(self, event: Event) -> None:
        match event:
            case JobCount():
                self._view.count = event
            case JobStage(job_id, stage):
                self._view.update(self._row(job_id), stage=stage, line="")
            case JobOutput(job_id, line) if job_id in self._rows and line.strip():
                self._view.update(self._rows[job_id], line=line[:200])
            case Progress(label, done, total) if done < total:
                self._view.update(self._row(label), completed=done, total=total)
            case Progress(label, _, _) | JobEnded(label, _, _) if label in self._rows:
                self._view.remove_task(self._rows.pop(label))

    def print(self, text: str) -> None:
        self._view.console.print(Text.from_ansi(text), soft_wrap=True)

    def close(self) -> None:
        self._view.stop()

    def _row(self, name: str) -> progress.TaskID:
        if name not in self._rows:
            self._rows[name] = self._view.add_task(name, total=None, stage="")
        return self._rows[name]
