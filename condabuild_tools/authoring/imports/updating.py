"""Brings an imported recipe up to date with its origin, and keeps the edits that were made to it."""

import tempfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from condabuild_tools.authoring.imports import fetching, merging
from condabuild_tools.authoring.imports.build_numbers import merge_recipes
from condabuild_tools.authoring.imports.channel_search import ChannelPackage, release_of
from condabuild_tools.authoring.imports.fetching import Fetched
from condabuild_tools.authoring.imports.finder import Finder
from condabuild_tools.authoring.imports.merging import Tree
from condabuild_tools.authoring.imports.origin import (
    ORIGIN_FILE,
    ORIGIN_FORMAT,
    SNAPSHOT_FILE,
    Origin,
    read_origin,
    unpack_snapshot,
    write_origin,
)
from condabuild_tools.core import archive
from condabuild_tools.core.errors import InputError, RecipesError, suggest
from condabuild_tools.core.events import Notice
from condabuild_tools.core.git import GitError, git
from condabuild_tools.core.versions import is_above
from condabuild_tools.workspace.workspace import Workspace

_RECORDS = (ORIGIN_FILE, SNAPSHOT_FILE)
_NAME_THE_ORIGIN = "Say where it is now with --from."


@dataclass(frozen=True)
class Update:
    recipe: str
    status: Literal["current", "updated", "conflicts", "failed"]
    origin: Origin | None = None
    #: `added`, `changed` or `deleted`, by path in the recipe's folder.
    changes: dict[str, str] = field(default_factory=dict)
    #: What is left to decide, by path.
    conflicts: dict[str, str] = field(default_factory=dict)
    error: str = ""


def imported_folders(workspace: Workspace, names: tuple[str, ...]) -> list[Path]:
    """Return the folders of the named recipes, or of all that were imported."""
    known = {
        file.parent.name: file.parent for file in sorted(workspace.root.glob(f"recipes/[!.]*/{ORIGIN_FILE}"))
    }
    if not (names or known):
        raise InputError(
            "the workspace has no imported recipes", hint="Import one with `recipes import NAME`."
        )
    folders = []
    for name in names or known:
        holders = [each for each in known.values() if Path(name).resolve().is_relative_to(each)]
        if name in known or holders:
            folders.append(known.get(name) or holders[0])
        elif name in workspace.recipes:
            raise InputError(f"`{name}` has no {ORIGIN_FILE}, so there is no upstream to follow")
        else:
            raise InputError(f"no imported recipe named `{name}`", hint=suggest(name, known))
    return list(dict.fromkeys(folders))


def update_recipe(
    folder: Path, finder: Finder, *, where: str | None = None, ref: str | None = None, dry_run: bool = False
) -> Update:
    """`where` and `ref` take the place of the recorded ones, also for later updates."""
    origin = read_origin(folder)
    snapshot = Path(tempfile.mkdtemp(dir=finder.scratch))
    has_snapshot = unpack_snapshot(folder, origin, snapshot)
    base = merging.read_tree(snapshot, _RECORDS) if has_snapshot else {}
    if standing := _standing_conflicts(merging.read_tree(folder, _RECORDS), base):
        return Update(folder.name, "conflicts", origin, {}, standing)
    # Falling back on a package's recipe would delete the feedstock's other files.
    latest = finder.fetch(where, ref, fall_back=False) if where else _latest(folder, origin, ref, finder)
    if latest is None:
        return Update(folder.name, "current", origin)
    if not has_snapshot:
        base = _fetch_base(folder, origin, latest, finder, is_chosen=bool(where or ref))
    # Read again, as the user may have saved a file during the downloads.
    local, upstream = merging.read_tree(folder, _RECORDS), merging.read_tree(latest.folder, _RECORDS)
    merged = (
        merging.Merge(local, {}) if base == upstream else merge_recipes(base, local, upstream, finder.scratch)
    )
    new_origin: Origin = {"format": ORIGIN_FORMAT, **latest.origin}
    if not dry_run and (base != upstream or new_origin != origin or not has_snapshot):
        merging.write_changes(folder, local, merged.tree)
        write_origin(folder, new_origin, latest.folder)
    changes = _changes(local, merged.tree)
    if conflicts := merged.conflicts | _hidden_recipe(merged.tree, upstream):
        return Update(folder.name, "conflicts", new_origin, changes, conflicts)
    return Update(folder.name, "updated" if changes else "current", new_origin, changes)


def _standing_conflicts(local: Tree, base: Tree) -> dict[str, str]:
    """Return what an earlier update left to decide."""
    edited = [name for name in merging.unresolved(local) if local[name] != base.get(name)]
    return dict.fromkeys(edited, "it is not resolved yet") | _hidden_recipe(local, base)


def _hidden_recipe(local: Tree, upstream: Tree) -> dict[str, str]:
    """Where upstream moved to recipe.yaml, an edited meta.yaml stays, and would be built in its place."""
    old, new = "recipe/meta.yaml", "recipe/recipe.yaml"
    if {old, new} <= local.keys() and new in upstream and old not in upstream:
        return {old: "upstream replaced it with recipe.yaml; move your edits there, and remove it"}
    return {}


def _latest(folder: Path, origin: Origin, ref: str | None, finder: Finder) -> Fetched | None:
    """Fetch the recipe in the way that it came before. None if no package is newer than its own."""
    if not ref and (origin.get("package") or origin.get("spec")):
        return _from_channel(origin, finder)
    if origin.get("repository"):
        return fetching.from_repository(origin["repository"], ref or origin.get("ref"), finder.scratch)
    if ref:
        raise InputError("--ref is for a recipe from a git repository", hint="Give its URL with --from.")
    if not origin.get("path"):
        raise InputError("does not say where its folder is", file=folder / ORIGIN_FILE, hint=_NAME_THE_ORIGIN)
    path = (finder.services.workspace.root / origin["path"]).resolve()
    if not path.exists():
        raise InputError(f"its origin {origin['path']} is gone", hint=_NAME_THE_ORIGIN)
    return finder.fetch(str(path))


def _from_channel(origin: Origin, finder: Finder) -> Fetched | None:
    filename = origin.get("package", "").rpartition("/")[2]
    spec = origin.get("spec") or archive.split_filename(filename).name
    found = finder.search(spec, origin.get("channel"), own_targets=False)
    if not found:
        raise RecipesError(f"no source channel has `{spec}`", hint="Add a channel with -c, or use --from.")
    if not filename:
        return finder.from_feedstock(found[0], spec)
    return finder.from_package(found[0], spec) if _is_superseded(filename, found) else None


def _is_superseded(filename: str, found: list[ChannelPackage]) -> bool:
    """Another build of the same release, as for another Python, has the same recipe."""
    if listed := [each for each in found if each.package.filename == filename]:
        return release_of(found[0].record) > release_of(listed[0].record)
    return not is_above(archive.split_filename(filename).version, found[0].package.version)


def _fetch_base(folder: Path, origin: Origin, latest: Fetched, finder: Finder, *, is_chosen: bool) -> Tree:
    """Fetch the unedited files again, for a recipe that has no snapshot of them."""
    fetched = checkout = None
    with suppress(RecipesError):
        if origin.get("package"):
            fetched = _same_package(origin, latest, finder)
        elif origin.get("commit") and (url := _repository_of(origin, latest, finder)):
            checkout = fetching.clone(url, origin["commit"], finder.scratch)
            fetched = fetching.from_checkout(checkout, {}, finder.scratch)
    if checkout and not (is_chosen or origin.keys() & {"ref", "spec", "path"}):
        _check_on_default_branch(checkout, folder)
    if fetched is None:
        text = f"{folder.name}: the version that was imported is gone, so every difference is a conflict"
        finder.services.report(Notice(text, warning=True))
        return {}
    base = merging.read_tree(fetched.folder)
    # Earlier releases imported less, and what they left out was not deleted by the user.
    kept = ("recipe", *(path.name for path in folder.iterdir()))
    return {name: file for name, file in base.items() if name.partition("/")[0] in kept}


def _same_package(origin: Origin, latest: Fetched, finder: Finder) -> Fetched | None:
    spec = " ".join(archive.split_filename(origin["package"].rpartition("/")[2]))
    found = finder.search(spec, latest.origin.get("channel"), own_targets=False)
    return finder.from_package(found[0], spec) if found else None


def _repository_of(origin: Origin, latest: Fetched, finder: Finder) -> str | None:
    if latest.origin.get("path"):
        path = finder.services.workspace.root / latest.origin["path"]
        return git("rev-parse", "--show-toplevel", cwd=path).strip()
    return latest.origin.get("repository") or origin.get("repository")


def _check_on_default_branch(checkout: Path, folder: Path) -> None:
    """Earlier releases did not record --ref."""
    try:
        git("merge-base", "--is-ancestor", "HEAD", "origin/HEAD", cwd=checkout)
    except GitError:
        hint = f"Name the branch to follow: `recipes import --update {folder.name} --ref BRANCH`."
        raise InputError(
            "its commit is not on the default branch", file=folder / ORIGIN_FILE, hint=hint
        ) from None


def _changes(before: Tree, after: Tree) -> dict[str, str]:
    return {
        name: "deleted" if name not in after else "changed" if name in before else "added"
        for name in sorted(before.keys() | after.keys())
        if before.get(name) != after.get(name)
    }
