"""The file in which `channel yank` keeps its reasons, beside the release records."""

from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict, Field

from condabuild_tools.channels.documents import encode_document, read_model
from condabuild_tools.channels.stores.store import Store

YANKS_KEY = ".recipes/yanks.json"

#: The reason for each yanked file, by its key.
Yanks = Mapping[str, str]


class _YanksFile(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    files: dict[str, str] = Field(default={})


def read_yanks_file(store: Store) -> Yanks:
    return (read_model(store, YANKS_KEY, _YanksFile) or _YanksFile()).files


def yanks_document(yanks: Yanks) -> dict[str, str | None]:
    return {YANKS_KEY: encode_document({"files": yanks}) if yanks else None}
