"""Runs a plan for a command, and shows what came of its jobs."""

import shlex
import sys
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.cli.display import styled_status
from condabuild_tools.cli.executor_option import chosen_cluster
from condabuild_tools.cli.session import Session
from condabuild_tools.cli.table import format_table
from condabuild_tools.core.durations import format_duration
from condabuild_tools.core.errors import EXIT_FAILED
from condabuild_tools.core.job import Plan
from condabuild_tools.core.record import summarise
from condabuild_tools.core.results import JobResult

if TYPE_CHECKING:
    from condabuild_tools.solving.services import Services

LOG_LINES_SHOWN = 25


def run_plan(
    session: Session, plan: Plan, options: BuildOptions, services: "Services", jobs: int | None = None
) -> list[JobResult]:
    """Keeps the JSON document up to date, so that an interrupted run still reports what ended."""
    from condabuild_tools.execution.local import run_locally

    ended = session.document["jobs"] = []

    def note(result: JobResult) -> None:
        ended.append(result.to_json())

    if options.goal == "build" and (cluster := chosen_cluster()):
        from condabuild_tools.execution.farm import run_on_farm

        results = run_on_farm(plan, options, services, cluster.client, note)
    else:
        results = run_locally(plan, options, services, jobs, note)
    session.document["jobs"] = [result.to_json() for result in results]
    return results


def exit_status(results: Sequence[JobResult]) -> int:
    return 0 if all(result.succeeded for result in results) else EXIT_FAILED


def show_results(session: Session, results: Sequence[JobResult]) -> None:
    """Each failure in full, then the closing table."""
    session.display.pause()
    show_failures(session, results)
    rows = [
        [each.job.id, styled_status(each.status), _time(each), summarise(each.record.tests), _note(each)]
        for each in results
    ]
    say = session.display.print
    say("\n" + format_table(["job", "status", "time", "tests", "why"], rows))
    for result in results:
        if result.status == "built":
            for finding in result.record.findings:
                say(f"{click.style('audit:', fg='yellow')} {finding.package}: {finding.message}")
    hits, misses = (
        sum(each.record.compiler_cache.get(key, 0) for each in results) for key in ("hits", "misses")
    )
    if hits or misses:
        say(f"Compiler cache: {hits} of {hits + misses} compilations hit ({hits / (hits + misses):.0%})")


def show_failures(session: Session, results: Sequence[JobResult]) -> None:
    say = session.display.print
    for result in (each for each in results if each.status == "failed"):
        say(f"\n{click.style(result.job.id + ' failed:', fg='red', bold=True)} {result.reason}")
        if (
            (result.work_folder or result.record.tests or result.worker)
            and result.log
            and not session.verbose
        ):
            with result.log.open(encoding="utf-8", errors="replace") as lines:
                tail = deque((line for line in lines if not line.startswith("error: ")), LOG_LINES_SHOWN)
            say("".join(f"  | {line[:400].rstrip()}\n" for line in tail).rstrip("\n"))
        details = [*result.hint.splitlines(), *([f"Log: {result.log}"] if result.log else [])]
        if result.work_folder:
            details += [f"Work folder: {result.work_folder}", f"Enter it: {_shell_command(session, result)}"]
        say("\n".join(f"  {line}" for line in details))


def _shell_command(session: Session, result: JobResult) -> str:
    from condabuild_tools.workspace.project import Project

    job = result.job
    known = session.workspace.recipes.get(job.recipe)
    # With no workspace, a recipe is found only by its path.
    has_name = known and known.file == job.recipe_file and not isinstance(session.workspace, Project)
    recipe = job.recipe if has_name else str(job.recipe_file)
    moved = ["-C", str(Path.cwd())] if "-C" in sys.argv[1:2] else []
    return shlex.join(["recipes", *moved, "shell", recipe, "--job", job.id])


def _time(result: JobResult) -> str:
    return format_duration(result.seconds) if result.status in ("built", "failed") else ""


def _note(result: JobResult) -> str:
    shared = f" (also for {', '.join(result.job.shared_with)})" if result.job.shared_with else ""
    return result.reason.partition("\n")[0] + shared
