"""What a job asks of an engine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from condabuild_tools.core import archive
from condabuild_tools.core.files import confined
from condabuild_tools.core.lock import Lock
from condabuild_tools.core.recipe_source import RecipeSource


@dataclass(frozen=True)
class EngineOutput:
    """What an engine knows of a build, beyond the package files."""

    #: As in `BuildRecord`.
    compiler_cache: Mapping[str, int] = field(default_factory=dict)
    compilations: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    #: From an engine that was given checkouts by their paths, and so recorded nothing of git: the source
    #: behind each path, and the text of info/git.
    origins: Mapping[str, RecipeSource] = field(default_factory=dict)
    git_info: str = ""
    #: Whether the payloads were packed as quickly as can be, to be compressed once they are finished.
    needs_compressing: bool = False
    #: Whether their files have the time of the build, which no second build would give them.
    needs_dating: bool = False


class Engine(Protocol):
    """Serves one job, whose recipe is staged in the build directory."""

    def solve(self) -> Sequence[str]:
        """Ask the job's resolver for every environment, and give it the packages as planned.

        If the run's goal is to solve, returns each output's finalised recipe, where the engine has those.
        """

    def build(self, lock: Lock) -> EngineOutput:
        """Write the packages to output/SUBDIR/ in the build directory. It follows `solve`, if at all."""

    def close(self) -> None:
        """End whatever is still running."""


class ProvisioningEngine(Engine, Protocol):
    def provision(self, lock: Lock) -> None:
        """In place of `build`: install the environments and unpack the source, but run no script."""


def built_files(folder: Path) -> list[Path]:
    """List the packages that an engine has written so far in a build directory."""
    found = (confined(path, folder) for path in sorted(folder.glob("output/*/*")) if archive.is_package(path))
    return [path for path in found if path.parent.name not in ("bld", "broken") and not path.is_symlink()]
