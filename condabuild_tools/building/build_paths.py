"""Where a job's build directory is, and how long it stays."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from condabuild_tools.core import archive
from condabuild_tools.core.files import digest, read_entry, remove, write_entry
from condabuild_tools.core.job import Job
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.cache import Cache
from condabuild_tools.workspace.workspace import Workspace

_KEPT = "kept.json"
_FORMAT = 1
_NAMING_THE_FOLDER = (
    "info/recipe/meta.yaml",
    archive.RENDERED_RECIPE,
    archive.PATHS_JSON,
    archive.ABOUT_JSON,
)
# The recipe's copy or the host prefix, under either form of `Cache.work`.
_FOLDER = re.compile(
    r"""(?<=[ "])(/(?:[\w:.+@-]+/){0,100}(?:work|recipes-[0-9a-f]{8})/[0-9a-f]{12})"""
    r"/(staged/|_h_env|output/bld/)"
)


def path_for(job_id: str, cache: Cache, *, solving_only: bool = False, spare: int = 0) -> Path:
    """The path is stable, for reproducible packages, and of one length, so that ccache hits across jobs."""
    name = digest([job_id, spare] if spare else job_id)[:12]
    # A solve must not remove what a failed build left.
    return (cache.work / (f"solve-{name}" if solving_only else name)).resolve()


def folder_named_in(package: Path) -> Path | None:
    """Return the folder that a package of ours was built in. Engines write it into the metadata."""
    for text in archive.read_info(package, *_NAMING_THE_FOLDER).values():
        if found := _FOLDER.search(text.decode(errors="replace")):
            return Path(os.path.normpath(found[1]))
    return None


@contextlib.contextmanager
def claimed(job_id: str, cache: Cache, *, solving_only: bool = False) -> Iterator[Path]:
    """Lock the job's folder, or a spare one if another workspace is running a job of the same id."""
    from filelock import FileLock, Timeout

    cache.work.mkdir(parents=True, exist_ok=True)
    for spare in itertools.count():
        folder = path_for(job_id, cache, solving_only=solving_only, spare=spare)
        try:
            held = FileLock(f"{folder}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield folder
        return


def make_empty(folder: Path) -> None:
    remove(folder)
    folder.mkdir(parents=True)


@contextlib.contextmanager
def fresh(folder: Path, services: Services, *, keep_for: Job | None) -> Iterator[None]:
    """An empty folder for the block. It stays for the job `keep_for` if a failure left something to see."""
    make_empty(folder)
    try:
        yield
    except Exception:
        has_environments = any(folder.glob("_[bht]*_env*"))
        has_rattler_files = (folder / "output" / "bld").exists()
        if keep_for and (has_environments or has_rattler_files or moved_work(folder)):
            keep(folder, keep_for, services.workspace)
        else:
            remove(folder)
        raise
    except BaseException:
        remove(folder)
        raise
    services.discard(folder)


def clear_for_tests(folder: Path, services: Services) -> None:
    """Take away what conda-build left, so that a package which still needs any of it fails its tests."""
    services.discard(folder / "_build_env")
    # Windows refuses while any program, such as a virus scanner, has a file open there.
    with contextlib.suppress(OSError):
        (folder / "work").rename(folder / "work_moved")


def moved_work(folder: Path) -> Path | None:
    """Return where a finished build's files are. conda-build's command line moves them to a longer name."""
    return max(folder.glob("work_moved*"), default=None)


def keep(folder: Path, job: Job, workspace: Workspace) -> None:
    """Mark the folder as the one that `recipes shell` enters for the job in this workspace."""
    mark = {"folder": folder, "workspace": workspace.root, "images": [job.container, job.test_container]}
    write_entry(folder / _KEPT, _FORMAT, mark)
    write_entry(workspace.job_state(job.id) / _KEPT, _FORMAT, mark)


def image_of_kept(folder: Path, *, for_tests: bool) -> str:
    """Return the image that a kept folder's scripts ran in, if any."""
    build, test = (read_entry(folder / _KEPT, _FORMAT) or {}).get("images", ["", ""])
    return str(test if for_tests else build)


def forget_kept(job_id: str, workspace: Workspace) -> None:
    (workspace.job_state(job_id) / _KEPT).unlink(missing_ok=True)


def kept_folder(job_id: str, workspace: Workspace) -> Path | None:
    """Return the folder that was kept for the job, unless another run has taken it since."""
    mark = read_entry(workspace.job_state(job_id) / _KEPT, _FORMAT)
    return Path(mark["folder"]) if mark and read_entry(Path(mark["folder"], _KEPT), _FORMAT) == mark else None
