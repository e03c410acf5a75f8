"""`recipes plan`, `render` and `lock`: all that stops short of building."""

from pathlib import Path
from typing import Any, Unpack

import click

from condabuild_tools.cli import job_options
from condabuild_tools.cli.display import styled_status
from condabuild_tools.cli.graph import mermaid
from condabuild_tools.cli.job_results import exit_status, run_plan, show_failures
from condabuild_tools.cli.publish import date_option, new_commits_option
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import InputError, place
from condabuild_tools.core.events import Notice
from condabuild_tools.core.results import JobResult


def planned(
    session: Session,
    recipes: tuple[str, ...],
    given: job_options.JobFlags,
    date: str | None = None,
    new_commits: bool = False,
    **fixed: Any,
) -> list[JobResult]:
    from condabuild_tools.building.filename_clashes import warn_of_filename_clashes
    from condabuild_tools.planning.planner import make_plan

    options = job_options.options_from(given, **fixed)
    session.display.shows_endings = False
    with job_options.services_from(session, given) as services:
        selection = job_options.selection_from(recipes, given)
        if date:
            from condabuild_tools.release.history import as_nightly
            from condabuild_tools.release.nightly import plan_nightly

            session.document["date"] = date
            jobs = plan_nightly(
                as_nightly(selection, date, services, new_commits=new_commits), services, to_build=False
            )
        else:
            jobs = make_plan(selection, services, online=False)
        results = run_plan(session, jobs, options, services, given["jobs"])
        warn_of_filename_clashes(results, services, online=not options.locked)
    session.display.pause()
    show_failures(session, results)
    return results


@command(example="recipes plan pytorch --variant 'cu*' --solve\nrecipes plan --date 20260301")
@job_options.recipe_names
@job_options.choosing_jobs
@date_option
@new_commits_option
@click.option("--solve", is_flag=True, help="Also solve every build, host and test environment.")
@click.option("--graph", is_flag=True, help="Print the jobs as a Mermaid graph.")
@job_options.building_jobs
def plan(
    session: Session,
    recipes: tuple[str, ...],
    date: str | None,
    new_commits: bool,
    solve: bool,
    graph: bool,
    **given: Unpack[job_options.JobFlags],
) -> int:
    """List the jobs in order, and why each would run."""
    results = planned(session, recipes, given, date, new_commits, goal="solve" if solve else "plan")
    rows = [
        [
            each.job.id,
            styled_status(each.status),
            ", ".join(dict.fromkeys(f"{output.name} {output.version}" for output in each.job.outputs)),
            each.reason.partition("\n")[0],
        ]
        for each in results
    ]
    if graph:
        session.document["graph"] = mermaid([each.job for each in results])
        session.show(session.document["graph"])
    elif rows:
        session.show_table(["job", "status", "packages", "why"], rows)
    else:
        session.report(Notice(f"No job is affected by the changes since {given['changed_since']}."))
    return exit_status(results)


@command(example="recipes render blasdot --variant cu116\nrecipes render blasdot --export exported")
@job_options.recipe_name
@job_options.choosing_jobs
@job_options.solving_jobs
@click.option(
    "--export",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write what plain conda-build needs.",
)
def render(session: Session, recipe: str, export: Path | None, **given: Unpack[job_options.JobFlags]) -> int:
    """Show a recipe as it will be built, with every requirement solved."""
    name = session.workspace.recipe(recipe).name
    if export:
        from condabuild_tools.planning.export import export_jobs
        from condabuild_tools.planning.planner import make_plan

        with job_options.services_from(session, given) as services:
            jobs = make_plan(job_options.selection_from((recipe,), given), services, online=False).runnable
            commands = export_jobs([job for job in jobs if job.recipe == name], export.resolve(), services)
        session.document["jobs"] = [
            JobResult(job, "planned").to_json() | {"command": line} for job, line in commands
        ]
        session.show("\n".join(line for _, line in commands))
        return 0
    results = planned(session, (recipe,), given, goal="solve", force=True)
    for result, entry in zip(results, session.document["jobs"], strict=True):
        if result.job.recipe == name:
            entry["rendered"] = list(result.recipes)
            for text in result.recipes:
                session.show(f"---\n# {result.job.id}\n{text.strip()}")
    return exit_status(results)


@command(example="recipes lock\nrecipes lock pytorch --variant cu116 --update")
@job_options.recipe_names
@job_options.choosing_jobs
@job_options.solving_jobs
@click.option("--update", is_flag=True, help="Solve again, and print what moved.")
def lock(
    session: Session, recipes: tuple[str, ...], update: bool, **given: Unpack[job_options.JobFlags]
) -> int:
    """Write each job's solved environments to locks/, for you to commit."""
    from condabuild_tools.core.files import write_atomically
    from condabuild_tools.core.lock import ROLES, moves
    from condabuild_tools.solving.lock_file import format_lock, read_locks

    results = planned(session, recipes, given, goal="solve", ignore_lock=update, force=True)
    for result, entry in zip(results, session.document["jobs"], strict=True):
        if not (result.succeeded and result.record.lock):
            continue
        job, new = result.job, result.record.lock
        file, committed = session.workspace.lock_file(job.id), session.workspace.committed_locks(job)
        try:
            old = read_locks(committed) if committed else None
        except InputError:
            old = None
        if old and given["pythons"] and job.python_ids:
            new = new.with_other_pythons(old, given["pythons"])
        moved = moves(old.packages(*ROLES), new.packages(*ROLES)) if old else []
        if not (old and file.exists()):
            state = "new"
        elif moved or {e.requests for e in old.environments} != {e.requests for e in new.environments}:
            state = "updated"
        else:
            state = "unchanged"
        if state != "unchanged":
            write_atomically(file, format_lock(job.id, new))
        entry |= {"lock": str(file), "moved": moved}
        session.show("\n  ".join([f"{place(file)}: {state}", *moved]))
    return exit_status(results)
