"""What a coordinator tells a worker, and what it hears back. Files are named by their hash."""

from pathlib import Path

from pydantic import BaseModel

from condabuild_tools.building.options import BuildOptions
from condabuild_tools.core.files import write_atomically
from condabuild_tools.core.job import Job
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.results import JobResult
from condabuild_tools.workspace.channels_file import ChannelsFile

#: The files of a job's state that say what it last solved and built.
_STATE_FILES = ("last.json", "solve.json", "lock.yaml")


class JobSpec(BaseModel):
    """A job, and all that a worker with no copy of the workspace needs to run it."""

    #: Its paths are relative to the folder in which the worker unpacks the bundles.
    job: Job
    options: BuildOptions
    sandboxed: bool
    channels: ChannelsFile
    #: For each source channel that comes in a bundle, what locks call it.
    folder_channels: dict[str, str]
    #: Where the recipe is on the coordinator, for messages.
    recipe_folder: str
    #: The hash of each source bundle, by the folder to unpack it in.
    bundles: dict[str, str]
    #: Each package of the jobs that it needs, with its `subdir/filename` where it has a file.
    dependencies: list[tuple[Artifact, str | None]]
    #: By a dependency's hash, the wheels beside it, which the test of the job's own wheel installs.
    dependency_wheels: dict[str, dict[str, str]] = {}
    #: Never a secret. None is a variable that must not be set.
    variables: dict[str, str | None]
    #: The text of each committed lock, by its file name.
    locks: dict[str, str]
    state: dict[str, str]


class WorkerReply(BaseModel):
    """The job's result, and where its files are in the shared cache."""

    result: JobResult
    #: For a job that succeeded, the hash of each file in its folder of the build cache.
    files: dict[str, str] = {}
    wheels: dict[str, str] = {}
    state: dict[str, str] = {}


def read_state(folder: Path) -> dict[str, str]:
    return {name: (folder / name).read_text("utf-8") for name in _STATE_FILES if (folder / name).exists()}


def write_state(folder: Path, state: dict[str, str]) -> None:
    for name in state.keys() & _STATE_FILES:
        write_atomically(folder / name, state[name])
