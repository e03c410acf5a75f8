"""Makes a plain folder of packages usable as a channel, as the engines do with their output."""

import asyncio
import contextlib
from pathlib import Path

from rattler.index import index_fs

from condabuild_tools.core.errors import RecipesError


def index_folder(folder: Path) -> list[Path]:
    """Return the files of the index."""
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
