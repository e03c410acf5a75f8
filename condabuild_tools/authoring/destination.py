"""Where a new recipe goes."""

import re
from pathlib import Path

from condabuild_tools.authoring.imports.origin import ORIGIN_FILE
from condabuild_tools.core.errors import InputError
from condabuild_tools.workspace.workspace import Workspace


def new_recipe_folder(workspace: Workspace, name: str) -> Path:
    if not re.fullmatch(r"[a-z0-9_][a-z0-9_.-]{0,99}", name):
        hint = "Choose one of lower-case letters, digits and `_.-` with --name."
        raise InputError(f"`{name}` cannot be a package's name", hint=hint)
    if name in workspace.channels.recipes:
        raise InputError(
            f"the workspace has a recipe named `{name}`", hint="Choose another name with --name."
        )
    folder = workspace.root / "recipes" / name
    if folder.exists() or folder.is_symlink():
        hint = "Remove it, or choose another name with --name."
        if (folder / ORIGIN_FILE).exists():
            hint = f"Update it with `recipes import --update {name}`, or choose another name with --name."
        raise InputError("already exists", file=folder, hint=hint)
    return folder
