"""Copies a recipe out of a folder, a git repository or a package, laid out as it will be in the workspace."""

import os
import re
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from condabuild_tools.authoring.imports.origin import Origin
from condabuild_tools.authoring.imports.outside_paths import OutsidePath, outside_paths
from condabuild_tools.core import archive
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.files import sha256_of
from condabuild_tools.core.git import GitError, git, head_of, users_environment
from condabuild_tools.core.metadata import Extra
from condabuild_tools.core.secrets import for_the_public
from condabuild_tools.planning.feedstock import CI_SUPPORT, FORGE_FILE
from condabuild_tools.workspace import near_misses, yaml_file
from condabuild_tools.workspace.recipes import PROJECT_FOLDERS, Recipe

KEPT_BESIDE = ("LICENSE*", "LICENCE*", "COPYING*", FORGE_FILE)
FEEDSTOCK_SUFFIX = "-feedstock"
GIT_URL = re.compile(r"\w+://|[\w.-]+@[\w.-]+:")
COMMIT = re.compile(r"[0-9a-f]{7,64}")

PinFile = dict[str, list[str]]


@dataclass(frozen=True)
class Fetched:
    name: str
    #: Holds `recipe/` and what goes beside it.
    folder: Path
    origin: Origin
    #: What its origin built it with, as far as that is recorded.
    pins: PinFile
    #: What the recipe names outside its folder, and a copy cannot have.
    left_behind: list[OutsidePath] = field(default_factory=list)


def from_folder(folder: Path, workspace_root: Path, scratch: Path) -> Fetched:
    recipe = _recipe_in(folder)
    if workspace_root.is_relative_to(recipe.folder):
        hint = "Give the recipe a folder of its own."
        raise InputError("holds the workspace itself", file=recipe.folder, hint=hint)
    root = recipe.project
    path = Path(os.path.relpath(recipe.folder, workspace_root)).as_posix()
    return _from_project(recipe, root, {"folder": root.name, "path": path}, scratch)


def from_repository(url: str, ref: str | None, scratch: Path) -> Fetched:
    """`ref` is a branch, tag or commit; None is the default branch."""
    checkout = clone(url, ref, scratch)
    origin: Origin = {"repository": for_the_public(url)}
    if ref:
        origin["ref"] = ref
    return from_checkout(checkout, origin, scratch)


def from_checkout(checkout: Path, origin: Origin, scratch: Path) -> Fetched:
    """Take the recipe from a clone of ours, which will be gone by the time that it is built."""
    recipe = _recipe_in(checkout)
    if not recipe.file.resolve().is_relative_to(checkout):
        raise InputError(f"the recipe of {checkout.name} is a link that leads out of the repository")
    fetched = _from_project(recipe, checkout, origin, scratch)
    if fetched.left_behind:
        first = fetched.left_behind[0]
        raise InputError(
            f"{first.file.relative_to(checkout)}:{first.line} of {checkout.name} uses `{first.written}`, "
            "which a copy of the recipe would not have",
            hint="Clone the project, and import its folder.",
        )
    return fetched


def clone(url: str, ref: str | None, scratch: Path) -> Path:
    checkout = _new_folder(scratch) / (repository_name(url) or "recipe")
    is_commit = bool(ref and COMMIT.fullmatch(ref))
    branch = [f"--branch={ref}"] if ref else []
    # Not every server gives out a single commit.
    options = ["--no-checkout"] if is_commit else ["--depth=1", *branch]
    # The files are to be the same on every machine.
    settings = ("--config", "core.autocrlf=false", "--config", "core.eol=lf")
    try:
        git("clone", "--quiet", *settings, *options, "--", url, checkout, env=users_environment())
        if is_commit:
            git("checkout", "--quiet", str(ref), "--", env=users_environment(), cwd=checkout)
    except GitError as error:
        raise RecipesError(f"cannot clone {for_the_public(url)}: {error}", hint=error.hint) from error
    return checkout


def repository_name(url: str) -> str:
    return re.split(r"[/:\\]", for_the_public(url).rstrip("/"))[-1].removesuffix(".git").strip(".")


def from_package(package: Path, scratch: Path) -> Fetched:
    index = archive.read_index(package)
    archive.check_limits(package, "info")
    unpacked = _new_folder(scratch)
    archive.extract(package, unpacked, "info")
    folder = unpacked / "info" / "recipe"
    pins = _pins_in(folder / "conda_build_config.yaml") if (folder / "meta.yaml").exists() else {}
    pins |= _pins_in(folder / "variant_config.yaml") | _pins_in(unpacked / "info" / "hash_input.json")
    if (folder / "parent").is_dir():
        folder = folder / "parent"
    elif (folder / "meta.yaml.template").exists():
        (folder / "meta.yaml.template").replace(folder / "meta.yaml")
    for generated in ("rendered_recipe.yaml", "variant_config.yaml"):
        (folder / generated).unlink(missing_ok=True)
    if (recipe := Recipe.at(folder)) is None:
        raise InputError("was built without its recipe", file=package.name, hint="Import its feedstock.")
    with archive.reading(package):
        about = archive.parse_about(archive.read_unpacked(unpacked, archive.ABOUT_JSON) or b"{}")
    extra = about.get("extra") or {}
    origin: Origin = {
        "package": f"{index.get('subdir', 'noarch')}/{package.name}",
        "sha256": sha256_of(package),
    }
    if repository := extra.get("remote_url"):
        origin["repository"] = for_the_public(str(repository))
    if commit := extra.get("sha"):
        origin["commit"] = str(commit)
    copy = _new_folder(scratch)
    _copy(folder, copy / "recipe", folder)
    sources = [each for each in outside_paths(recipe) if each.is_source]
    return Fetched(feedstock_name(index["name"], extra), copy, origin, pins, sources)


def feedstock_name(package_name: str, extra: Extra) -> str:
    name = extra.get("feedstock-name") or (extra.get("parent_recipe") or {}).get("name") or package_name
    return str(name).removesuffix("-split").removesuffix(FEEDSTOCK_SUFFIX)


def _new_folder(scratch: Path) -> Path:
    """Made inside the temporary one, whose mode is private and would be copied along."""
    folder = Path(tempfile.mkdtemp(dir=scratch), "files").resolve()
    folder.mkdir()
    return folder


def _recipe_in(folder: Path) -> Recipe:
    recipe = Recipe.at(folder)
    if recipe is None:
        near_misses.refuse(near_misses.in_place_of_recipe(folder))
        raise InputError(f"{folder.name} holds no meta.yaml or recipe.yaml, nor a recipe/ folder with one")
    return recipe


def _from_project(recipe: Recipe, root: Path, origin: Origin, scratch: Path) -> Fetched:
    if (root / ".git").exists():
        try:
            origin["commit"] = head_of(root)
        except RecipesError:
            origin["commit"] = None
    pins: PinFile = {}
    for file in sorted(root.glob(f"{CI_SUPPORT}/linux_64_*.yaml")):
        for key, values in _pins_in(file).items():
            pins[key] = list(dict.fromkeys([*pins.get(key, []), *values]))
    outside = outside_paths(recipe)
    left_behind = [each for each in outside if not _can_go_along(each, root)]
    copy = _new_folder(scratch)
    _copy(recipe.folder, copy / "recipe", recipe.folder)
    beside = [file for glob in KEPT_BESIDE for file in root.glob(glob) if file.is_file()]
    for path in (*beside, *root.glob(f"{CI_SUPPORT}/")):
        if not path.is_symlink():
            _copy(path, copy / path.name, path)
    if not left_behind:
        # Sorted, so that a folder comes before the files in it.
        for path in sorted({each.path for each in outside}):
            _copy(path, copy / path.relative_to(root), root)
    return Fetched(_name_for(recipe, root), copy, origin, pins, left_behind)


def _can_go_along(outside: OutsidePath, root: Path) -> bool:
    """A part of the project can be copied beside the recipe, but not all of it, nor what lies around it."""
    if outside.is_repository or root not in outside.path.parents:
        return False
    return outside.path.relative_to(root).parts[0] not in ("recipe", ".git")


def _name_for(recipe: Recipe, root: Path) -> str:
    """A feedstock and a recipe's own folder have a name to keep. A project's recipe takes its package's."""
    name = root.name.removesuffix(FEEDSTOCK_SUFFIX)
    stands_alone = root == recipe.folder and name not in PROJECT_FOLDERS and not outside_paths(recipe)
    is_kept = root.name.endswith(FEEDSTOCK_SUFFIX) or stands_alone
    return name.lower() if is_kept else recipe.package_name or name.lower()


def _copy(source: Path, target: Path, within: Path) -> None:
    """Copy a file or folder, and refuse links out of `within`, which could bring in the user's own files."""
    for path in (source, *source.rglob("*")):
        if not path.resolve().is_relative_to(within.resolve()):
            raise InputError(
                f"`{path.relative_to(within)}` is a link that leads out of the recipe",
                hint="Put the file itself in its place, then import the folder.",
            )
    if source.is_dir() and not target.exists():
        shutil.copytree(source, target, symlinks=True, ignore=shutil.ignore_patterns(".git"))
    elif source.is_file():
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)


def _pins_in(file: Path) -> PinFile:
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
