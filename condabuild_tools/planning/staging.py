"""Copies a recipe alone into a job's folder, where conda-build can find no sibling to build unasked."""

import json
import os
import posixpath
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.files import link_or_copy, sha256_of
from condabuild_tools.core.job import BuildFlags, Job, Relabel
from condabuild_tools.planning import recipe_text
from condabuild_tools.planning.tree_hashes import HASH_DIGITS, hash_tree, mode_of, without_mode
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.recipes import CONFIG_FILE, Recipe, read_recipe_text
from condabuild_tools.workspace.workspace import Workspace

# conda-build writes the recipe's time into the package.
_FIXED_TIME = (946_684_800, 946_684_800)
_FILE_ABOVE = re.compile(r"(?<![\w.])((?:\.\./){1,2}\w[\w./-]*)")
_FROM_RECIPE_DIR = re.compile(r"""RECIPE_DIR[}%"' ]*/((?:\.\./){1,2}\w[\w./-]*)""")


def recipe_files(recipe: Recipe, services: Services) -> dict[str, str]:
    """The hash of each file of the recipe, and of those just above it that it names (`../LICENSE`)."""
    # Where the recipe is at the workspace's top, the workspace's settings would get into its packages.
    excluded = services.workspace.generated | services.workspace.settings_in(recipe.folder)
    files = hash_tree(recipe.folder, services.cache, excluded, follow_links=True)
    scripts = [recipe.folder / name for name in files if "/" not in name and name.endswith((".sh", ".bat"))]
    texts = [recipe.text, *(script.read_text(errors="replace") for script in scripts)]
    for name in sorted({name for text in texts for name in _FILE_ABOVE.findall(text)}):
        if (recipe.folder / name).is_file():
            files[name] = hash_tree(recipe.folder / name, services.cache, frozenset())[Path(name).name]
    _add_shared_files(files, recipe, services)
    if services.sandboxed:
        for name in files:
            check_trusted_path(recipe.folder / name, recipe, services.workspace)
    return files


def _add_shared_files(files: dict[str, str], recipe: Recipe, services: Services) -> None:
    """What any script reaches as `$RECIPE_DIR/../common`: folders too, and what their scripts reach."""
    read: set[str] = set()
    while pending := {name for name in files if name.endswith((".sh", ".bat", recipe.file.name))} - read:
        read |= pending
        scripts = (recipe.folder / name for name in pending)
        texts = [script.read_text(errors="replace") for script in scripts if script.is_file()]
        for name in sorted({posixpath.normpath(n) for text in texts for n in _FROM_RECIPE_DIR.findall(text)}):
            path = (recipe.folder / name).resolve()
            if name.count("../") > 2 or not path.exists() or recipe.folder.is_relative_to(path):
                continue
            if path.is_relative_to(recipe.folder) or path in services.workspace.generated:
                continue
            if services.sandboxed:
                check_trusted_path(path, recipe, services.workspace)
            found = hash_tree(path, services.cache, services.workspace.generated, follow_links=True)
            files |= {f"{name}/{inner}" if path.is_dir() else name: each for inner, each in found.items()}


def check_trusted_path(path: Path, recipe: Recipe, workspace: Workspace) -> None:
    """Refuse a path that a sandboxed recipe names, unless it is in the workspace or the recipe's project."""
    real = path.resolve()
    if (
        not any(real.is_relative_to(root) for root in (workspace.root, recipe.project))
        or ".git" in real.parts
    ):
        hint = "Move it into the workspace, or build a recipe that you trust without --sandbox."
        raise InputError(f"reads {real}, which the sandbox does not allow", file=recipe.file, hint=hint)


def staged_folder(folder: Path, recipe_file: Path) -> Path:
    """It keeps its folder's name, and so takes the place of nothing that the recipe names above itself."""
    return folder / "staged" / "recipes" / re.sub(r"[^\w.+-]", "_", recipe_file.parent.name)


def unedited_folder(folder: Path) -> Path:
    """Where `stage` leaves the recipe's folder as it is, for the sources that lie in it."""
    return folder / "sources" / "recipe"


def stage_job(job: Job, folder: Path) -> Path:
    return stage(Recipe(job.recipe, job.recipe_file), job.files, job.relabel, job.flags, job.config, folder)


def stage(
    recipe: Recipe,
    files: Mapping[str, str],
    labels: Relabel,
    flags: BuildFlags,
    config: Mapping[str, object] | None,
    folder: Path,
) -> Path:
    """`config` takes the place of the recipe's own conda_build_config.yaml."""
    staged = staged_folder(folder, recipe.file)
    _copy_files(recipe, files, staged)
    shutil.copytree(staged, unedited_folder(folder), symlinks=True, copy_function=_link)
    for parent in {posixpath.dirname(name) for name in files if not name.startswith("../")}:
        # No change to it causes a rebuild, but it is part of a source all the same.
        if (finder_file := recipe.folder / parent / ".DS_Store").is_file() and not finder_file.is_symlink():
            shutil.copy(finder_file, unedited_folder(folder) / parent)
    for name in {"build.sh", "run_test.sh"} & files.keys():
        if os.name != "nt" and not (staged / name).is_symlink():
            _replace(
                staged / name,
                (staged / name).read_bytes().removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n"),
            )
    text = recipe.text
    if not recipe.is_v1:
        text = recipe_text.quote_output_versions(recipe_text.expand_flow_lists(text))
    _replace(staged / recipe.file.name, recipe_text.relabel(text, labels).encode())
    os.utime(staged / recipe.file.name, _FIXED_TIME)
    if recipe.has_another_name:
        (staged / recipe.file.name).replace(staged / recipe.staged_name)
    for name, given in flags.files.items():
        (staged / name).unlink(missing_ok=True)
        (staged / name).write_text(recipe_text.expand_flow_lists(given.text), encoding="utf-8")
    (staged / CONFIG_FILE).unlink(missing_ok=True)
    if config is not None and not recipe.is_v1:
        write_config(staged / CONFIG_FILE, config)
    elif CONFIG_FILE in files:
        stage_config(recipe.folder / CONFIG_FILE, staged / CONFIG_FILE)
    return staged


def _copy_files(recipe: Recipe, files: Mapping[str, str], staged: Path) -> None:
    for name, entry in files.items():
        target = Path(os.path.normpath(staged / name))
        target.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            target.mkdir(exist_ok=True)
        elif entry.startswith("-> "):
            target.symlink_to(entry.removeprefix("-> "))
        else:
            shutil.copyfile(recipe.folder / name, target)
            if sha256_of(target)[:HASH_DIGITS] != without_mode(entry):
                # Or the new content would be cached, and shared, under the old one's key.
                raise RecipesError("changed during the run", file=recipe.folder / name, hint="Run it again.")
            target.chmod(mode_of(entry))


def _link(file: str, target: str) -> None:
    link_or_copy(Path(file), Path(target))


def _replace(file: Path, content: bytes) -> None:
    """Write a new file, since the unedited folder links to the old one."""
    mode = file.stat().st_mode
    file.unlink()
    file.write_bytes(content)
    file.chmod(mode)


def stage_config(source: Path, target: Path) -> Path:
    target.write_text(recipe_text.expand_flow_lists(read_recipe_text(source)), encoding="utf-8")
    return target


def write_config(path: Path, config: Mapping[str, object]) -> Path:
    path.write_text(config_text(config), encoding="utf-8")
    return path


def config_text(config: Mapping[str, object]) -> str:
    """Every value quoted, and no line ending in a bracket that would be read as a selector."""

    def lines(value: object, indent: str) -> list[str]:
        if isinstance(value, dict) and value:
            return [
                line
                for key, each in value.items()
                for line in (f"{indent}{key}:", *lines(each, indent + "  "))
            ]
        if isinstance(value, list) and value:
            return [line for each in value for line in entry(each, indent)]
        return [f"{indent}{json.dumps(value)}"]

    def entry(value: object, indent: str) -> list[str]:
        first, *rest = lines(value, indent + "  ")
        return [f"{indent}- {first.lstrip()}", *rest]

    return "\n".join(lines(dict(config), "")) + "\n"
