"""`recipes ci ...`: writing the workflows, and the steps that they run."""

import os
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.cli.job_results import exit_status, show_results
from condabuild_tools.cli.publish import date_option, new_commits_option
from condabuild_tools.cli.session import Session, command, group
from condabuild_tools.core.errors import RecipesError, place
from condabuild_tools.core.files import write_atomically
from condabuild_tools.core.record import BuildRecord
from condabuild_tools.core.results import JobResult
from condabuild_tools.core.versions import check_not_in_future

if TYPE_CHECKING:
    from condabuild_tools.ci.gates import Purpose
    from condabuild_tools.ci.runners import Provider
    from condabuild_tools.solving.services import Services

_provider_option = click.option(
    "--provider",
    type=click.Choice(["github", "gitlab"]),
    default="github",
    show_default=True,
    help="The CI service.",
)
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


@command(example="recipes ci generate\nrecipes ci generate --check\nrecipes ci generate --provider gitlab")
@_provider_option
@click.option("--check", is_flag=True, help="Write nothing, and fail if the files are stale.")
def generate(session: Session, provider: "Provider", check: bool) -> None:
    """Write the workflows for pull requests, nightlies and release candidates."""
    from condabuild_tools.ci import github, gitlab, lacks
    from condabuild_tools.ci.files import stale_files
    from condabuild_tools.ci.matrix import waves_of
    from condabuild_tools.ci.scope import ci_selection
    from condabuild_tools.planning.planner import make_plan

    workspace = session.workspace
    with _services(session) as services:
        planned = make_plan(ci_selection(workspace), services, online=False)
    if provider == "github":
        files = github.workflow_files(workspace, waves_of(planned, workspace, provider), session.report)
    else:
        files = gitlab.pipeline_files(workspace, session.report)
    lacks.warn_of_private_sources(workspace, session.report)
    lacks.warn_of_host_tools(planned, workspace, session.report)
    former = github.former_files(workspace) if provider == "github" else []
    stale = stale_files(files) + former
    session.document |= {"files": list(files), "stale": stale}
    if check and stale:
        raise RecipesError(
            f"the workflows are stale: {', '.join(map(place, stale))}",
            hint=f"Run `recipes ci generate --provider {provider}` and commit what it writes.",
        )
    for path in stale:
        if path in former:
            path.unlink()
        else:
            write_atomically(path, files[path])
    done = [f"{'Removed' if path in former else 'Wrote'} {place(path)}" for path in stale]
    session.show("\n".join(done) or "The workflows are up to date.")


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
@_provider_option
@_outbox_option
def plan(
    session: Session,
    purpose: "Purpose",
    changed_since: str | None,
    date: str | None,
    new_commits: bool,
    provider: "Provider",
    outbox: Path,
) -> None:
    """A workflow's first step: fix the date and the commits, and share the jobs out among runners.

    GitHub's matrices go to $GITHUB_OUTPUT, and GitLab's child pipeline to pipeline.yml beside the plan.
    """
    from condabuild_tools.ci import github, gitlab
    from condabuild_tools.ci.matrix import waves_of
    from condabuild_tools.ci.scope import ci_selection
    from condabuild_tools.planning.plan_file import PLAN_FILE, write_plan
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
    waves = waves_of(planned, workspace, provider)
    write_plan(outbox, planned, selection, workspace.root)
    if provider == "github":
        outputs = {"count": len(planned.runnable), **github.matrices(waves, purpose, workspace)}
        _append_to("GITHUB_OUTPUT", "".join(f"{name}={value}\n" for name, value in outputs.items()))
    else:
        pipeline = gitlab.child_pipeline(planned, outbox / PLAN_FILE, waves, purpose, workspace)
        write_atomically(outbox / gitlab.PIPELINE_FILE, pipeline)
    jobs = [
        JobResult(job, "planned", record=BuildRecord(source_records(job))).to_json()
        for job in planned.runnable
    ]
    named = waves.by_name()
    session.document |= {"date": date, "jobs": jobs, "waves": named}
    rows = [[name, each["job"], ", ".join(each["runner"])] for name, wave in named.items() for each in wave]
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


@command(example="recipes ci report outcome.json")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@_provider_option
def report(session: Session, file: Path, provider: "Provider") -> None:
    """A nightly's last step: open an issue if it failed, and close that once it passes.

    FILE is what `recipes nightly --json` printed. If there is none, the nightly has failed.
    """
    from condabuild_tools.ci.issues import run_url, update_issue
    from condabuild_tools.ci.outcome import read_outcome

    outcome = read_outcome(file)
    text = outcome.as_markdown(run_url(provider))
    session.document |= {"failed": outcome.has_failed, "text": text}
    session.show(text)
    _append_to("GITHUB_STEP_SUMMARY", text)
    change = session.document["issue"] = update_issue(outcome, provider)
    if change:
        session.show(f"Issue: {change}")


def _append_to(variable: str, text: str) -> None:
    """Add to one of the files through which a step speaks to GitHub, if this is such a step."""
    if file := os.environ.get(variable):
        with Path(file).open("a", encoding="utf-8") as stream:
            stream.write(text)


def _conclude(session: Session, result: JobResult) -> int:
    session.document["jobs"] = [result.to_json()]
    show_results(session, [result])
    return exit_status([result])


ci = group(
    "ci",
    [generate, plan, build, test, report],
    summary="Write workflows for GitHub or GitLab, and run their steps.",
    example="recipes ci generate",
)
