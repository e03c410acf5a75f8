"""What a package was built from, as the package itself records it in info/."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from condabuild_tools.core import archive
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.image_names import image_name
from condabuild_tools.core.job import HIGHEST_ZSTD_LEVEL, LOWEST_ZSTD_LEVEL, Relabel
from condabuild_tools.core.lock import Lock, LockedEnvironment
from condabuild_tools.core.package import Package

_PACKAGE = re.compile(r"[\w-]+/[^/\\]+\.(conda|tar\.bz2) [0-9a-f]*")


@dataclass(frozen=True)
class UsedSource:
    """One entry of the recipe's `source` section."""

    kind: Literal["git", "archive", "path", "other"]
    #: With no credentials. Empty for a source that lay on the build machine.
    url: str = ""
    #: An archive's filename, a local repository's name, or a path from the recipe's folder.
    name: str = ""
    #: Of a git source, or of a path that is a checkout, which may have had changes on top of it.
    commit: Annotated[str, Field(pattern=r"^[0-9a-f]*$")] = ""
    #: Of a git source: the branch and the tags that the build could see.
    branch: Annotated[str, Field(pattern=r"^[^\x00- ]*$")] = ""
    tags: tuple[str, ...] = ()
    #: An archive's, by algorithm: `sha256`, `md5` and so on.
    hashes: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class UsedPackage(Package):
    """A package of a build or host environment. Another output of the same build has no hash."""

    license: str = ""

    def __post_init__(self) -> None:
        # They become paths.
        if not _PACKAGE.fullmatch(f"{self.subdir}/{self.filename} {self.hash}"):
            raise ValueError("it is not a package's subdir, filename and hash")

    @property
    def package(self) -> Package:
        return Package(self.channel, self.subdir, self.filename, self.hash)


@dataclass(frozen=True)
class UsedEnvironment:
    role: Literal["build", "host"]
    subdir: str
    #: As in a lock.
    specs: tuple[str, ...]
    requests: tuple[str, ...]
    packages: tuple[UsedPackage, ...]


@dataclass(frozen=True)
class RelabelledProject:
    """A Python project's version in its recipe, and in the package."""

    old: str
    new: str


class Provenance(BaseModel):
    """All outputs of a job carry the same one. It follows from the job's cache key and its lock alone."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    format: Literal[1] = 1
    recipe: str
    #: None unless the recipe reads `variant_name`: any variant with the same pins builds the same package.
    variant: str | None
    #: The subdirs of the host and build environments, also for a noarch package.
    platform: str
    build_platform: str
    relabel: Relabel
    #: In a relabelled package: the version of each workspace package that it needs, the job's
    #: `stated_versions`, and the Python projects that it or they relabelled, by canonical name.
    needs: dict[str, str] = {}
    stated_versions: dict[str, str] = {}
    projects: dict[str, RelabelledProject] = {}
    pins: dict[str, str]
    constraints: dict[str, str]
    #: By name, a hash of each value that the variant sets; nothing for those of the user's environment.
    variables: dict[str, str]
    host_tools: dict[str, str]
    #: REPOSITORY@sha256:HASH. The key is left out where the build ran on the machine.
    container: Annotated[str, AfterValidator(lambda image: image and image_name(image))] = Field(
        default="", exclude_if=lambda image: not image
    )
    #: By path from the recipe's folder: the first half of a SHA-256, with `+x` for a program.
    files: dict[str, str]
    sources: tuple[UsedSource, ...]
    #: One hash of the content of all the sources that are not among those files.
    source_hash: str
    environments: tuple[UsedEnvironment, ...]
    #: By hash, the record of each workspace package in those environments, and in theirs in turn.
    dependencies: dict[str, "Dependency"] = {}
    solved: AwareDatetime
    #: Where the user set it, the package's time in the place of `solved`.
    source_date_epoch: int | None
    #: The key is left out where the user chose none.
    zstd_compression_level: Annotated[int, Field(ge=LOWEST_ZSTD_LEVEL, le=HIGHEST_ZSTD_LEVEL)] | None = Field(
        default=None, exclude_if=lambda level: level is None
    )
    engine: str
    toolchain: str
    pipeline: int

    def packages(self, *roles: str) -> list[UsedPackage]:
        """List the packages of the environments with these roles, each once."""
        chosen = (each for each in self.environments if each.role in roles)
        return list(dict.fromkeys(package for each in chosen for package in each.packages))

    @property
    def lock(self) -> Lock:
        environments = (
            LockedEnvironment(e.role, e.subdir, e.specs, e.requests, tuple(p.package for p in e.packages))
            for e in self.environments
        )
        return Lock(tuple(environments), self.solved)

    @property
    def time(self) -> int:
        """The time that the package and its files carry."""
        return int(self.solved.timestamp()) if self.source_date_epoch is None else self.source_date_epoch

    def to_bytes(self) -> bytes:
        return json.dumps(self.model_dump(mode="json"), indent=1, sort_keys=True).encode() + b"\n"


class Dependency(BaseModel):
    """What it takes to build one of the workspace's packages again, when its file is not at hand."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    record: Provenance
    #: The last part of its build folder's path, which is a hash of its job's id. Empty if it is not known.
    folder: Annotated[str, Field(pattern=r"^[0-9a-f]*$")]


def read_provenance(package: Path) -> Provenance | None:
    """Read a package file's record. One that another tool or an earlier release built has none."""
    content = archive.read_info(package, archive.PROVENANCE_JSON).get(archive.PROVENANCE_JSON)
    if content is None:
        return None
    with archive.reading(package):
        data = archive.json_object(content)
    try:
        return Provenance.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(
            f"has an {archive.PROVENANCE_JSON} that this version of `recipes` cannot read "
            f"({key}: {first['msg']})",
            file=package,
            hint="If a newer version built the package, upgrade `recipes`.",
        ) from None
