"""`recipes new` and `recipes export`."""

from pathlib import Path

import click

from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import EXIT_FAILED, InputError, place

TEMPLATES = ("python", "c-extension", "cmake", "cuda", "torch-extension")

_maintainers = click.option(
    "--maintainer", "maintainers", metavar="NAME", multiple=True, help="A maintainer's GitHub name."
)


@command(example="recipes new humanize==4.9.0\nrecipes new ../project\nrecipes new fastdot --template cmake")
@click.argument("what", metavar="PROJECT")
@click.option("--template", type=click.Choice(TEMPLATES), help="Start a project of that name from scratch.")
@click.option("--name", help="The package's name, if not the project's.")
@click.option("--version", help="The version, if not the newest or the one that the project states.")
@_maintainers
def new(
    session: Session,
    what: str,
    template: str | None,
    name: str | None,
    version: str | None,
    maintainers: tuple[str, ...],
) -> None:
    """Start a recipe from a project on PyPI, a folder, an archive or a template."""
    from condabuild_tools.authoring.new import from_project, from_template, write_draft
    from condabuild_tools.solving.services import Services

    workspace = session.workspace
    if template:
        draft = from_template(name or what, template, version)
    else:
        with Services(workspace, session.report) as services:
            draft = from_project(what, name, version, services)
    recipe, files = write_draft(workspace, draft, maintainers)
    session.document |= {"recipe": recipe.name, "files": files}
    session.show("\n".join(f"Wrote {place(file)}" for file in files))
    chosen = "".join(f" --variant '{glob}'" for glob in recipe.scope.variants if glob != "*")
    session.show(f"Next: recipes check {recipe.name}{chosen}")


@command(
    example="recipes export blasdot ../blasdot-feedstock --maintainer YOU\n"
    "recipes export blasdot ../staged-recipes --staged --maintainer YOU"
)
@click.argument("name", metavar="RECIPE")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--staged", is_flag=True, help="Write DIR/recipes/NAME, as staged-recipes has it.")
@click.option("--variant", metavar="NAME", help="The variant whose pins it takes along.")
@_maintainers
def export(
    session: Session, name: str, folder: Path, staged: bool, variant: str | None, maintainers: tuple[str, ...]
) -> int:
    """Write a recipe as a conda-forge feedstock, and have conda-smithy lint it."""
    from condabuild_tools.authoring.exporting import export_recipe
    from condabuild_tools.authoring.lint.smithy import smithy_findings
    from condabuild_tools.cli.lint import show_findings
    from condabuild_tools.solving.services import Services

    recipe = session.workspace.recipe(name)
    if folder.resolve().is_relative_to(recipe.folder):
        raise InputError("lies inside the recipe", file=folder, hint="Name a folder outside it.")
    with Services(session.workspace, session.report) as services:
        exported = export_recipe(recipe, folder, variant, maintainers, services, staged=staged)
        session.document |= {"recipe": recipe.name, "file": exported.file}
        session.show(f"Wrote {place(exported.file)}")
        findings = smithy_findings({exported: {}}, services, everything=True)[exported]
    show_findings(session, findings)
    return EXIT_FAILED if any(finding.fails for finding in findings) else 0
