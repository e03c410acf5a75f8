"""`recipes ci ...`: writing the workflows, and the steps that they run."""

import json
import os
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.cli.job_results import exit_status, show_results
from condabuild_tools.cli.publish import date_option, new_commits_option
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import RecipesError, place
from condabuild_tools.core.files import write_atomically
from condabuild_tools.core.record import BuildRecord
from condabuild_tools.core.results import JobResult
from condabuild_tools.core.versions import check_not_in_future

if TYPE_CHECKING:
    from condabuild_tools.solving.services import Services

_inbox_option = click.option(
    "--from",
    "inbox",
    metavar="DIR",
    required=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="The plan, and what earlier runners handed over.",
)
_outbox_option = click.option(
    "--output-folder",
    "outbox",
    metavar="DIR",
    required=True,
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="Where to leave what later runners need.",
)


def _services(session: Session) -> "Services":
    from condabuild_tools.solving.services import Services

    return Services(session.workspace, session.report)


@command(example="recipes ci generate\nrecipes ci generate --check")
@click.option("--check", is_flag=True, help="Write nothing, and fail if the files are stale.")
def generate(session: Session, check: bool) -> None:
    """Write the GitHub Actions workflows for pull requests, nightlies and release candidates."""
    from condabuild_tools.ci.generating import stale_files, workflow_files
    from condabuild_tools.ci.matrix import waves_of
    from condabuild_tools.ci.scope import ci_selection
    from condabuild_tools.planning.planner import make_plan

    workspace = session.workspace
    with _services(session) as services:
        waves = waves_of(make_plan(ci_selection(workspace), services, online=False), workspace)
    files = workflow_files(workspace, waves, session.report)
    stale = stale_files(files)
    session.document |= {"files": list(files), "stale": stale}
    if check and stale:
        raise RecipesError(
            f"the workflows are stale: {', '.join(map(place, stale))}",
            hint="Run `recipes ci generate` and commit what it writes.",
        )
    for path in stale:
        write_atomically(path, files[path])
    session.show("\n".join(f"Wrote {place(path)}" for path in stale) or "The workflows are up to date.")


@command(example="recipes ci plan --for nightly --output-folder plan")
@click.option(
    "--for",
    "purpose",
    required=True,
    type=click.Choice(["pull-request", "nightly", "release"]),
    help="A nightly's versions are dated.",
)
@click.option("--changed-since", metavar="REV", help="Only what changed since REV, and its dependents.")
@date_option
@new_commits_option
@_outbox_option
def plan(
    session: Session,
    purpose: str,
    changed_since: str | None,
    date: str | None,
    new_commits: bool,
    outbox: Path,
) -> None:
    """A workflow's first step: fix the date and the commits, and write the matrices to $GITHUB_OUTPUT."""
    from condabuild_tools.ci.generating import check_room
    from condabuild_tools.ci.matrix import waves_of
    from condabuild_tools.ci.scope import ci_selection
    from condabuild_tools.planning.plan_file import write_plan
    from condabuild_tools.planning.planner import make_plan
    from condabuild_tools.planning.source_records import source_records
    from condabuild_tools.release.history import as_nightly

    workspace = session.workspace
    if date and purpose != "nightly":
        raise click.UsageError("--date goes only with --for nightly")
    date = date or (f"{datetime.now(UTC):%Y%m%d}" if purpose == "nightly" else None)
    selection = replace(
        ci_selection(workspace), changed_since=changed_since or None, is_for_a_set=purpose != "pull-request"
    )
    with _services(session) as services:
        if date:
            check_not_in_future(date)
            selection = as_nightly(selection, date, services, new_commits=new_commits)
        planned = make_plan(selection, services)
    outputs = waves_of(planned, workspace).outputs()
    check_room(workspace, outputs)
    write_plan(outbox, planned, selection, workspace.root)
    if file := os.environ.get("GITHUB_OUTPUT"):
        with Path(file).open("a", encoding="utf-8") as stream:
            stream.writelines(f"{k}={v}\n" for k, v in {"count": len(planned.runnable), **outputs}.items())
    waves = {name: json.loads(text) for name, text in outputs.items()}
    jobs = [
        JobResult(job, "planned", record=BuildRecord(source_records(job))).to_json()
        for job in planned.runnable
    ]
    session.document |= {"date": date, "jobs": jobs, "waves": waves}
    rows = [[name, each["job"], ", ".join(each["runner"])] for name, wave in waves.items() for each in wave]
    session.show_table(["wave", "job", "runner"], rows)


@command(example="recipes ci build blasdot/cpu/linux-64 --from in --output-folder out")
@click.argument("job")
@_inbox_option
@_outbox_option
def build(session: Session, job: str, inbox: Path, outbox: Path) -> int:
    """A runner's step: build one planned job against the packages handed over."""
    from condabuild_tools.ci.steps import Inbox, build_job, hand_over
    from condabuild_tools.planning.plan_file import plan_in

    with _services(session) as services:
        result = build_job(
            plan_in(inbox, session.workspace.root), job, Inbox(inbox), BuildOptions(), services
        )
    hand_over(result, outbox, session.workspace)
    return _conclude(session, result)


@command(example="recipes ci test blasdot/cpu/linux-64 --from in --output-folder out")
@click.argument("job")
@_inbox_option
@_outbox_option
def test(session: Session, job: str, inbox: Path, outbox: Path) -> int:
    """A runner's step: test what another runner built, and pass it on to the gate."""
    from condabuild_tools.ci.steps import Inbox, hand_over, test_job
    from condabuild_tools.planning.plan_file import plan_in

    delivered = Inbox(inbox)
    with _services(session) as services:
        result = test_job(plan_in(inbox, session.workspace.root).job(job), delivered, services)
    built = delivered.receipt(result.job.id) if result.succeeded else None
    hand_over(result, outbox, session.workspace, built)
    return _conclude(session, result)


def _conclude(session: Session, result: JobResult) -> int:
    session.document["jobs"] = [result.to_json()]
    show_results(session, [result])
    return exit_status([result])


ci = click.Group(
    "ci",
    commands=[generate, plan, build, test],
    help="Write GitHub Actions workflows, and run their steps.",
    epilog="Example: recipes ci generate",
)
