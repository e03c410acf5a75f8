"""Writes a new workspace, and the JSON Schemas that let an editor check its files."""

import json
from pathlib import Path

from pydantic import BaseModel

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import read_text, write_atomically
from condabuild_tools.workspace.channels_file import ChannelsFile
from condabuild_tools.workspace.recipes import CONFIG_FILE, Recipe
from condabuild_tools.workspace.releases import ReleasesFile
from condabuild_tools.workspace.variants import VariantFile
from condabuild_tools.workspace.workspace import CHANNELS_FILE

_STARTER = Path(__file__).parent / "starter"
_MODELS: dict[str, type[BaseModel]] = {
    "channels": ChannelsFile,
    "variant": VariantFile,
    "releases": ReleasesFile,
}
_IGNORED = "/channel/"
_ADOPTING_VARIANT = """\
# yaml-language-server: $schema=../.schemas/variant.json
format: 1
description: The recipe's own pins
default: true
# Pins here win over the recipe's, as in `pins: {python: ["3.12", "3.13"]}`.
"""


def create_workspace(folder: Path, adopted: Recipe | None) -> list[Path]:
    """Returns the files written. None that is already there is overwritten."""
    if (folder / CHANNELS_FILE).exists():
        raise InputError(
            "is already a workspace", file=folder, hint="Run `recipes list` to see what it holds."
        )
    texts = _adopting(adopted, folder) if adopted else _starter()
    # channels.yaml makes the folder a workspace, so it comes last.
    new = sorted((name for name in texts if not (folder / name).exists()), key=CHANNELS_FILE.__eq__)
    written = write_schemas(folder)
    ignore_file = folder / ".gitignore"
    ignored = ignore_file.read_bytes() if ignore_file.exists() else b""
    if _IGNORED.encode() not in ignored.split():
        write_atomically(
            ignore_file,
            ignored + b"\n"[: bool(ignored) and not ignored.endswith(b"\n")] + f"{_IGNORED}\n".encode(),
        )
    for name in new:
        write_atomically(folder / name, texts[name])
    return [*(folder / name for name in new), *written]


def _starter() -> dict[str, str]:
    files = (path for path in _STARTER.rglob("*.*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(_STARTER).as_posix(): read_text(path) for path in files}


def _adopting(recipe: Recipe, folder: Path) -> dict[str, str]:
    """No example and no pin, so that the recipe builds what it built with no workspace."""
    channels, variant = read_text(_STARTER / CHANNELS_FILE), _ADOPTING_VARIANT
    entry = f"{json.dumps(recipe.name)}: {recipe.folder.relative_to(folder).as_posix()}"
    channels += f"\n# Recipes that lie outside recipes/, by name.\nrecipes:\n  {entry}\n"
    if recipe.folder != folder and (folder / CONFIG_FILE).is_file():
        variant += f"config_files: [{CONFIG_FILE}]\n"
    return {CHANNELS_FILE: channels, "variants/cpu.yaml": variant}


def write_schemas(folder: Path) -> list[Path]:
    files = {folder / ".schemas" / f"{name}.json": model for name, model in _MODELS.items()}
    for file, model in files.items():
        write_atomically(file, json.dumps(model.model_json_schema(), indent=2) + "\n")
    return list(files)
