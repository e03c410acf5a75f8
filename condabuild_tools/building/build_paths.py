"""Where a job's build directory is, and how long it stays."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from condabuild_tools.core.files import digest, read_entry, remove, write_entry
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.cache import Cache
from condabuild_tools.workspace.workspace import Workspace

_KEPT = "kept.json"
_FORMAT = 1


def path_for(job_id: str, cache: Cache, *, solving_only: bool = False) -> Path:
    """The path is stable, for reproducible packages, and of one length, so that ccache hits across jobs."""
    name = digest(job_id)[:12]
    # A solve must neither wait for a running build nor remove what a failed one left.
    return (cache.work / (f"solve-{name}" if solving_only else name)).resolve()


def make_empty(folder: Path) -> None:
    remove(folder)
    folder.mkdir(parents=True)


@contextlib.contextmanager
def fresh(folder: Path, services: Services, *, keep_on_failure: bool) -> Iterator[None]:
    """An empty folder for the block. It stays only after a failure that left something to look at."""
    make_empty(folder)
    try:
        yield
    except Exception:
        has_environments = any(folder.glob("_[bht]*_env*"))
        has_rattler_files = (folder / "output" / "bld").exists()
        if keep_on_failure and (has_environments or has_rattler_files):
            keep(folder, services.workspace)
        else:
            remove(folder)
        raise
    except BaseException:
        remove(folder)
        raise
    services.discard(folder)


def keep(folder: Path, workspace: Workspace) -> None:
    """Mark the folder as one that `recipes shell` may enter from this workspace."""
    write_entry(folder / _KEPT, _FORMAT, {"workspace": workspace.root})


def is_kept(folder: Path, workspace: Workspace) -> bool:
    mark = read_entry(folder / _KEPT, _FORMAT)
    return bool(mark) and mark["workspace"] == str(workspace.root)
