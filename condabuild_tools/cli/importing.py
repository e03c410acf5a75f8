"""`recipes import`."""

import json
import re
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import EXIT_FAILED, InputError, RecipesError, place
from condabuild_tools.core.events import Notice

if TYPE_CHECKING:
    from condabuild_tools.authoring.importing import Imported
    from condabuild_tools.authoring.imports.finder import Finder
    from condabuild_tools.authoring.imports.origin import Origin
    from condabuild_tools.authoring.imports.updating import Update
    from condabuild_tools.planning.selection import Selection
    from condabuild_tools.solving.services import Services
    from condabuild_tools.workspace.recipes import Recipe


@command(
    name="import",
    example="recipes import psutil --from-package\n"
    "recipes import ../zlib-feedstock --with-missing\n"
    "recipes import --update",
)
@click.argument("given", metavar="[NAME_PATH_OR_URL]...", nargs=-1)
@click.option("--name", help="The recipe's name in the workspace.")
@click.option("--ref", help="The branch, tag or commit to take from a git repository.")
@click.option(
    "-c", "--channel", "channels", metavar="CHANNEL", multiple=True, help="Search it before the sources."
)
@click.option("--feedstocks", metavar="DIR_OR_URL", help="Take NAME-feedstock from here.")
@click.option("--from-package", is_flag=True, help="Take the recipe inside the package, not its feedstock.")
@click.option("--with-missing", is_flag=True, help="Also import the dependencies that the sources lack.")
@click.option("--variant", "variants", metavar="GLOB", multiple=True, help="The variants whose needs count.")
@click.option(
    "--platform", "platforms", metavar="SUBDIR", multiple=True, help="The platforms whose needs count."
)
@click.option("--update", is_flag=True, help="Merge upstream's changes into the named recipes, or into all.")
@click.option(
    "--from", "new_origin", metavar="NAME_PATH_OR_URL", help="With --update: follow this from now on."
)
@click.option("--dry-run", is_flag=True, help="With --update: say what would change, and change nothing.")
def import_(
    session: Session,
    given: tuple[str, ...],
    name: str | None,
    ref: str | None,
    channels: tuple[str, ...],
    feedstocks: str | None,
    from_package: bool,
    with_missing: bool,
    variants: tuple[str, ...],
    platforms: tuple[str, ...],
    update: bool,
    new_origin: str | None,
    dry_run: bool,
) -> int:
    """Bring in a recipe by package name, or from a feedstock or package, and keep it current."""
    from condabuild_tools.authoring.imports.finder import Finder
    from condabuild_tools.planning.selection import Selection
    from condabuild_tools.solving.services import Services

    for is_wrong, message in (
        (not (given or update), "name a package, a feedstock or a package file to import"),
        (not update and (new_origin or dry_run), "--from and --dry-run go with --update"),
        (update and name, "--update keeps a recipe's name; name the recipes to update after it"),
        (
            update and (feedstocks or from_package) and not (new_origin or with_missing),
            "an update follows the recorded origin; to change that, add --from NAME",
        ),
        (len(given) != 1 and (name or ref or new_origin), "--name, --ref and --from are for one recipe"),
        (from_package and (feedstocks or ref), "--from-package excludes --feedstocks and --ref"),
        (dry_run and with_missing, "--dry-run excludes --with-missing, which reads the updated recipes"),
    ):
        if is_wrong:
            raise InputError(message, hint="See `recipes import --help`.")
    selection = Selection(variants=variants, platforms=platforms)
    selection.chosen_platforms()
    if variants:
        selection.chosen_variants(session.workspace)
    with tempfile.TemporaryDirectory() as scratch, Services(session.workspace, session.report) as services:
        finder = Finder(
            services, Path(scratch), channels=channels, feedstocks=feedstocks, from_package=from_package
        )
        session.document["imported"] = []
        if update:
            recipes, status = _update(session, given, finder, selection, new_origin, ref, dry_run=dry_run)
        else:
            recipes, status = [], 0
            for where in given:
                recipes.append(_import(session, where, name, ref, finder, selection, resumes=with_missing))
        if with_missing:
            status = max(status, _import_missing(session, recipes, selection, finder))
    if not (update or status):
        session.show(f"\nNext: recipes plan {' '.join(recipe.name for recipe in recipes)} --solve")
    return status


def _import(
    session: Session,
    where: str,
    name: str | None,
    ref: str | None,
    finder: "Finder",
    selection: "Selection",
    *,
    resumes: bool,
) -> "Recipe":
    """With `resumes`, a recipe that the workspace has already is taken as it is."""
    from condabuild_tools.authoring.importing import add_recipe

    known = session.workspace.recipes
    if resumes and (name or where) in known:
        return known[name or where]
    fetched = finder.fetch(where, ref)
    if resumes and not name and fetched.name in known:
        session.report(Notice(f"The workspace has {fetched.name} already, and it stays as it is."))
        return known[fetched.name]
    imported = add_recipe(session.workspace, fetched, name)
    entry = _show_imported(session, imported, selection, finder.services)
    session.document = entry | session.document
    return imported.recipe


def _show_imported(
    session: Session, imported: "Imported", selection: "Selection", services: "Services", why: str = ""
) -> dict[str, object]:
    from condabuild_tools.authoring.needed_pins import lacking_pins

    recipe = imported.recipe
    entry: dict[str, object] = {
        "recipe": recipe.name,
        "file": recipe.file,
        "origin": imported.origin,
        "origin_pins": imported.origin_pins,
    }
    session.document["imported"].append(entry)
    if imported.is_linked:
        link, used = session.workspace.root / "recipes" / recipe.name, imported.left_behind[0].written
        session.show(f"Linked {place(link)} to {place(recipe.folder)}, as the recipe uses `{used}` there")
    else:
        session.show(f"Wrote {place(recipe.file)} from {_described(imported.origin)}{why}")
        for source in imported.left_behind:
            text = (
                f"{place(recipe.file, source.line)}: the package lacks the source `{source.written}`. "
                f"Correct it, or build with --source {recipe.name}=PATH."
            )
            session.report(Notice(text, warning=True))
    entry["owned_outputs"] = _warn_of_owned_outputs(session, recipe, selection, services)
    lacking = entry["lacking_pins"] = lacking_pins(recipe, imported.origin_pins, services)
    if lacking:
        session.show(
            "It uses pins that a default variant lacks. Add them, or base the variant on conda-forge's\n"
            "with `conda_forge_pinning: VERSION`. Its origin had:\n\npins:"
        )
        for key, values in lacking.items():
            # To a recipe.yaml, a quoted "false" would be true.
            listed = re.sub(r'"(true|false)"', r"\1", json.dumps(values))
            session.show(f"  {key}: {listed}" if values else f"  # {key}: not recorded")
    return entry


def _warn_of_owned_outputs(
    session: Session, recipe: "Recipe", selection: "Selection", services: "Services"
) -> dict[str, str]:
    from condabuild_tools.authoring.imports.owned_outputs import owned_outputs

    owners = owned_outputs(recipe, selection, services)
    for package, owner in owners.items():
        text = f"{recipe.name} builds `{package}`, as the recipe `{owner}` does. Keep it in one of them."
        session.report(Notice(text, warning=True))
    return owners


def _described(origin: "Origin") -> str:
    if "package" in origin:
        return origin["package"]
    commit = origin.get("commit")
    return (origin.get("repository") or origin.get("folder", "")) + (f" at {commit[:10]}" if commit else "")


def _import_missing(
    session: Session, recipes: list["Recipe"], selection: "Selection", finder: "Finder"
) -> int:
    from condabuild_tools.authoring.importing_missing import Unrendered, import_missing

    problems = session.document["missing"] = []
    for found in import_missing(recipes, selection, finder):
        if isinstance(found, Unrendered):
            problems.append({"spec": None, "needed_by": found.recipe, "error": str(found.error)})
            _warn(session, f"the requirements of {found.recipe} are unknown", found.error)
        elif isinstance(found.outcome, RecipesError):
            problems.append({"spec": found.spec, "needed_by": found.needed_by, "error": str(found.outcome)})
            _warn(session, f"cannot import `{found.spec}`, which {found.needed_by} needs", found.outcome)
        else:
            why = f", as {found.needed_by} needs `{found.spec}`"
            _show_imported(session, found.outcome, selection, finder.services, why)["needed_by"] = (
                found.needed_by
            )
    if not problems:
        session.show("The sources and the workspace have every requirement.")
        return 0
    session.show(
        "\nSome requirements are still missing. Say where their recipes are with -c or --feedstocks, or\n"
        "import them yourself. Then run this command again."
    )
    return EXIT_FAILED


def _update(
    session: Session,
    names: tuple[str, ...],
    finder: "Finder",
    selection: "Selection",
    where: str | None,
    ref: str | None,
    *,
    dry_run: bool,
) -> tuple[list["Recipe"], int]:
    """Return the recipes that are now current, and the exit status. One failure stops no other update."""
    from condabuild_tools.authoring.imports.updating import Update, imported_folders, update_recipe
    from condabuild_tools.workspace.recipes import find_recipes

    workspace = session.workspace
    folders = imported_folders(workspace, names)
    updates = []
    entries = session.document["updates"] = []
    for folder in folders:
        try:
            update = update_recipe(folder, finder, where=where, ref=ref, dry_run=dry_run)
        except RecipesError as error:
            if len(folders) == 1:
                raise
            update = Update(folder.name, "failed", error=str(error))
            _warn(session, f"cannot update {folder.name}", error)
        updates.append(update)
        entries.append(asdict(update))
        _show_update(session, update, folder, dry_run=dry_run)
    # A recipe's text is read once, and it may have moved from meta.yaml to recipe.yaml.
    workspace.recipes.update(find_recipes(workspace.root / "recipes"))
    merged = [each for each in updates if each.status in ("current", "updated")]
    for update in merged:
        if update.changes and not dry_run and update.recipe in workspace.recipes:
            _warn_of_owned_outputs(session, workspace.recipes[update.recipe], selection, finder.services)
    if any(update.conflicts for update in updates) and not dry_run:
        session.show("\nResolve each conflict before you build. Remove the markers and any .upstream file.")
    recipes = [workspace.recipes[each.recipe] for each in merged if each.recipe in workspace.recipes]
    return recipes, 0 if len(merged) == len(updates) else EXIT_FAILED


def _show_update(session: Session, update: "Update", folder: Path, *, dry_run: bool) -> None:
    from condabuild_tools.planning.feedstock import CI_SUPPORT

    if update.origin is None:
        return
    if not update.changes:
        session.show(f"{update.recipe}: {'has conflicts' if update.conflicts else 'up to date'}")
    else:
        verb = "would be updated" if dry_run else "updated"
        session.show(f"{update.recipe}: {verb} to {_described(update.origin)}")
    changes = {name: change for name, change in update.changes.items() if name not in update.conflicts}
    of_ci = [name for name in changes if name.startswith(f"{CI_SUPPORT}/")]
    if of_ci:
        session.show(f"  changed  {place(folder / CI_SUPPORT)}/ (files: {len(of_ci)})")
    for name, change in changes.items():
        if name not in of_ci:
            session.show(f"  {change:8} {place(folder / name)}")
    for name, cause in update.conflicts.items():
        session.show(f"  conflict {place(folder / name)}: {cause}")


def _warn(session: Session, what: str, error: RecipesError) -> None:
    hint = f"\n  {error.hint}" if error.hint else ""
    session.report(Notice(f"{what}: {error}{hint}", warning=True))
