"""`recipes shell`."""

import signal
from pathlib import Path
from typing import Unpack

import click

from condabuild_tools.cli import job_options
from condabuild_tools.cli.job_results import exit_status, run_plan, show_failures
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.job import Plan, subdir_in


@command(example="recipes shell blasdot\nrecipes shell pytorch --variant cu118 -- cmake --version")
@job_options.recipe_name
@click.argument("words", metavar="[-- COMMAND...]", nargs=-1)
@click.option("--job", "job_id", metavar="ID", help="The job's id, as a failure or `recipes plan` shows it.")
@click.option("--fresh", is_flag=True, help="Set the job up anew although a folder was kept.")
@job_options.choosing_jobs
@job_options.solving_jobs
def shell(
    session: Session,
    recipe: str,
    words: tuple[str, ...],
    job_id: str | None,
    fresh: bool,
    **given: Unpack[job_options.JobFlags],
) -> int:
    """Open a shell, or run a command, in a job's build environment."""
    from condabuild_tools.building import build_paths
    from condabuild_tools.building import shell as job_shell
    from condabuild_tools.building.prepare import prepare
    from condabuild_tools.execution.local import cores
    from condabuild_tools.planning.host_tools import check_can_build
    from condabuild_tools.planning.planner import make_plan

    # A kept folder's environments were solved for the image that it had.
    fresh = fresh or given["container"] is not None

    def kept_for(job_id: str | None) -> Path | None:
        return build_paths.kept_folder(job_id, session.workspace) if job_id and not fresh else None

    name, options = session.workspace.recipe(recipe).name, job_options.options_from(given)
    if job_id and len(parts := job_id.split("/")) > 2:
        given |= {"variants": (parts[1],), "platforms": tuple(filter(None, [subdir_in(job_id)]))}
    with job_options.services_from(session, given) as services:
        if not (folder := kept_for(job_id)):
            selection = job_options.selection_from((recipe,), given)
            plan = make_plan(selection, services)
            jobs = [job for job in plan.runnable if job.recipe == name]
            chosen = [job for job in jobs if job_id in (None, job.id, *job.former_ids)]
            if len(chosen) != 1:
                hint = "Choose one with --job: " + ", ".join(job.id for job in jobs)
                raise InputError(f"{len(chosen)} jobs of {name} match", hint=hint)
            (job,) = chosen
            if not (folder := kept_for(job.id)):
                check_can_build(selection, session.workspace)
                needed = Plan(tuple(each for each in plan.jobs if each.id in job.needs))
                results = run_plan(session, needed, options, services, given["jobs"])
                if status := exit_status(results):
                    show_failures(session, results)
                    return status
                dependencies = [artifact for result in results for artifact in result.record.artifacts]
                folder = job_shell.provision(prepare(job, dependencies, options, services), services, cores())
        session.display.pause()
        # From here on Ctrl-C belongs to the shell.
        signal.signal(signal.SIGINT, lambda *_: None)
        return job_shell.enter(folder, words, services, verbose=session.verbose)
