"""A workspace: the nearest folder, going up, that holds channels.yaml."""

from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.core.errors import InputError, suggest
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.cache import Cache
from condabuild_tools.workspace.channels_file import ChannelsFile, Target

CHANNELS_FILE = "channels.yaml"


@dataclass(frozen=True)
class Workspace:
    root: Path
    channels: ChannelsFile
    cache: Cache

    @classmethod
    def find(cls, start: Path) -> "Workspace":
        start = start.resolve()
        for folder in (start, *start.parents):
            if (folder / CHANNELS_FILE).is_file():
                channels = yaml_file.load(folder / CHANNELS_FILE).validate(ChannelsFile)
                return cls(folder, channels, Cache.default())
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
