"""recipes/releases.yaml: which versions of a family of recipes belong together."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field

from condabuild_tools.core.errors import InputError, place, suggest
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.formats import Versioned
from condabuild_tools.workspace.variants import Pins, Scalar, VersionText
from condabuild_tools.workspace.yaml_file import Strict, TextOrList


def _orderable(name: str) -> str:
    from rattler import Version

    try:
        Version(name)
    except Exception:
        raise ValueError(f"`{name}` is not a version, such as 1.13.1") from None
    return name


class Row(Strict):
    versions: dict[str, Scalar] = Field(description="Each member recipe's version in this release")
    variants: TextOrList = Field(default=["*"], description="Globs of the variants that it supports")
    python: TextOrList = Field(default=[], description="The Pythons that it supports; empty means any")
    pins: Pins = Field(default={}, description="Pins that win over the variant's")


class ReleasesFile(Versioned):
    families: dict[str, dict[Annotated[VersionText, AfterValidator(_orderable)], Row]] = Field(default={})


@dataclass(frozen=True)
class Release:
    name: str
    row: Row
    origin: str

    @property
    def pins(self) -> dict[str, list[str]]:
        versions = {f"{name.replace('-', '_')}_version": [each] for name, each in self.row.versions.items()}
        return {**versions, **self.row.pins}

    def supports(self, variant: str) -> bool:
        return any(fnmatchcase(variant, pattern) for pattern in self.row.variants)


@dataclass(frozen=True)
class Releases:
    path: Path
    #: Each family's releases, newest first.
    families: tuple[tuple[Release, ...], ...] = ()

    @classmethod
    def load(cls, path: Path) -> "Releases":
        if not path.exists():
            return cls(path)
        from rattler import Version

        document = yaml_file.load(path)
        families = [
            tuple(
                Release(name, rows[name], place(path, document.line_of("families", family, name)))
                for name in sorted(rows, key=Version, reverse=True)
            )
            for family, rows in document.validate(ReleasesFile).families.items()
        ]
        return cls(path, tuple(families))

    def of(self, recipe: str) -> list[Release]:
        """The releases of the recipe's family, newest first; none if it belongs to no family."""
        for family in self.families:
            if any(recipe in release.row.versions for release in family):
                return list(family)
        return []

    def check_exists(self, name: str) -> None:
        names = {release.name for family in self.families for release in family}
        if name not in names:
            raise InputError(f"no release named `{name}`", file=self.path, hint=suggest(name, names))
