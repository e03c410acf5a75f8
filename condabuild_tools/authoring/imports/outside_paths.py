"""The paths outside its own folder that a recipe names, read without rendering it."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.workspace.recipes import Recipe, key_paths

_UPWARDS = r"\.\.(?:[/\\][\w.+-]*)*"
# `{{ RECIPE_DIR }}/..` counts, but not the `a/../b` of a URL, nor an ellipsis.
_IN_RECIPE = re.compile(rf"""(?:(?<![\w./\\])(?:\./)?|(?<=[}}"'])/|(?<=RECIPE_DIR)/)({_UPWARDS})(?![\w.])""")
_IN_SCRIPT = re.compile(rf"""RECIPE_DIR[}}%"' ]*[/\\]({_UPWARDS})""")
_SCRIPT_KEYS = {"script", "commands"}


@dataclass(frozen=True)
class OutsidePath:
    written: str
    path: Path
    file: Path
    line: int
    is_source: bool
    #: A git source needs its history too.
    is_repository: bool


def outside_paths(recipe: Recipe) -> list[OutsidePath]:
    """Find every such source, and those other paths that exist."""
    found = []
    lines = recipe.text.split("\n")
    for number, (line, keys) in enumerate(zip(lines, key_paths(lines), strict=True), 1):
        code = re.sub(r"(^|\s)#.*", "", line)
        # In a command, a bare `..` starts from the work folder.
        pattern = _IN_SCRIPT if _SCRIPT_KEYS & set(keys) else _IN_RECIPE
        is_source = "source" in keys and not code.lstrip().startswith("{%")
        is_repository = is_source and bool(re.search(r"\bgit(_url)?\s*:", code))
        for written in pattern.findall(code):
            path = _from(recipe, written)
            found.append(OutsidePath(written, path, recipe.file, number, is_source, is_repository))
    for script in sorted(file for suffix in ("sh", "bat") for file in recipe.folder.glob(f"*.{suffix}")):
        text = script.read_text(errors="replace") if script.is_file() else ""
        for number, line in enumerate(text.split("\n"), 1):
            for written in _IN_SCRIPT.findall(line):
                found.append(OutsidePath(written, _from(recipe, written), script, number, False, False))
    return [
        each
        for each in found
        if not each.path.is_relative_to(recipe.folder) and (each.is_source or _is_a_part(each.path, recipe))
    ]


def _from(recipe: Recipe, written: str) -> Path:
    return Path(os.path.normpath(recipe.folder / written.replace("\\", "/")))


def _is_a_part(path: Path, recipe: Recipe) -> bool:
    """A bare `..` outside `source` is too vague to act on."""
    return path.exists() and not recipe.folder.is_relative_to(path)
