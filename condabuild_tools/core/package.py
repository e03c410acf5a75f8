"""A package that can be installed: one from a channel, or one that the workspace builds."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from condabuild_tools.core import archive
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import sha256_of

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
        return self._part(0)

    @property
    def version(self) -> str:
        return self._part(1)

    @property
    def build(self) -> str:
        return self._part(2)

    @property
    def is_local(self) -> bool:
        return self.channel == WORKSPACE

    def _part(self, position: int) -> str:
        return archive.stem(self.filename).rsplit("-", 2)[position]


@dataclass(frozen=True)
class Artifact:
    """A package of the workspace. While it is only planned it has no file, yet can be solved against."""

    index: Mapping[str, Any]
    run_exports: Mapping[str, list[str]] = field(default_factory=dict)
    path: Path | None = None
    sha256: str = ""

    @classmethod
    def from_file(cls, path: Path) -> "Artifact":
        info = archive.read_info(path, "info/index.json", "info/run_exports.json")
        if "info/index.json" not in info:
            raise InputError("is not a conda package: it has no info/index.json", file=path)
        exports = json.loads(info.get("info/run_exports.json", "{}"))
        return cls(json.loads(info["info/index.json"]), exports, path.resolve(), sha256_of(path))

    @property
    def name(self) -> str:
        return str(self.index["name"])

    @property
    def depends(self) -> list[str]:
        return list(self.index.get("depends", ()))

    @property
    def exact_spec(self) -> str:
        return f"{self.name} {self.index['version']} {self.index['build']}"

    @property
    def package(self) -> Package:
        suffix = ".tar.bz2" if self.path and self.path.suffix == ".bz2" else ".conda"
        filename = self.exact_spec.replace(" ", "-") + suffix
        return Package(WORKSPACE, self.index.get("subdir", "noarch"), filename, self.sha256)
