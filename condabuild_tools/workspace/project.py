"""What stands in for a workspace around recipes that have none. It writes nothing beside them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from condabuild_tools.core.errors import InputError, place
from condabuild_tools.core.files import digest
from condabuild_tools.workspace import near_misses
from condabuild_tools.workspace.cache import Cache
from condabuild_tools.workspace.channels_file import ChannelsFile, Target
from condabuild_tools.workspace.recipes import CONFIG_FILE, Recipe
from condabuild_tools.workspace.releases import Releases
from condabuild_tools.workspace.variants import Variant, VariantFile
from condabuild_tools.workspace.workspace import CHANNELS_FILE, Workspace
from condabuild_tools.workspace.yaml_file import Document

VARIANT = "default"
_RECIPES_SHOWN = 5


@dataclass(frozen=True)
class Project(Workspace):
    #: The folder that the command was given in.
    start: Path
    own_recipes: tuple[Recipe, ...]

    @classmethod
    def of(cls, paths: Sequence[Path], start: Path) -> "Project":
        """Each path is a recipe's file or folder, or a project or feedstock that holds one."""
        recipes = tuple({recipe.file: recipe for recipe in map(_recipe_at, paths)}.values())
        return cls(recipes[0].project, ChannelsFile(), Cache.default(), start, recipes)

    @cached_property
    def recipes(self) -> dict[str, Recipe]:
        found: dict[str, Recipe] = {}
        for recipe in self.own_recipes:
            name = f"{recipe.name}-{len(found) + 1}" if recipe.name in found else recipe.name
            found[name] = Recipe(name, recipe.file)
        return found

    @cached_property
    def variants(self) -> dict[str, Variant]:
        """One with no pins, so that each recipe has its own matrix."""
        # conda-build reads the one in the folder that it is started in.
        files = dict.fromkeys(folder / CONFIG_FILE for folder in (self.start, self.root))
        own = {recipe.folder / CONFIG_FILE for recipe in self.own_recipes}
        model = VariantFile(config_files=[str(file) for file in files if file.is_file() and file not in own])
        return {VARIANT: Variant(VARIANT, ((Document(self.root, {}), model),))}

    @cached_property
    def releases(self) -> Releases:
        return Releases.load(self.state / "releases.yaml")

    def target(self, name: str) -> Target:
        hint = "Run `recipes init`, which makes a workspace with the target `local`."
        raise InputError(f"no target named `{name}`, as there is no {CHANNELS_FILE}", hint=hint)

    @property
    def state(self) -> Path:
        return self.cache.projects / digest(str(self.root))[:16]

    @property
    def output_folder(self) -> Path:
        """Where packages go unless the user names a folder."""
        return self.start / "output"

    @property
    def output_subdirs(self) -> set[Path]:
        folders = (self.output_folder, self.root / self.output_folder.name)
        return {index.parent for folder in folders for index in folder.glob("*/repodata.json")}

    @property
    def generated(self) -> frozenset[Path]:
        # Our notes of them are gone once the cache is cleaned.
        return super().generated | self.output_subdirs


def _recipe_at(path: Path) -> Recipe:
    if recipe := Recipe.at(path):
        return recipe
    if not path.exists():
        hint = "Give a recipe's path, or name a workspace with `recipes -C DIR`."
        raise InputError(f"no recipe at `{path}`, and no {CHANNELS_FILE} here or above", hint=hint)
    near_misses.refuse(near_misses.as_recipe(path))
    near_misses.refuse(near_misses.in_project(path))
    patterns = (f"{'*/' * depth}{name}" for depth in (1, 2, 3) for name in ("meta.yaml", "recipe.yaml"))
    deeper = sorted({place(file.parent) for pattern in patterns for file in path.glob(pattern)})
    hint = "Run `recipes init` to make a workspace, or name one with `recipes -C DIR`."
    if deeper:
        hint = f"Name the recipes to use, such as: {' '.join(deeper[:_RECIPES_SHOWN])}"
    raise InputError(f"no {CHANNELS_FILE} in {path.resolve()} or above it, and no recipe in it", hint=hint)
