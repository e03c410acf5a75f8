"""recipes/releases.yaml: which versions of a family of recipes belong together."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from condabuild_tools.core.errors import InputError, place, suggest
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.formats import Versioned
from condabuild_tools.workspace.variants import Pins, Scalar
from condabuild_tools.workspace.yaml_file import Strict, TextOrList

#: The row that follows upstream's development.
MAIN = "main"
VERSION_FILE = "version.txt"


def _orderable(name: str) -> str:
    from rattler import Version

    with contextlib.suppress(Exception):
        Version(name)
        if name == MAIN or re.fullmatch(r"\d[\w.]*", name):
            return name
    raise ValueError(f"`{name}` is neither `{MAIN}` nor a version, such as 1.13.1")


class NotInReleaseError(Exception):
    """A member of a family is not built under a variant, for the reason given."""


class Row(Strict):
    versions: dict[str, Scalar] = Field(
        default={}, description="Each member recipe's version in this release"
    )
    branches: dict[str, Annotated[str, Field(pattern=r"^[^-\s]\S*$")]] = Field(
        default={}, description="Members that are built from the tip of a branch, with its name"
    )
    version_file: str = Field(
        default=VERSION_FILE, pattern=r"^\w[\w./-]*$", description="Where their sources state their versions"
    )
    variants: TextOrList = Field(default=["*"], description="Globs of the variants that it supports")
    python: TextOrList = Field(default=[], description="The Pythons that it supports; empty means any")
    pins: Pins = Field(default={}, description="Pins that win over the variant's")

    @model_validator(mode="after")
    def _each_member_once(self) -> Self:
        if not self.model_fields_set & {"versions", "branches"}:
            raise ValueError("a release needs `versions` or `branches`")
        if both := sorted(self.versions.keys() & self.branches.keys()):
            raise ValueError(f"`{both[0]}` is under both `versions` and `branches`")
        return self


class ReleasesFile(Versioned):
    families: dict[str, dict[Annotated[str, AfterValidator(_orderable)], Row]] = Field(default={})


def version_pin(recipe: str) -> str:
    """The Jinja variable that holds a member's version."""
    return f"{recipe.replace('-', '_')}_version"


@dataclass(frozen=True)
class VersionSet:
    name: str
    row: Row
    origin: str

    def pins(self, on_branches: Mapping[str, str]) -> dict[str, list[str]]:
        """`on_branches` has the versions of those members that follow a branch."""
        versions = {**self.row.versions, **on_branches}
        return {**{version_pin(name): [each] for name, each in versions.items()}, **self.row.pins}

    def includes(self, recipe: str) -> bool:
        return recipe in self.row.versions or recipe in self.row.branches

    def supports(self, variant: str) -> bool:
        return any(fnmatchcase(variant, pattern) for pattern in self.row.variants)


@dataclass(frozen=True)
class Releases:
    path: Path
    #: Each family's releases, newest first, and then `main`.
    families: tuple[tuple[VersionSet, ...], ...] = ()

    @classmethod
    def load(cls, path: Path) -> "Releases":
        if not path.exists():
            return cls(path)
        from rattler import Version

        document = yaml_file.load(path)
        families = [
            tuple(
                VersionSet(name, rows[name], place(path, document.line_of("families", family, name)))
                for name in sorted(rows, key=lambda name: (name != MAIN, Version(name)), reverse=True)
            )
            for family, rows in document.validate(ReleasesFile).families.items()
        ]
        return cls(path, tuple(families))

    def of(self, recipe: str) -> list[VersionSet]:
        """The releases of the recipe's family, newest first; none if it belongs to no family."""
        for family in self.families:
            if any(release.includes(recipe) for release in family):
                return list(family)
        return []

    def chosen(self, recipe: str, variant: str, name: str | None, *, nightly: bool) -> VersionSet | None:
        """The release that a job of the recipe belongs to; None if the recipe is in no family.

        Raises NotInReleaseError if it has none under this variant.
        """
        family = self.of(recipe)
        if not family:
            return None
        wanted = [each for each in family if each.name == name]
        wanted = wanted or [each for each in family if nightly and each.name == MAIN]
        numbered = [each for each in family if each.name != MAIN]
        release = next((each for each in wanted or numbered or family if each.supports(variant)), None)
        if release and release.includes(recipe):
            return release
        others = [each.name for each in family if each.supports(variant) and each.includes(recipe)]
        which = wanted[0] if wanted else release
        cause = f"release {which.name} does not support it" if which else "no release supports it"
        advice = f"; --release {others[0]} does" if others else ""
        raise NotInReleaseError(f"{cause} under {variant}{advice}")

    def check_exists(self, name: str) -> None:
        names = {release.name for family in self.families for release in family}
        if name not in names:
            raise InputError(f"no release named `{name}`", file=self.path, hint=suggest(name, names))
