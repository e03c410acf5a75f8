"""Runs conda-smithy's linter on recipe folders, without the checks that ask GitHub."""

import json
import shutil
import sys
import tempfile
from pathlib import Path

from conda_smithy import lint_recipe
from conda_smithy.linter import utils
from conda_smithy.utils import render_meta_yaml

_SELECTOR = utils.sel_pat
_READ_BESIDE = ("conda_build_config.yaml", "variants.yaml", "*.sh", "*.bat")


class _SelectorsOnly:
    """Stands in for the pattern by which every rule finds selectors, which also matches `run: [zlib]`."""

    def __init__(self, flow_lists: list[str]) -> None:
        self._flow_lists = flow_lists

    def match(self, line: str) -> object:
        return None if line in self._flow_lists else _SELECTOR.match(line)


def lint(file: str, name: str, pins: dict[str, str], flow_lists: list[str]) -> dict[str, list[str]]:
    """conda-smithy reads a folder, where the file must have its usual `name`."""
    folder = Path(file).parent
    if Path(file).name == name:
        return _lint_folder(str(folder), pins, flow_lists)
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "feedstock", "recipe")
        copy.mkdir(parents=True)
        for each in (each for pattern in _READ_BESIDE for each in folder.glob(pattern) if each.is_file()):
            shutil.copy(each, copy)
        if settings := utils.find_local_config_file(str(folder), "conda-forge.yml"):
            shutil.copy(settings, copy.parent)
        shutil.copy(file, copy / name)
        return _lint_folder(str(copy), pins, flow_lists)


def _lint_folder(folder: str, pins: dict[str, str], flow_lists: list[str]) -> dict[str, list[str]]:
    """conda-smithy knows no variant, so a recipe that calls a method of a pin gets a second try with them."""
    utils.sel_pat = _SelectorsOnly(flow_lists)
    assignments = "".join(
        f"{{% set {key} = {value!r} %}}" for key, value in pins.items() if key.isidentifier()
    )
    for prelude in ("", assignments):
        lint_recipe.render_meta_yaml = lambda text, prelude=prelude: render_meta_yaml(prelude + text)
        try:
            errors, hints = lint_recipe.main(folder, conda_forge=False, return_hints=True)
        except Exception as error:
            errors, hints = [], [f"conda-smithy cannot read the recipe: {error}"]
        else:
            break
    return {"errors": errors, "hints": hints}


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(
        json.dumps([lint(**each) for each in json.loads(Path(sys.argv[1]).read_bytes())["recipes"]])
    )
