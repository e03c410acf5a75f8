"""Where a new recipe goes."""

import re
from pathlib import Path

from condabuild_tools.authoring.imports.origin import ORIGIN_FILE
from condabuild_tools.core.errors import InputError
from condabuild_tools.workspace.workspace import Workspace


def is_package_name(name: str) -> bool:
    return bool(re.fullmatch(r"[a-z0-9_][a-z0-9_.-]{0,99}", name))


def new_recipe_folder(workspace: Workspace, name: str) -> Path:
    if not is_package_name(name):
        hint = "Choose one of lower-case letters, digits and `_.-` with --name."
        raise InputError(f"`{name}` cannot be a package's name", hint=hint)
    folder = workspace.root / "recipes" / name
    if folder.exists() or folder.is_symlink():
        hint = "Remove it, or choose another name with --name."
        if (folder / ORIGIN_FILE).exists():
            hint = f"Update it with `recipes import --update {name}`, or choose another name with --name."
        raise InputError("already exists", file=folder, hint=hint)
    return folder
