"""Brings a feedstock, or the recipe inside a package, into the workspace unedited."""

import json
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict

from condabuild_tools.authoring.destination import new_recipe_folder
from condabuild_tools.core import archive
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.files import replacing, sha256_of
from condabuild_tools.core.git import GitError, git, head_of, users_environment
from condabuild_tools.core.secrets import without_credentials
from condabuild_tools.workspace import near_misses, yaml_file
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.workspace import Workspace

ORIGIN_FILE = "origin.json"
ORIGIN_FORMAT = 1
KEPT_BESIDE = ("LICENSE*", "LICENCE*", "COPYING*", "conda-forge.yml")
_GIT_URL = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")

_PinFile = dict[str, list[str]]


class Origin(TypedDict, total=False):
    """Where an imported recipe came from, as origin.json records it."""

    format: int
    folder: str
    repository: str
    commit: str | None
    #: `SUBDIR/FILENAME`
    package: str
    sha256: str


@dataclass(frozen=True)
class Imported:
    recipe: Recipe
    origin: Origin
    #: What its origin built it with, as far as that is recorded.
    origin_pins: _PinFile


@dataclass(frozen=True)
class _Found:
    name: str
    folder: Path
    beside: list[Path]
    origin: Origin
    pins: _PinFile


def import_recipe(workspace: Workspace, where: str, name: str | None, ref: str | None = None) -> Imported:
    """Copy the recipe from a feedstock's folder or git URL, or from a package, into the workspace."""
    path = Path(where)
    with tempfile.TemporaryDirectory() as scratch:
        if _GIT_URL.match(where) and not archive.is_package(path):
            found = _in_repository(where, ref, Path(scratch))
        elif ref:
            raise InputError("--ref is for a git URL", hint="Write a local repository as file://PATH.")
        elif path.is_file() and archive.is_package(path):
            found = _in_package(path, Path(scratch))
        elif path.exists():
            found = _in_feedstock(path.resolve(), {"folder": path.resolve().name})
        else:
            hint = "Name a feedstock's folder or git URL, or a downloaded .conda or .tar.bz2 file."
            raise InputError("no such file or folder", file=where, hint=hint)
        if workspace.root.is_relative_to(found.folder):
            raise InputError(
                "holds the workspace itself", file=found.folder, hint="Give the recipe a folder of its own."
            )
        target = new_recipe_folder(workspace, name or found.name)
        with replacing(target) as partial:
            _copy_tree(found.folder, partial / "recipe")
            for file in found.beside:
                shutil.copyfile(file, partial / file.name)
            origin: Origin = {"format": ORIGIN_FORMAT, **found.origin}
            (partial / ORIGIN_FILE).write_text(json.dumps(origin, indent=2) + "\n", encoding="utf-8")
    recipe = Recipe.at(target)
    assert recipe
    return Imported(recipe, origin, found.pins)


def _copy_tree(folder: Path, target: Path) -> None:
    """Copy a recipe's folder, and refuse links out of it, which could bring in the user's own files."""
    for link in (path for path in folder.rglob("*") if path.is_symlink()):
        if not link.resolve().is_relative_to(folder.resolve()):
            raise InputError(
                f"`{link.relative_to(folder)}` is a link that leads out of the recipe",
                hint="Put the file itself in its place, then import the folder.",
            )
    shutil.copytree(folder, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))


def _in_repository(url: str, ref: str | None, scratch: Path) -> _Found:
    clone = scratch / (url.rstrip("/").rpartition("/")[2].removesuffix(".git").strip(".") or "recipe")
    branch = [f"--branch={ref}"] if ref else []
    try:
        git(
            "clone",
            "--depth=1",
            *branch,
            "--",
            url,
            clone,
            env=users_environment(),
        )
    except GitError as error:
        raise RecipesError(f"cannot clone {without_credentials(url)}: {error}", hint=error.hint) from error
    return _in_feedstock(clone, {"repository": without_credentials(url)})


def _in_feedstock(folder: Path, origin: Origin) -> _Found:
    recipe = Recipe.at(folder)
    if recipe is None:
        near_misses.refuse(near_misses.in_place_of_recipe(folder))
        raise InputError(f"{folder.name} holds no meta.yaml or recipe.yaml, nor a recipe/ folder with one")
    root = recipe.folder.parent if recipe.folder.name == "recipe" else recipe.folder
    if (root / ".git").exists():
        try:
            origin["commit"] = head_of(root.resolve())
        except RecipesError:
            origin["commit"] = None
    beside = [file for glob in KEPT_BESIDE for file in root.glob(glob) if file.is_file()]
    pins: _PinFile = {}
    for file in sorted(root.glob(".ci_support/linux_64_*.yaml")):
        for key, values in _pins_in(file).items():
            pins[key] = list(dict.fromkeys([*pins.get(key, []), *values]))
    name = recipe.name.removesuffix("-feedstock")
    return _Found(name, recipe.folder, [file for file in beside if not file.is_symlink()], origin, pins)


def _in_package(package: Path, scratch: Path) -> _Found:
    index = archive.read_index(package)
    archive.check_limits(package, "info")
    archive.extract(package, scratch, "info")
    info = scratch / "info"
    folder = info / "recipe"
    pins = _pins_in(folder / "conda_build_config.yaml") if (folder / "meta.yaml").exists() else {}
    pins |= _pins_in(folder / "variant_config.yaml") | _pins_in(info / "hash_input.json")
    if (folder / "parent").is_dir():
        folder = folder / "parent"
    elif (folder / "meta.yaml.template").exists():
        (folder / "meta.yaml.template").replace(folder / "meta.yaml")
    for generated in ("rendered_recipe.yaml", "variant_config.yaml"):
        (folder / generated).unlink(missing_ok=True)
    if Recipe.at(folder) is None:
        raise InputError("was built without its recipe", file=package, hint="Import its feedstock.")
    with archive.reading(package):
        about = archive.parse_about(archive.read_unpacked(scratch, archive.ABOUT_JSON) or b"{}")
    extra = about.get("extra") or {}
    origin: Origin = {
        "package": f"{index.get('subdir', 'noarch')}/{package.name}",
        "sha256": sha256_of(package),
    }
    if repository := extra.get("remote_url"):
        origin["repository"] = repository
    if commit := extra.get("sha"):
        origin["commit"] = commit
    name = extra.get("feedstock-name") or (extra.get("parent_recipe") or {}).get("name") or index["name"]
    return _Found(str(name).removesuffix("-split"), folder, [], origin, pins)


def _pins_in(file: Path) -> _PinFile:
    try:
        data = yaml_file.load(file).data if file.is_file() else None
    except InputError:
        return {}
    if not isinstance(data, dict):
        return {}
    # conda-build reads an empty value as empty text.
    listed = {key: value if isinstance(value, list | dict) else [value] for key, value in data.items()}
    return {
        key: [str(value or "") for value in values]
        for key, values in listed.items()
        if isinstance(values, list) and not any(isinstance(value, list | dict) for value in values)
    }
