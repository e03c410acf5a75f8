"""`recipes nightly`."""

from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Unpack

import click

from condabuild_tools.cli import job_options
from condabuild_tools.cli.job_results import run_plan, show_results
from condabuild_tools.cli.publish import date_option, dry_run_option, target_option
from condabuild_tools.cli.release_text import show_pruning, show_release
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import InputError


@command(example="recipes nightly --to nightly\nrecipes nightly --to nightly --from artifacts")
@job_options.recipe_names
@target_option
@date_option
@click.option(
    "--from",
    "folders",
    metavar="DIR",
    multiple=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Build nothing: take what `build --date D --output-folder` left in DIR.",
)
@click.option(
    "--if-changed", is_flag=True, help="Publish nothing if no input changed since the last nightly."
)
@click.option("--undated", is_flag=True, help="Leave the versions as they are: a release, not a nightly.")
@click.option(
    "--prune-first", is_flag=True, help="Delete the oldest kept set before uploading, to make room."
)
@dry_run_option
@job_options.choosing_jobs
@job_options.building_jobs
def nightly(
    session: Session,
    recipes: tuple[str, ...],
    target: str,
    date: str | None,
    folders: tuple[Path, ...],
    if_changed: bool,
    undated: bool,
    prune_first: bool,
    dry_run: bool,
    **given: Unpack[job_options.JobFlags],
) -> None:
    """Build one dated set, gate it, publish it whole and prune."""
    from condabuild_tools.channels.targets import open_channel
    from condabuild_tools.release.downstreams import with_downstream_tests
    from condabuild_tools.release.dry_run_channel import users_services
    from condabuild_tools.release.nightly import (
        date_of,
        expected_jobs,
        match_plan,
        plan_nightly,
        receipts_of,
        runners_plan,
        set_built_elsewhere,
        set_built_here,
        without_published,
    )
    from condabuild_tools.release.prune import prune
    from condabuild_tools.release.publish_set import coming_release, publish_set
    from condabuild_tools.release.receipts import read_receipts

    selection, options = job_options.selection_from(recipes, given), job_options.options_from(given)
    channel = open_channel(session.workspace, target, writing=not dry_run)
    keep = session.workspace.target(target).keep
    if prune_first and not keep:
        raise InputError(f"--prune-first needs a `keep` for `{target}`", hint="Set it in channels.yaml.")
    receipts = list(read_receipts(folders))
    if folders and not date and not undated:
        date = date_of(receipts)
    date = date or f"{datetime.now(UTC):%Y%m%d}"
    selection = replace(selection, relabel=replace(selection.relabel, nightly_date=None if undated else date))
    session.document |= {"date": date, "jobs": []}

    with job_options.services_from(session, given) as services:
        plan = None if folders else plan_nightly(selection, services)
        if plan and not plan.jobs:
            session.show(f"No job is affected by the changes since {selection.changed_since}.")
            return
        if not dry_run:
            channel.get_ready(session.report)
        if plan is None:
            receipts = receipts_of(selection.relabel.nightly_date, receipts)
            expected = runners_plan(selection, folders, services, dry_run=dry_run)
            if expected is None:
                expected = expected_jobs(selection, receipts, services)
            else:
                receipts = match_plan(expected, receipts)
            built = set_built_elsewhere(date, expected, receipts, services)
        else:
            if not options.force:
                plan = without_published(plan, channel, date, services)
            results = run_plan(session, plan, options, services, given["jobs"])
            show_results(session, results)
            built = set_built_here(date, results, session.workspace)
    with users_services(session.workspace, target, session.report, given["channels"]) as services:
        built = with_downstream_tests(built, services, channel)
        if keep and prune_first and not dry_run and (tonight := coming_release(services, channel, built)):
            room = prune(
                session.workspace, channel, keep, room_for=tonight, dry_run=False, report=session.report
            )
            show_pruning(session, room, dry_run=False, key="pruned_first")
        released = publish_set(services, channel, built, dry_run=dry_run)
    show_release(session, channel, released, dry_run=dry_run)
    if keep:
        coming = released.release if dry_run else None
        pruning = prune(
            session.workspace, channel, keep, coming=coming, dry_run=dry_run, report=session.report
        )
        show_pruning(session, pruning, dry_run=dry_run)
