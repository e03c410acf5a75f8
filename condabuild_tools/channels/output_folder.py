"""Makes a plain folder of packages usable as a channel, as the engines do with their output."""

import asyncio
import contextlib
from collections.abc import Sequence
from pathlib import Path

from condabuild_tools.channels.stores.store import OWN_FOLDER
from condabuild_tools.core.archive import PACKAGE_SUFFIXES, stem
from condabuild_tools.core.errors import RecipesError


def has_index(folder: Path) -> bool:
    return (folder / "noarch" / "repodata.json").is_file()


def is_target(folder: Path) -> bool:
    """A target's index holds patches and yanks, so only publishing may write it."""
    return has_index(folder) and (folder / OWN_FOLDER).is_dir()


def index_folder(folder: Path, new: Sequence[Path]) -> list[Path]:
    """Return the files of the index. A `new` package replaces an older one in the other format."""
    from rattler.index import index_fs

    for package in new:
        for twin in {package.with_name(stem(package.name) + suffix) for suffix in PACKAGE_SUFFIXES} - {
            package
        }:
            twin.unlink(missing_ok=True)
    try:
        # Forced, since a package that was built again keeps its filename.
        asyncio.run(index_fs(folder, write_shards=False, force=True))
    except Exception as error:
        hint = "Remove the damaged package from it, or give another --output-folder."
        raise RecipesError(f"cannot be indexed: {error}", file=folder, hint=hint) from error
    # py-rattler leaves it behind, empty.
    with contextlib.suppress(OSError):
        (folder / ".tmp").rmdir()
    return sorted(folder.glob("*/repodata*"))
