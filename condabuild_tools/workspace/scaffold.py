"""Writes a new workspace, and the JSON Schemas that let an editor check its files."""

import json
from pathlib import Path

from pydantic import BaseModel

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import copy_atomically, write_atomically
from condabuild_tools.workspace.channels_file import ChannelsFile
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


def create_workspace(folder: Path) -> list[Path]:
    """Returns the files written. None that is already there is overwritten."""
    if (folder / CHANNELS_FILE).exists():
        raise InputError(
            "is already a workspace", file=folder, hint="Run `recipes list` to see what it holds."
        )
    names = [
        path.relative_to(_STARTER)
        for path in _STARTER.rglob("*.*")
        if path.is_file() and path.suffix != ".pyc"
    ]
    # channels.yaml makes the folder a workspace, so it comes last.
    new = sorted(
        (name for name in names if not (folder / name).exists()), key=lambda name: name.name == CHANNELS_FILE
    )
    written = write_schemas(folder)
    ignore_file = folder / ".gitignore"
    ignored = ignore_file.read_bytes() if ignore_file.exists() else b""
    if _IGNORED.encode() not in ignored.split():
        write_atomically(
            ignore_file,
            ignored + b"\n"[: bool(ignored) and not ignored.endswith(b"\n")] + f"{_IGNORED}\n".encode(),
        )
    for name in new:
        copy_atomically(_STARTER / name, folder / name)
    return [*(folder / name for name in new), *written]


def write_schemas(folder: Path) -> list[Path]:
    files = {folder / ".schemas" / f"{name}.json": model for name, model in _MODELS.items()}
    for file, model in files.items():
        write_atomically(file, json.dumps(model.model_json_schema(), indent=2) + "\n")
    return list(files)
