"""`recipes init`, `list` and `schema`."""

from pathlib import Path

import click

from condabuild_tools.cli.session import Session, command
from condabuild_tools.core.errors import place


@command(example="recipes init my-packages && cd my-packages && recipes build")
@click.argument("folder", metavar="[DIR]", default=".", type=click.Path(file_okay=False, path_type=Path))
def init(session: Session, folder: Path) -> None:
    """Make a workspace around a project's recipe, or with an example that builds."""
    from condabuild_tools.workspace.recipes import Recipe
    from condabuild_tools.workspace.scaffold import create_workspace
    from condabuild_tools.workspace.workspace import Workspace

    project = session.project([folder]) if Recipe.at(folder) else None
    recipe = project.own_recipes[0] if project else None
    files = create_workspace(folder.resolve(), recipe)
    if project and (built := [file for subdir in project.output_subdirs for file in subdir.iterdir()]):
        Workspace.find(folder).note_outputs(built, project.output_folder)
    session.document |= {"workspace": folder.resolve(), "files": files}
    session.show("\n".join(f"Wrote {place(file)}" for file in files))
    if recipe:
        session.show(f"Adopted {place(recipe.file)} as `{recipe.name}`, with its own pins.")
    session.show(f"\nNext, in {folder.resolve()}: recipes build --publish local")


@command(name="list", example="recipes list\nrecipes list --json")
def list_workspace(session: Session) -> None:
    """Show the workspace's recipes, variants and targets."""
    workspace = session.workspace
    recipes = [
        {
            "name": each.name,
            "file": each.file,
            "variants": each.scope.variants,
            "explicit": each.scope.explicit,
        }
        for each in workspace.recipes.values()
    ]
    variants = [
        {
            "name": each.name,
            "description": each.own.description,
            "default": each.own.default,
            "retired": each.own.retired,
            "platforms": each.inherited("platforms"),
        }
        for each in workspace.variants.values()
    ]
    targets = [{"name": name, "type": each.type} for name, each in workspace.channels.targets.items()]
    session.document |= {
        "workspace": workspace.root,
        "recipes": recipes,
        "variants": variants,
        "targets": targets,
    }
    session.show_table(
        ["recipe", "variants", ""],
        [
            [r.name, " ".join(r.scope.variants), "only when named" * r.scope.explicit]
            for r in workspace.recipes.values()
        ],
    )
    session.show("")
    session.show_table(
        ["variant", "", "platforms", "description"],
        [
            [
                v.name,
                "retired" if v.own.retired else "default" * v.own.default,
                " ".join(v.inherited("platforms")) or "any",
                v.own.description,
            ]
            for v in workspace.variants.values()
        ],
    )
    session.show("")
    session.show_table(["target", "type"], [[each["name"], each["type"]] for each in targets])


@command(example="recipes schema")
def schema(session: Session) -> None:
    """Write the JSON Schemas of the workspace's files into .schemas/, for editors."""
    from condabuild_tools.workspace.scaffold import write_schemas

    session.document["files"] = files = write_schemas(session.workspace.root)
    session.show("\n".join(f"Wrote {place(file)}" for file in files))
