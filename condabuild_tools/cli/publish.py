"""`recipes publish`, and the options that the commands which change a channel share."""

from datetime import datetime
from pathlib import Path
from typing import Unpack

import click

from condabuild_tools.cli import job_options
from condabuild_tools.cli.job_results import exit_status, run_plan, show_results
from condabuild_tools.cli.release_text import show_published
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import RecipesError


def _date(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    try:
        is_date = text is None or f"{datetime.strptime(text, '%Y%m%d'):%Y%m%d}" == text
    except ValueError:
        is_date = False
    if not is_date:
        raise click.BadParameter("expected a date such as 20260301")
    return text


date_option = click.option(
    "--date",
    metavar="YYYYMMDD",
    callback=_date,
    help="The nightly's date: versions end in .devYYYYMMDD.",
)
new_commits_option = click.option(
    "--new-commits", is_flag=True, help="Take each branch's tip, not the commit that this date had before."
)
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would change, and change no channel.")
prerelease_option = click.option(
    "--allow-prerelease", is_flag=True, help="Let a .dev or rc version into a target that is marked stable."
)
target_option = click.option(
    "--to",
    "target",
    metavar="TARGET",
    required=True,
    shell_complete=job_options.completing("targets"),
    help="A target in channels.yaml.",
)


@command(example="recipes publish out/linux-64/*.conda --to stable\nrecipes publish libdot --to stable")
@click.argument("things", metavar="FILE_OR_RECIPE...", nargs=-1, required=True)
@target_option
@click.option("--restore", is_flag=True, help="Also bring back files that were rolled back or yanked.")
@prerelease_option
@dry_run_option
@job_options.choosing_jobs
@job_options.building_jobs
def publish(
    session: Session,
    things: tuple[str, ...],
    target: str,
    restore: bool,
    allow_prerelease: bool,
    dry_run: bool,
    **given: Unpack[job_options.JobFlags],
) -> None:
    """Upload packages, index them and read them back. A recipe is built first, unless it is cached."""
    from condabuild_tools.channels import publishing
    from condabuild_tools.channels.targets import open_channel

    session.document["jobs"] = []
    open_channel(session.workspace, target, writing=not dry_run)
    files = [Path(thing) for thing in things if _is_file(thing)]
    notes: dict[str, str] = {}
    if recipes := tuple(thing for thing in things if not _is_file(thing)):
        built, notes = _build(session, recipes, given)
        files += built
    results = publishing.publish(
        session.workspace,
        target,
        files,
        restore=restore,
        allow_prerelease=allow_prerelease,
        dry_run=dry_run,
        report=session.report,
        notes=notes,
    )
    show_published(session, target, results)


def _is_file(thing: str) -> bool:
    return thing.endswith((".conda", ".tar.bz2", ".whl")) or (
        Path(thing).is_file() and not thing.endswith(".yaml")
    )


def _build(
    session: Session, recipes: tuple[str, ...], given: job_options.JobFlags
) -> tuple[list[Path], dict[str, str]]:
    from condabuild_tools.planning.host_tools import check_can_build
    from condabuild_tools.planning.planner import make_plan
    from condabuild_tools.release.existing import built_files, input_notes

    selection = job_options.selection_from(recipes, given)
    check_can_build(selection, session.workspace)
    with job_options.services_from(session, given) as services:
        plan = make_plan(selection, services)
        results = run_plan(session, plan, job_options.options_from(given), services, given["jobs"])
        show_results(session, results)
        if exit_status(results):
            raise RecipesError("nothing was published, because a job failed")
        return built_files(results), input_notes(results)
