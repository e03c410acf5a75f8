"""`recipes fetch`."""

from dataclasses import asdict
from pathlib import Path
from typing import Unpack

import click

from condabuild_tools.cli import job_options
from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import RecipesError, place
from condabuild_tools.core.events import Notice


@command(example="recipes fetch pytorch torchvision --variant cu128 --to mirror")
@job_options.recipe_names
@click.option(
    "--to",
    "mirror",
    metavar="DIR",
    required=True,
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    help="The mirror; what it holds already stays.",
)
@job_options.choosing_jobs
def fetch(
    session: Session, recipes: tuple[str, ...], mirror: Path, **given: Unpack[job_options.JobFlags]
) -> None:
    """Download the jobs' sources into a mirror, to build with no access to upstream."""
    from condabuild_tools.planning.mirroring import fill_mirror
    from condabuild_tools.planning.planner import make_plan

    mirror.mkdir(parents=True, exist_ok=True)
    session.document |= {"mirror": mirror, "sources": []}
    failures = []
    with job_options.services_from(session, given) as services:
        services.git.refs.asks_upstream_first = True
        plan = make_plan(job_options.selection_from(recipes, given), services)
        for each in fill_mirror(plan.runnable, mirror, services):
            session.document["sources"].append(asdict(each))
            if each.error:
                failures.append(f"{each.recipe}: {each.url}: {each.error}")
            else:
                session.show(f"{each.recipe}: {each.url} -> {each.stored_as}")
    if failures:
        raise RecipesError("\n".join(["these sources are not in the mirror:", *failures]))
    if not session.document["sources"]:
        session.report(Notice("These jobs have no remote source."))
    elif mirror.as_uri() not in session.workspace.source_mirrors:
        session.report(
            Notice(f"To build from it, list {place(mirror)} under `source_mirrors` in channels.yaml.")
        )
