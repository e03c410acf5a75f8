"""Which files are yanked, and why: by `channel yank`, or by a patch."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field

from condabuild_tools.channels.channel import PublishedFile
from condabuild_tools.channels.documents import encode_document, read_model
from condabuild_tools.channels.release_record import Release
from condabuild_tools.channels.stores.store import Store
from condabuild_tools.core.archive import is_package

YANKS_KEY = ".recipes/yanks.json"

#: The reason for each yanked file, by its key.
Yanks = Mapping[str, str]


class _YanksFile(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    files: dict[str, str] = Field(default={})


def read_yanks(store: Store, inventory: Mapping[str, PublishedFile], releases: Sequence[Release]) -> Yanks:
    """Return the yanked packages, and the wheels of their jobs."""
    yanks = {key: each.yank_reason for key, each in inventory.items() if each.yank_reason is not None}
    yanks |= commanded_yanks(store)
    for job in (job for release in releases for job in release.jobs):
        if reasons := [yanks[key] for key in job.files if key in yanks and is_package(Path(key))]:
            yanks = {key: reasons[0] for key in job.files if key.endswith(".whl")} | yanks
    return yanks


def commanded_yanks(store: Store) -> dict[str, str]:
    """Return those that `channel yank` made."""
    return (read_model(store, YANKS_KEY, _YanksFile) or _YanksFile()).files


def yanks_document(yanks: Yanks) -> dict[str, str | None]:
    return {YANKS_KEY: encode_document({"files": yanks}) if yanks else None}


def reasons_for(release: Release, yanks: Yanks) -> list[str]:
    """Return why files of a release, or files that its installs took, were yanked."""
    return list(dict.fromkeys(yanks[key] for key in sorted(release.keys | release.takes) if key in yanks))
