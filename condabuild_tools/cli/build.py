"""`recipes build`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Unpack

import click

from condabuild_tools.cli import job_options
from condabuild_tools.cli.engine_flags import SKIPS_NOTHING
from condabuild_tools.cli.job_results import exit_status, run_plan, show_results
from condabuild_tools.cli.plan import planned
from condabuild_tools.cli.publish import date_option, new_commits_option, prerelease_option
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import place
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import copy_atomically
from condabuild_tools.core.results import JobResult
from condabuild_tools.core.versions import check_not_in_future

junit_option = click.option(
    "--junit", metavar="FILE", type=click.Path(dir_okay=False, path_type=Path), help="Write a JUnit report."
)


@command(example="recipes build .\nrecipes build pytorch --variant cu116\nrecipes build --publish local")
@job_options.recipe_names
@job_options.choosing_jobs
@job_options.building_jobs
@click.option(
    "--publish",
    "target",
    metavar="TARGET",
    shell_complete=job_options.completing("targets"),
    help="Publish the packages if every job succeeds.",
)
@prerelease_option
@click.option("--dry-run", is_flag=True, help="With --publish: build, but change no channel.")
@click.option(
    "--output-folder",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Copy the packages into DIR/SUBDIR/; with no workspace, output/ by default.",
)
@click.option("--output", "only_paths", is_flag=True, help="Print the packages' paths, and build nothing.")
@click.option(
    "--skip-existing",
    "holder",
    metavar="TARGET",
    shell_complete=job_options.completing("targets"),
    help="Skip the jobs whose packages TARGET has.",
)
@date_option
@new_commits_option
@junit_option
def build(
    session: Session,
    recipes: tuple[str, ...],
    target: str | None,
    allow_prerelease: bool,
    dry_run: bool,
    output_folder: Path | None,
    only_paths: bool,
    holder: str | None,
    date: str | None,
    new_commits: bool,
    junit: Path | None,
    **given: Unpack[job_options.JobFlags],
) -> int:
    """Build, audit and test recipes, after the workspace recipes that they need."""
    from condabuild_tools.building.filename_clashes import warn_of_filename_clashes
    from condabuild_tools.building.job_cache import refuse_replaced
    from condabuild_tools.building.run import load_steps
    from condabuild_tools.planning.host_tools import check_can_build
    from condabuild_tools.planning.planner import make_plan
    from condabuild_tools.workspace.project import Project

    if holder and holder not in session.workspace.channels.targets:
        recipes, holder = _without_target(session, recipes, holder)
    selection, options = job_options.selection_from(recipes, given), job_options.options_from(given)
    if isinstance(session.workspace, Project):
        output_folder = output_folder or session.workspace.output_folder
    if only_paths:
        return _show_paths(session, recipes, given, date, new_commits, output_folder)
    if date:
        check_not_in_future(date)
    if target:
        from condabuild_tools.channels.targets import open_channel

        open_channel(session.workspace, target, writing=not dry_run)
    if target or holder:
        from condabuild_tools.release import existing
    check_can_build(selection, session.workspace)
    changed: dict[str, str] = {}
    with job_options.services_from(session, given) as services:
        if not options.locked:
            services.expect_solving(lambda: load_steps(selection.chosen_recipes(session.workspace)))
        if date:
            from condabuild_tools.release.history import as_nightly

            selection = as_nightly(selection, date, services, new_commits=new_commits)
        plan = make_plan(selection, services)
        if holder:
            plan, changed = existing.skip_existing(plan, holder, services)
        results = run_plan(session, plan, options, services, given["jobs"])
        warn_of_filename_clashes(results, services, online=not options.locked)
        notes = existing.input_notes(results) if target else {}
    if not results:
        session.report(Notice(f"No job is affected by the changes since {selection.changed_since}."))
    else:
        show_results(session, results)
    if junit:
        from condabuild_tools.testing.junit import write_junit

        write_junit(junit, results)
        session.workspace.note_outputs([junit])
    if output_folder or target:
        refuse_replaced(results, session.workspace)
    if output_folder:
        _fill_output_folder(session, results, output_folder.resolve())
    if changed:
        raise existing.changed_under_published_names(changed)
    if target and results:
        _publish(session, results, target, notes, allow_prerelease=allow_prerelease, dry_run=dry_run)
    return exit_status(results)


def _without_target(
    session: Session, recipes: tuple[str, ...], word: str
) -> tuple[tuple[str, ...], str | None]:
    """After --skip-existing, conda-build takes a recipe, and rattler-build one of three values."""
    is_recipe = word in session.workspace.recipes
    if not (is_recipe or word in ("none", "local", "all")):
        return recipes, word
    session.report(Notice(SKIPS_NOTHING))
    return (*recipes, word) if is_recipe else recipes, None


def _show_paths(
    session: Session,
    recipes: tuple[str, ...],
    given: job_options.JobFlags,
    date: str | None,
    new_commits: bool,
    output_folder: Path | None,
) -> int:
    from condabuild_tools.building.build_cache import BuildStore

    results = planned(session, recipes, given, date, new_commits, goal="solve")
    named = {
        each.name for each in job_options.selection_from(recipes, given).chosen_recipes(session.workspace)
    }
    unbuilt = {each.job.id for each in results if each.status == "planned"}
    for result, entry in zip(results, session.document["jobs"], strict=True):
        folder = (output_folder or BuildStore(session.workspace.cache).folder(result.record.key)).resolve()
        packages = [each.package for each in result.record.artifacts if result.succeeded]
        entry["packages"] = [str(folder / each.subdir / result.filename_of(each)) for each in packages]
        if packages and result.job.recipe in named:
            session.show("\n".join(entry["packages"]))
            if not output_folder and unbuilt.intersection(result.job.needs):
                text = f"the folder for {result.job.id} is final only once what it needs is built"
                session.report(Notice(f"{text}. --output-folder gives one that stays.", warning=True))
    return exit_status(results)


def _fill_output_folder(session: Session, results: Sequence[JobResult], folder: Path) -> None:
    from condabuild_tools.channels import output_folder
    from condabuild_tools.release.receipts import write_receipts
    from condabuild_tools.workspace.project import Project

    workspace = session.workspace
    copies = {path: folder / key for result in results for key, path in result.record.files.items()}
    output_folder.refuse_replacing_published(folder, copies)
    ours = workspace.generated
    for path, copy in copies.items():
        copy_atomically(path, copy)
    workspace.note_outputs(copies.values(), folder)
    for result, entry in zip(results, session.document["jobs"], strict=True):
        entry["packages"] = [str(copies[path]) for path in result.record.packages]
        entry["wheels"] = [str(copies[wheel.path]) for wheel in result.record.wheels]
    if not isinstance(workspace, Project):
        workspace.note_outputs(write_receipts(folder, results, workspace))
    # With no workspace there is no target, so the folder serves as the channel. After `init` it still does.
    is_channel = isinstance(workspace, Project) or output_folder.has_index_among(folder, ours)
    packages = [copies[path] for result in results for path in result.record.packages]
    if packages and is_channel and not output_folder.is_target(folder):
        for twin in output_folder.remove_twins(packages, ours):
            session.report(Notice(f"Removed {place(twin)}, the last build in the other format"))
        workspace.note_outputs(output_folder.index_folder(folder), folder)
        session.report(Notice("\n".join(f"Wrote {place(path)}" for path in packages)))


def _publish(
    session: Session,
    results: Sequence[JobResult],
    target: str,
    notes: dict[str, str],
    *,
    allow_prerelease: bool,
    dry_run: bool,
) -> None:
    if exit_status(results):
        session.report(Notice(f"Nothing was published to {target}, because a job failed.", warning=True))
        return
    from condabuild_tools.channels.publishing import publish
    from condabuild_tools.release.existing import built_files

    files = built_files(results)
    published = publish(
        session.workspace,
        target,
        files,
        allow_prerelease=allow_prerelease,
        dry_run=dry_run,
        report=session.report,
        notes=notes,
    )
    session.document["published"] = [asdict(each) for each in published]
    new = sum(each.status != "present" for each in published)
    verb = "Would publish" if dry_run else "Published"
    session.report(Notice(f"{verb} {new} new of {len(published)} packages to {target}"))
