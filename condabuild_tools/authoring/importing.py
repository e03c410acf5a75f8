"""Brings a feedstock, or the recipe inside a package, into the workspace unedited."""

import os
import shutil
from dataclasses import dataclass, field

from condabuild_tools.authoring.destination import new_recipe_folder
from condabuild_tools.authoring.imports.fetching import Fetched, PinFile
from condabuild_tools.authoring.imports.origin import ORIGIN_FORMAT, Origin, write_origin
from condabuild_tools.authoring.imports.outside_paths import OutsidePath
from condabuild_tools.core.files import replacing
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.workspace import Workspace


@dataclass(frozen=True)
class Imported:
    recipe: Recipe
    origin: Origin
    #: What its origin built it with, as far as that is recorded.
    origin_pins: PinFile
    #: What it uses outside its own folder, and was not copied.
    left_behind: list[OutsidePath] = field(default_factory=list)
    #: Whether the workspace has a link to the recipe in its project, in place of a copy.
    is_linked: bool = False


def add_recipe(workspace: Workspace, fetched: Fetched, name: str | None = None) -> Imported:
    target = new_recipe_folder(workspace, name or fetched.name)
    is_linked = bool(fetched.left_behind) and "path" in fetched.origin
    with replacing(target) as partial:
        if is_linked:
            in_project = (workspace.root / fetched.origin["path"]).resolve()
            partial.symlink_to(os.path.relpath(in_project, target.parent.resolve()), target_is_directory=True)
        else:
            shutil.copytree(fetched.folder, partial, symlinks=True)
            write_origin(partial, fetched.origin, fetched.folder)
    found = Recipe.at(target)
    assert found
    # The workspace reads its recipes only once.
    recipe = workspace.recipes[target.name] = Recipe(target.name, found.file)
    origin: Origin = {"format": ORIGIN_FORMAT, **fetched.origin}
    return Imported(recipe, origin, fetched.pins, fetched.left_behind, is_linked)
