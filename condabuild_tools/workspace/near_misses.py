"""Finds files and folders that were meant to be read, but have a slightly wrong name or place."""

import functools
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from condabuild_tools.core.diagnostic import Diagnostic, DiagnosticError
from condabuild_tools.core.errors import InputError
from condabuild_tools.workspace.recipes import PROJECT_FOLDERS, Recipe

_RECIPE_NAMES = ("meta.yaml", "recipe.yaml")
_BESIDE_META_YAML = (
    *("meta.yaml", "conda_build_config.yaml", "recipe_append.yaml", "recipe_clobber.yaml"),
    *("build.sh", "bld.bat", "run_test.sh", "run_test.bat", "run_test.py"),
    *("pre-link.sh", "post-link.sh", "pre-unlink.sh", "pre-link.bat", "post-link.bat", "pre-unlink.bat"),
)
_BESIDE_RECIPE_YAML = ("recipe.yaml", "conda_build_config.yaml", "variants.yaml", "build.sh", "build.bat")
#: conda-build runs these too. They are too rare to guess at.
_OTHER_TESTS = ("run_test.pl", "run_test.lua", "run_test.r")
#: Each engine's name for a script, written as the other engine or the other system has it.
_CONFUSED = {"bld.sh": "build.sh", "build.bat": "bld.bat", "bld.bat": "build.bat"}


def in_workspace(root: Path) -> Iterator[Diagnostic]:
    """Look at the workspace's own files, and into each folder of recipes/."""
    yield from misnamed(root, ["channels.yaml"])
    for found in misnamed(root, ["recipes", "variants"]):
        holds_yaml = any(found.file.glob("*.yaml")) or any(found.file.glob("*/*.yaml"))
        if holds_yaml and not Recipe.at(found.file):
            yield found
    recipes = root / "recipes"
    yield from misnamed(recipes, ["releases.yaml"])
    if not (recipes / "releases.yaml").exists():
        for name in _names_in(root):
            if _plain(name) == "releases.yaml":
                yield _unread(root / name, "Move it to recipes/releases.yaml.")
    for name in _names_in(root / "variants"):
        stem, _, suffix = _plain(name).rpartition(".")
        if stem and not name.endswith(".yaml") and (suffix == "yaml" or _is_typo_of(suffix, "yaml")):
            yield _unread(root / "variants" / name, f"Rename it to {name[: len(stem)]}.yaml.")
    for name in _names_in(recipes):
        if _plain(name) in _RECIPE_NAMES:
            yield _unread(recipes / name, f"Move it to recipes/NAME/{_plain(name)}.")
        elif (recipes / name).is_dir() and (recipe := Recipe.at(recipes / name)):
            yield from beside(recipe)
        elif not name.startswith("_"):
            yield from in_place_of_recipe(recipes / name)


def in_place_of_recipe(folder: Path) -> Iterator[Diagnostic]:
    """Look into a folder that holds no recipe, and one level below."""
    for place in (folder, *(folder / name for name in _names_in(folder))):
        if place in (folder, folder / "recipe"):
            yield from misnamed(place, _RECIPE_NAMES)
            continue
        for name in _names_in(place):
            if _plain(name) in _RECIPE_NAMES:
                yield _unread(place / name, "A recipe's files go in recipes/NAME/ or recipes/NAME/recipe/.")


def as_recipe(path: Path) -> Iterator[Diagnostic]:
    """Look at a path that the user gave for a recipe, and that is none."""
    if path.is_file():
        hint = (
            "A recipe for conda-build must be named meta.yaml. "
            "One for rattler-build needs a `package:`, and no `# [selector]`."
        )
        yield _unread(path, hint)


def in_project(folder: Path) -> Iterator[Diagnostic]:
    """Look where a project that holds no recipe would keep one."""
    yield from misnamed(folder, ["channels.yaml"])
    for name in (".", "recipe", *PROJECT_FOLDERS):
        yield from misnamed(folder / name, _RECIPE_NAMES)


def beside(recipe: Recipe) -> Iterator[Diagnostic]:
    """Look at the files that an engine finds by name. One that the recipe names itself is in use."""
    for found in misnamed(recipe.folder, _BESIDE_RECIPE_YAML if recipe.is_v1 else _BESIDE_META_YAML):
        try:
            is_used = found.file == recipe.file or found.file.name in recipe.text
        except InputError:
            is_used = False
        if not is_used:
            yield found


def misnamed(folder: Path, wanted: Sequence[str]) -> Iterator[Diagnostic]:
    """Find other spellings of the wanted names, and typing errors in those that are absent."""
    names = _names_in(folder)
    for name in (name for name in names if name not in (*wanted, *_OTHER_TESTS)):
        for right in wanted:
            is_spelling = _plain(name) == _plain(right)
            if right in names and is_spelling:
                yield _unread(folder / name, f"Merge it into {right}, or remove it.")
                break
            is_mistyped = _CONFUSED.get(name) == right or _is_typo_of(_plain(name), _plain(right))
            if right not in names and (is_spelling or is_mistyped):
                yield _unread(folder / name, f"Rename it to {right}.")
                break


def refuse(found: Iterator[Diagnostic]) -> None:
    """Where a command cannot go on without a file, give a near miss as the cause."""
    if first := next(found, None):
        raise DiagnosticError(first)


def _unread(file: Path, hint: str) -> Diagnostic:
    return Diagnostic("misnamed-file", file, None, "would not be read", hint, fails=False)


def _names_in(folder: Path) -> list[str]:
    try:
        names = os.listdir(folder)  # noqa: PTH208
    except OSError:
        return []
    # Hidden files and editors' backups are nobody's mistake.
    return sorted(name for name in names if not name.startswith(".") and not name.endswith("~"))


@functools.cache
def _plain(name: str) -> str:
    """Undo what people and their editors do to a name: case, hyphens, `.yml` and a further suffix."""
    plain = name.lower().strip().replace("-", "_").removesuffix(".txt").replace(".yml", ".yaml")
    return plain.replace(".yaml.yaml", ".yaml")


def _is_typo_of(name: str, right: str) -> bool:
    """Say whether one letter after the first is added, lost, changed or swapped with the next."""
    same = next((at for at, letter in enumerate(name) if letter != right[at : at + 1]), len(name))
    ours, theirs = name[same:], right[same:]
    is_swapped = ours[:2] == theirs[1::-1] and ours[2:] == theirs[2:]
    return same > 0 and (is_swapped or theirs in (ours, ours[1:]) or theirs[1:] in (ours, ours[1:]))
