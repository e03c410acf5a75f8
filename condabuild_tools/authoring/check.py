"""What a pull request needs beyond a build: which recipes it changes, and how its packages differ."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.audit.diff import PackageDiff, PackageOutline, diff_packages, outline_of
from condabuild_tools.channels.channel import PublishedFile, filename_of, subdir_of
from condabuild_tools.channels.targets import open_channel
from condabuild_tools.core.diagnostic import Diagnostic
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.package import Artifact
from condabuild_tools.planning.changes import Changes
from condabuild_tools.workspace import history
from condabuild_tools.workspace.recipes import Recipe
from condabuild_tools.workspace.workspace import Workspace


@dataclass(frozen=True)
class Comparison:
    package: str
    #: The target that holds its predecessor; None, like the diff, if none does.
    target: str | None = None
    diff: PackageDiff | None = None
    #: What a package with no predecessor holds.
    outline: PackageOutline | None = None


def changed_recipes(workspace: Workspace, base: str) -> tuple[list[Recipe], list[Diagnostic]]:
    """And a finding for each changed folder that no build would ever look at."""
    folder = workspace.root / "recipes"
    files = history.changed_files(base, folder) if folder.is_dir() else []
    by_folder = {file.relative_to(folder).parts[0]: file for file in files if file.parent != folder}
    strays = [
        Diagnostic(
            "no-recipe",
            file,
            1,
            f"recipes/{name} holds no recipe, so nothing would be built from it",
            "Name the recipe meta.yaml or recipe.yaml, in that folder or its recipe/.",
        )
        for name, file in by_folder.items()
        if name not in workspace.recipes and not name.startswith((".", "_")) and file.exists()
    ]
    changes = Changes(workspace, base)
    recipes = workspace.recipes.values()
    return [recipe for recipe in recipes if recipe.name in by_folder or changes.touch_recipe(recipe)], strays


def compare_with_published(
    artifacts: Sequence[Artifact], targets: Sequence[str], workspace: Workspace, report: Report
) -> Iterator[Comparison]:
    """Each against the first target that has a package of its name."""
    waiting = list(artifacts)
    if waiting:
        for target in targets:
            try:
                channel = open_channel(workspace, target)
                inventory = channel.inventory()
                for artifact in list(waiting):
                    if artifact.path and (key := _predecessor(artifact, inventory)):
                        with tempfile.TemporaryDirectory() as scratch:
                            channel.download(key, old := Path(scratch, filename_of(key)))
                            yield Comparison(artifact.path.name, target, diff_packages(old, artifact.path))
                        waiting.remove(artifact)
            except (RecipesError, OSError) as error:
                report(Notice(f"cannot compare with `{target}`: {error}", warning=True))
    for artifact in waiting:
        yield Comparison(
            artifact.package.filename, outline=outline_of(artifact.path) if artifact.path else None
        )


def _predecessor(artifact: Artifact, inventory: dict[str, PublishedFile]) -> str | None:
    """The newest published package of the same flavour, such as py312 and cuda11.8, or else of any."""
    from rattler import Version

    def flavour(build: str) -> str:
        return re.sub(r"h[0-9a-f]{7}|_?\d+$", "", build)

    def rank(key: str) -> tuple[bool, Version, int, bool]:
        record = inventory[key].record
        return (
            flavour(record["build"]) == flavour(artifact.index["build"]),
            Version(record["version"]),
            record.get("build_number", 0),
            record["build"].rpartition("_")[0] == artifact.index["build"].rpartition("_")[0],
        )

    keys = [
        key
        for key, published_file in inventory.items()
        if published_file.visible
        and published_file.record.get("name") == artifact.name
        and subdir_of(key) in (artifact.package.subdir, "noarch")
    ]
    return max(keys, key=rank, default=None)
