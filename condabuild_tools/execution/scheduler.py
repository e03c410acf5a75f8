"""Starts each job once all that it needs has succeeded. A failure blocks only its dependents."""

import queue
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Protocol

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import JobCount, JobEnded, Notice, Report
from condabuild_tools.core.job import Job, Plan
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.record import BuildRecord
from condabuild_tools.core.results import JobResult


class Executor(Protocol):
    #: How many jobs it takes at a time.
    capacity: int

    def submit(self, job: Job, dependencies: Sequence[Artifact]) -> "Future[JobResult]": ...


def schedule(
    plan: Plan, executor: Executor, report: Report, on_result: Callable[[JobResult], None]
) -> list[JobResult]:
    """The results in the plan's order. `on_result` sees each as it comes."""
    results: dict[str, JobResult] = {}
    waiting = {job.id: len(job.needs) for job in plan.jobs}
    dependents: dict[str, list[Job]] = defaultdict(list)
    for job in plan.jobs:
        for need in job.needs:
            dependents[need].append(job)
    ready = deque(job for job in plan.jobs if not job.needs)
    finished: queue.SimpleQueue[Future[JobResult]] = queue.SimpleQueue()
    writers: dict[str, JobResult] = {}
    running: dict[Future[JobResult], Job] = {}
    count = JobCount(0, len(plan.runnable))
    report(count)

    def conclude(result: JobResult) -> None:
        nonlocal count
        result = _unless_it_collides(result, writers, report)
        results[result.job.id] = result
        on_result(result)
        if not result.job.skip:
            count = JobCount(count.ended + 1, count.total, count.failed + (result.status == "failed"))
            report(count)
        report(JobEnded(result.job.id, result.status, result.reason))
        for dependent in dependents[result.job.id]:
            waiting[dependent.id] -= 1
            if not waiting[dependent.id]:
                ready.append(dependent)

    while ready or running:
        while ready and len(running) < executor.capacity:
            job = ready.popleft()
            if job.skip:
                conclude(
                    JobResult(
                        job, "skipped", job.skip, record=BuildRecord(artifacts=plan.given.get(job.id, ()))
                    )
                )
            elif failed := [need for need in job.needs if results[need].status == "failed"]:
                conclude(JobResult(job, "blocked", f"needs {', '.join(failed)}, which failed"))
            else:
                dependencies = [artifact for need in job.needs for artifact in results[need].record.artifacts]
                future = executor.submit(job, dependencies)
                running[future] = job
                future.add_done_callback(finished.put)
        if running:
            future = finished.get()
            conclude(_result_of(future, running.pop(future)))
    return [results[job.id] for job in plan.jobs]


def _result_of(future: "Future[JobResult]", job: Job) -> JobResult:
    try:
        return future.result()
    except RecipesError:
        # A job makes a result of its own errors, so this one is about the whole run.
        raise
    except Exception as error:
        return JobResult.of_error(job, error)


def _unless_it_collides(result: JobResult, writers: dict[str, JobResult], report: Report) -> JobResult:
    """Planning compares names as rendered; the final ones are known only now."""
    planned = {output.dist for output in result.job.outputs}
    for artifact in (each for each in result.record.artifacts if each.path):
        name = f"{artifact.package.subdir}/{artifact.package.filename}"
        first = writers.setdefault(name, result)
        if first is not result and planned.isdisjoint(output.dist for output in first.job.outputs):
            hint = "Put what differs between them into `build: string:`."
            return JobResult(result.job, "failed", f"{first.job.id} also wrote {name}", hint, log=result.log)
        if artifact.sha256 not in {each.sha256 for each in first.record.artifacts}:
            text = f"{first.job.id} and {result.job.id} each built {name}; only one of them can be published"
            report(Notice(text, warning=True))
    return result
