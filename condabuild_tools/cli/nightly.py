"""`recipes nightly` and `recipes release`."""

import re
from pathlib import Path
from typing import Unpack

import click

from condabuild_tools.cli import job_options
from condabuild_tools.cli.publish import (
    date_option,
    dry_run_option,
    new_commits_option,
    prerelease_option,
    target_option,
)
from condabuild_tools.cli.session import Session, command


def _from_option(left_by: str) -> job_options.Decorator:
    return click.option(
        "--from",
        "folders",
        metavar="DIR",
        multiple=True,
        type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
        help=f"Build nothing: take what `{left_by}` left in DIR.",
    )


@command(example="recipes nightly --to nightly --if-changed\nrecipes nightly --to nightly --from artifacts")
@job_options.recipe_names
@target_option
@date_option
@_from_option("build --date D --output-folder")
@click.option(
    "--if-changed", is_flag=True, help="Publish nothing if no input changed since the last nightly."
)
@new_commits_option
@click.option("--allow-older", is_flag=True, help="Publish versions below a release in another target.")
@click.option("--undated", is_flag=True, help="Leave the versions as they are, as `recipes release` does.")
@click.option(
    "--prune-first", is_flag=True, help="Delete the oldest kept set before uploading, to make room."
)
@prerelease_option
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
    new_commits: bool,
    allow_older: bool,
    undated: bool,
    prune_first: bool,
    allow_prerelease: bool,
    dry_run: bool,
    **given: Unpack[job_options.JobFlags],
) -> None:
    """Build one dated set, gate it, publish it whole and prune."""
    from condabuild_tools.cli.releasing import Releasing

    Releasing(
        session,
        recipes,
        given,
        target,
        folders,
        date=date,
        is_dated=not undated,
        if_changed=if_changed,
        new_commits=new_commits,
        allow_older=allow_older,
        prune_first=prune_first,
        allow_prerelease=allow_prerelease,
        dry_run=dry_run,
    ).run()


def _name(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    if text is not None and not re.fullmatch(r"\w[\w .+!-]{0,63}", text):
        raise click.BadParameter("expected up to 64 letters, digits, spaces and `._+!-`, such as 1.1.0rc1")
    if text and re.fullmatch(r"\d{8}(\.\d+)?", text):
        raise click.BadParameter("a date would be taken for a release's id")
    return text


@command(example="recipes release --to stable\nrecipes release --to test --name 1.1.0rc1 --from artifacts")
@job_options.recipe_names
@target_option
@click.option("--name", metavar="NAME", callback=_name, help="What to call it; by default its version.")
@_from_option("build --output-folder")
@prerelease_option
@dry_run_option
@job_options.choosing_jobs
@job_options.building_jobs
def release(
    session: Session,
    recipes: tuple[str, ...],
    target: str,
    name: str | None,
    folders: tuple[Path, ...],
    allow_prerelease: bool,
    dry_run: bool,
    **given: Unpack[job_options.JobFlags],
) -> None:
    """Build, gate and publish a release, a candidate or a hotfix, with the recipes' own versions."""
    from condabuild_tools.cli.releasing import Releasing

    Releasing(
        session,
        recipes,
        given,
        target,
        folders,
        is_named=True,
        name=name,
        allow_prerelease=allow_prerelease,
        dry_run=dry_run,
    ).run()
