"""`recipes bump` and `recipes outdated`."""

import difflib
import re
from dataclasses import asdict
from pathlib import Path

import click

from condabuild_tools.cli.requirement_text import review_lines
from condabuild_tools.cli.session import Session, command, note_recipes
from condabuild_tools.core.errors import EXIT_FAILED, InputError


@command(
    example="recipes bump humanize 4.10.0\nrecipes bump humanize --latest\nrecipes bump blasdot --dependents"
)
@click.argument("name", metavar="RECIPE", callback=note_recipes)
@click.argument("stated", metavar="[VERSION]", required=False)
@click.option("--version", help="The same as VERSION.")
@click.option("--latest", is_flag=True, help="Take the upstream's newest version.")
@click.option(
    "--build-number", type=click.IntRange(min=0), help="By default the next, or 0 for a new version."
)
@click.option(
    "--dependents", is_flag=True, help="Also raise the build number of all that is built against it."
)
@click.option(
    "--archive",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="A copy of the new source, to hash in place of a download.",
)
@click.option("--dry-run", is_flag=True, help="Show the edits and write nothing.")
def bump(
    session: Session,
    name: str,
    stated: str | None,
    version: str | None,
    latest: bool,
    build_number: int | None,
    dependents: bool,
    archive: Path | None,
    dry_run: bool,
) -> None:
    """Give a recipe a new version and hash or, with no version, its next build number."""
    from condabuild_tools.authoring import bump as bumping
    from condabuild_tools.authoring.outdated import standing_of
    from condabuild_tools.solving.services import Services

    if sum(map(bool, (stated, version, latest))) > 1:
        raise click.UsageError("give only one of VERSION, --version and --latest.")
    version = stated or version
    if version and not re.fullmatch(r"\d[\w.+!]*", version):
        raise InputError(
            f"`{version}` is not a conda version", hint="Write one such as 1.2.0, with no `v` or `-`."
        )
    recipe = session.workspace.recipe(name)
    session.document |= {"dry_run": dry_run, "edits": []}
    with Services(session.workspace, session.report) as services:
        if latest:
            standing = standing_of(recipe, services)
            if standing.newest is None:
                hint = "Name it under `extra: recipes: upstream`, or give the version."
                raise InputError(standing.reason or "has no known upstream", file=recipe.file, hint=hint)
            if standing.status == "current":
                return session.show(f"{recipe.name} {standing.version} is the newest")
            version = standing.newest
        if version:
            edits = [bumping.new_version(recipe, version, build_number or 0, archive, services)]
        else:
            edits = [bumping.new_build_number(recipe, build_number)]
        edits += map(bumping.new_build_number, bumping.dependents(recipe, services) if dependents else ())
    for edit in edits:
        if not dry_run:
            edit.apply()
        lines = difflib.unified_diff(edit.before.splitlines(), edit.after.splitlines(), n=0)
        changed = [line for line in list(lines)[2:] if not line.startswith("@@")]
        session.document["edits"].append(
            {
                "recipe": edit.recipe.name,
                "file": edit.recipe.file,
                "change": edit.summary,
                "lines": changed,
                "requirements": asdict(edit.requirements) if edit.requirements else None,
            }
        )
        session.show("\n  ".join([f"{edit.recipe.name}: {edit.summary}", *changed]))
        if edit.requirements:
            session.show("\n  ".join(review_lines(edit.requirements)))
    return None


@command(example="recipes outdated")
@click.argument("names", metavar="[RECIPE]...", nargs=-1, callback=note_recipes)
def outdated(session: Session, names: tuple[str, ...]) -> int:
    """Ask each recipe's upstream, a package index or git tags, for a newer version."""
    from concurrent.futures import ThreadPoolExecutor

    from condabuild_tools.authoring.outdated import standing_of
    from condabuild_tools.solving.services import Services

    workspace = session.workspace
    recipes = [workspace.recipe(name) for name in names or workspace.recipes]
    with Services(workspace, session.report) as services, ThreadPoolExecutor(4) as pool:
        standings = list(pool.map(lambda recipe: standing_of(recipe, services), recipes))
    session.document["recipes"] = [asdict(each) for each in standings]
    session.show_table(
        ["RECIPE", "VERSION", "NEWEST", "STATUS"],
        [
            [
                each.recipe,
                each.version or "",
                each.newest or "",
                ": ".join([each.status, *each.reason.splitlines()[:1]]),
            ]
            for each in standings
        ],
    )
    return EXIT_FAILED if any(each.status == "failed" for each in standings) else 0
