"""A workspace: the nearest folder, going up, that holds channels.yaml."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from condabuild_tools.core.errors import InputError, suggest
from condabuild_tools.core.files import local_path, write_atomically
from condabuild_tools.core.git import GitError, git, users_environment
from condabuild_tools.core.job import Job, pin_tag
from condabuild_tools.workspace import near_misses, yaml_file
from condabuild_tools.workspace.cache import Cache
from condabuild_tools.workspace.channels_file import ChannelsFile, Target
from condabuild_tools.workspace.own_outputs import is_in_output_folder, note_outputs, own_outputs
from condabuild_tools.workspace.recipes import Recipe, find_recipes
from condabuild_tools.workspace.releases import Releases
from condabuild_tools.workspace.variants import Variant, load_variants

CHANNELS_FILE = "channels.yaml"


@dataclass(frozen=True)
class Workspace:
    root: Path
    channels: ChannelsFile
    cache: Cache

    @classmethod
    def nearest(cls, start: Path) -> "Workspace | None":
        start = start.resolve()
        for folder in (start, *start.parents):
            if (folder / CHANNELS_FILE).is_file():
                channels = yaml_file.load(folder / CHANNELS_FILE).validate(ChannelsFile)
                return cls(folder, channels, Cache.default())
            if folder.joinpath("variants").is_dir() or folder.joinpath("recipes").is_dir():
                near_misses.refuse(near_misses.misnamed(folder, [CHANNELS_FILE]))
        return None

    @classmethod
    def find(cls, start: Path, *, required: bool = True) -> "Workspace":
        if found := cls.nearest(start):
            return found
        if not required:
            return cls(Cache.default().root / "no-workspace", ChannelsFile(), Cache.default())
        near_misses.refuse(near_misses.misnamed(start, [CHANNELS_FILE]))
        raise InputError(
            f"no {CHANNELS_FILE} in {start} or above it",
            hint="Run `recipes init` to make a workspace here, or name one with `recipes -C DIR`.",
        )

    def target(self, name: str) -> Target:
        if name not in self.channels.targets:
            raise InputError(
                f"no target named `{name}`",
                file=self.root / CHANNELS_FILE,
                hint=suggest(name, self.channels.targets),
            )
        return self.channels.targets[name]

    @cached_property
    def variants(self) -> dict[str, Variant]:
        return load_variants(self.root / "variants")

    @cached_property
    def recipes(self) -> dict[str, Recipe]:
        found = find_recipes(self.root / "recipes")
        for name, folder in self.channels.recipes.items():
            recipe = Recipe.at(self.root / folder)
            if recipe is None or name in found:
                cause = f"recipes/{name} has the same name" if recipe else f"{folder} holds no recipe"
                document = yaml_file.load(self.root / CHANNELS_FILE)
                raise document.error(
                    f"recipes.{name}: {cause}", "recipes", name, hint="Correct or remove it."
                )
            found[name] = Recipe(name, recipe.file)
        return found

    @cached_property
    def releases(self) -> Releases:
        return Releases.load(self.root / "recipes" / "releases.yaml")

    def variant(self, name: str) -> Variant:
        if name not in self.variants:
            raise InputError(f"no variant named `{name}`", hint=suggest(name, self.variants))
        return self.variants[name]

    def recipe(self, name_or_path: str) -> Recipe:
        if name_or_path in self.recipes:
            return self.recipes[name_or_path]
        if found := Recipe.at(Path(name_or_path)):
            return next((known for known in self.recipes.values() if known.file == found.file), found)
        near_misses.refuse(near_misses.as_recipe(Path(name_or_path)))
        near_misses.refuse(near_misses.in_place_of_recipe(Path(name_or_path)))
        raise InputError(f"no recipe named `{name_or_path}`", hint=suggest(name_or_path, self.recipes))

    @property
    def source_mirrors(self) -> list[str]:
        """As URLs, those of folders too."""
        return [
            place if "://" in place else (self.root / Path(place).expanduser()).resolve().as_uri()
            for place in self.channels.source_mirrors
        ]

    @property
    def state(self) -> Path:
        """Logs and what each job last did. Safe to delete."""
        return self.root / ".recipes"

    def job_state(self, job_id: str) -> Path:
        folder = self.state / "jobs" / _file_name(job_id)
        if not folder.exists():
            folder.mkdir(parents=True, exist_ok=True)
            self._make_state()
        return folder

    def commit(self) -> str:
        """Return its git commit, with `-dirty` if a tracked file has changed. Empty outside a repository."""
        describe = ("describe", "--always", "--abbrev=64", "--exclude=*", "--dirty")
        try:
            return git(*describe, env=users_environment(), cwd=self.root).strip()
        except GitError:
            return ""

    def lock_file(self, job_id: str) -> Path:
        """Where `recipes lock` puts a job's lock, to be committed."""
        recipe, _, rest = job_id.partition("/")
        return self.root / "locks" / recipe / f"{_file_name(rest)}.yaml"

    def committed_locks(self, job: Job) -> list[Path]:
        """The job's own lock or, if it has none, those of the jobs that it replaced or stands for."""
        if self.lock_file(job.id).exists():
            return [self.lock_file(job.id)]
        former = [file for file in map(self.lock_file, job.former_ids) if file.exists()]
        shared = [file for file in map(self.lock_file, job.shared_ids) if file.exists()]
        longer = self._lock_of_longer_id(job)
        if former:
            # These may date from before a pin had several values.
            return longer or former
        return shared[:1] or longer

    def _lock_of_longer_id(self, job: Job) -> list[Path]:
        """The one that also names some of its pins. A pin leaves an id when it is narrowed to one value."""
        own = self.lock_file(job.id)
        parts = set(own.stem.split("--"))
        tags = {pin_tag(*pin, exact=exact) for pin in job.pins.items() for exact in (False, True)}
        files = own.parent.glob("*=*.yaml")
        found = [file for file in files if parts < set(file.stem.split("--")) <= parts | tags]
        # Of several, all but one are left over from other pins, and nothing tells which.
        return found if len(found) == 1 else []

    @property
    def generated(self) -> frozenset[Path]:
        """Folders and files that we write, and so are no part of a source tree that contains them."""
        channels = [getattr(target, "path", None) for target in self.channels.targets.values()]
        if (shared := self.channels.build_cache) and not shared.is_s3:
            channels.append(shared.url)
        channels += map(local_path, self.source_mirrors)
        # A project may have folders of its own by these names.
        ours = ("locks/*/*--*.yaml", "records/*/releases", "records/*/.recipes")
        channels += [pattern.partition("/")[0] for pattern in ours if any(self.root.glob(pattern))]
        named = (self.root / name for name in channels if name)
        folders = (self.state, self.cache.root, *named)
        return frozenset({folder.resolve() for folder in folders} | own_outputs(self.state))

    def settings_in(self, folder: Path) -> set[Path]:
        """Return the workspace's own files, if `folder` is its top."""
        if folder != self.root or not (folder / CHANNELS_FILE).is_file():
            return set()
        variants = (file for variant in self.variants.values() for file in variant.files)
        return {folder / CHANNELS_FILE, folder / ".schemas", *variants}

    def generated_in(self, source: Path) -> frozenset[Path]:
        """What to leave out of a source. A recipe that names an output folder wants the packages in it."""
        wants_outputs = is_in_output_folder(source, self.state) and not self.root.is_relative_to(source)
        return self.generated - own_outputs(self.state) if wants_outputs else self.generated

    def note_outputs(self, files: Iterable[Path], output_folder: Path | None = None) -> None:
        """Count these files, which a command has just written for the user, as `generated`."""
        self._make_state()
        note_outputs(self.state, files, output_folder)

    def _make_state(self) -> None:
        write_atomically(self.state / ".gitignore", "*\n")


def _file_name(job_id: str) -> str:
    return re.sub(r"[^\w.=+-]+", "_", job_id.replace("/", "--"))
