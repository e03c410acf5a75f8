"""Makes a plain folder of packages usable as a channel, as the engines do with their output."""

import asyncio
import contextlib
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from condabuild_tools.channels.stores.store import OWN_FOLDER
from condabuild_tools.core.archive import PACKAGE_SUFFIXES, stem
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import sha256_of

_INDEX = "noarch/repodata.json"


def is_target(folder: Path) -> bool:
    """A target's index holds patches and yanks, so only publishing may write it."""
    return (folder / _INDEX).is_file() and (folder / OWN_FOLDER).is_dir()


def refuse_replacing_published(folder: Path, copies: Mapping[Path, Path]) -> None:
    """`copies` gives the place in the folder for each file."""
    for file, copy in copies.items() if is_target(folder) else ():
        if copy.exists() and sha256_of(copy) != sha256_of(file):
            hint = "Raise the build number, or give another --output-folder."
            raise RecipesError("is published, and would get other bytes", file=copy, hint=hint)


def has_index_among(folder: Path, ours: Collection[Path]) -> bool:
    return (folder / _INDEX).is_file() and _is_among(folder / _INDEX, ours)


def remove_twins(packages: Sequence[Path], ours: Collection[Path]) -> list[Path]:
    """Remove our earlier builds of these packages in the other format, which a client might prefer."""
    alike = {each.with_name(stem(each.name) + suffix) for each in packages for suffix in PACKAGE_SUFFIXES}
    twins = [each for each in sorted(alike.difference(packages)) if each.exists() and _is_among(each, ours)]
    for twin in twins:
        twin.unlink()
    return twins


def _is_among(file: Path, places: Collection[Path]) -> bool:
    return any(file.is_relative_to(place) for place in places)


def index_folder(folder: Path) -> list[Path]:
    """Return the files of the index."""
    from rattler.index import index_fs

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
