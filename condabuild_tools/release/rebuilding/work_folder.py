"""Gives a rebuild the path that the first build had.

Engines and compilers write that path into a package, at times hashed or compressed, so it cannot be taken out
afterwards. The same bytes need the same path.
"""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from condabuild_tools.building import build_paths
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.process import output_of
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.sandbox import Sandbox
from condabuild_tools.workspace.cache import Cache


def mounting_command(work: Path, services: Services) -> list[str]:
    """Return the start of a command that runs a program with a folder of our cache mounted at `work`.

    Only that program sees the mount. It is empty if there is no need for it, or no way.
    """
    cache = services.cache
    needed = (Path.cwd(), services.workspace.root, cache.root)
    if _is_ours(work, cache) or any(each.is_relative_to(work) for each in needed):
        return []
    _stand_in(cache).mkdir(parents=True, exist_ok=True)
    try:
        bwrap = Sandbox.open(cache, services.report, services.toolchain_channel).bwrap
        mounts = [*_with_room_for(work), "--bind", str(_stand_in(cache)), str(work)]
        command = [str(bwrap), "--die-with-parent", *mounts, "--"]
        output_of([*command, "/bin/sh", "-c", ":"])
    except RecipesError:
        return []
    return command


def _with_room_for(work: Path) -> list[str]:
    """Show the whole machine, but so that making `work` leaves nothing on it."""
    nearest = next(each for each in (work, *work.parents) if os.path.isdir(each))  # noqa: PTH112
    words = [] if nearest == Path("/") else ["--dev-bind", "/", "/"]
    if nearest == work:
        return words
    words += ["--tmpfs", str(nearest)]
    # It may be another user's home.
    with contextlib.suppress(PermissionError):
        for entry in nearest.iterdir():
            if entry.is_symlink():
                words += ["--symlink", str(entry.readlink()), str(entry)]
            else:
                words += ["--dev-bind-try", str(entry), str(entry)]
    return words


def _stand_in(cache: Cache) -> Path:
    return cache.work / "rebuilds"


def _is_ours(work: Path, cache: Cache) -> bool:
    with contextlib.suppress(OSError):
        return work == cache.work.resolve() or work.samefile(_stand_in(cache))
    return False


@contextlib.contextmanager
def claimed(wanted: Path | None, job_id: str, services: Services) -> Iterator[Path]:
    """Lock the folder `wanted` if that can be had, and otherwise the job's usual one."""

    def report_waiting() -> None:
        services.report(Notice(f"{job_id}: waiting for another run in {wanted}"))

    with contextlib.ExitStack() as held:
        if wanted and (_is_ours(wanted.parent, services.cache) or _borrow(wanted, held)):
            held.enter_context(locked(wanted, report_waiting))
            yield wanted
        else:
            yield held.enter_context(build_paths.claimed(job_id, services.cache))


def _borrow(folder: Path, held: contextlib.ExitStack) -> bool:
    """Make a folder outside our cache until `held` closes. One that is there already is someone else's."""
    missing = [each for each in (folder, *folder.parents) if not os.path.lexists(each)]
    try:
        for each in reversed(missing):
            each.mkdir()
            held.callback(_remove_if_empty, each)
    except OSError:
        return False
    if folder.parent in missing:
        held.callback(Path(f"{folder}.lock").unlink, missing_ok=True)
    return bool(missing)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
