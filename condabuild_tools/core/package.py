"""A package that can be installed: one from a channel, or one that the workspace builds."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from condabuild_tools.core import archive
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import sha256_of
from condabuild_tools.core.metadata import IndexJson

if TYPE_CHECKING:
    from pydantic import GetCoreSchemaHandler

#: The channel name of packages built here. No real channel's name has brackets.
WORKSPACE = "(workspace)"


@dataclass(frozen=True)
class Package:
    channel: str
    subdir: str
    filename: str
    #: SHA-256, or MD5 for the few old records that have nothing else.
    hash: str

    @property
    def name(self) -> str:
        return archive.split_filename(self.filename).name

    @property
    def version(self) -> str:
        return archive.split_filename(self.filename).version

    @property
    def build(self) -> str:
        return archive.split_filename(self.filename).build

    @property
    def is_local(self) -> bool:
        return self.channel == WORKSPACE


class _KeepAllKeys:
    """Has pydantic carry a TypedDict as a plain dict, or it would drop the keys that we do not name."""

    def __get_pydantic_core_schema__(self, source: object, handler: "GetCoreSchemaHandler") -> object:
        return handler(dict)


@dataclass(frozen=True)
class Artifact:
    """A package of the workspace. While it is only planned it has no file, yet can be solved against."""

    index: Annotated[IndexJson, _KeepAllKeys()]
    run_exports: Mapping[str, list[str]] = field(default_factory=dict)
    path: Path | None = None
    sha256: str = ""

    @classmethod
    def from_file(cls, path: Path) -> "Artifact":
        info = archive.read_info(path, archive.INDEX_JSON, archive.RUN_EXPORTS_JSON)
        if archive.INDEX_JSON not in info:
            raise InputError("is not a conda package: it has no info/index.json", file=path)
        with archive.reading(path):
            index = archive.parse_index(info[archive.INDEX_JSON])
            exports = archive.parse_run_exports(info.get(archive.RUN_EXPORTS_JSON, b"{}"))
        return cls(index, exports, path.resolve(), sha256_of(path))

    @property
    def name(self) -> str:
        return self.index["name"]

    @property
    def depends(self) -> list[str]:
        return list(self.index.get("depends", ()))

    @property
    def exact_spec(self) -> str:
        return f"{self.name} {self.index['version']} {self.index['build']}"

    @cached_property
    def package(self) -> Package:
        suffix = ".tar.bz2" if self.path and self.path.suffix == ".bz2" else ".conda"
        filename = self.exact_spec.replace(" ", "-") + suffix
        return Package(WORKSPACE, self.index.get("subdir", "noarch"), filename, self.sha256)
