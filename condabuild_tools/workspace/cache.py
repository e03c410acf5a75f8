"""The layout of the cache, which all workspaces of a user share."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Cache:
    root: Path

    @classmethod
    def default(cls) -> "Cache":
        if chosen := os.environ.get("RECIPES_CACHE_DIR"):
            return cls(Path(chosen).expanduser().resolve())
        from platformdirs import user_cache_path

        return cls(user_cache_path("recipes", appauthor=False).resolve())

    @property
    def toolchain(self) -> Path:
        return self.root / "toolchain"

    @property
    def packages(self) -> Path:
        """Downloaded packages, unpacked."""
        return self.root / "pkgs"

    @property
    def indexes(self) -> Path:
        return self.root / "indexes"

    @property
    def sources(self) -> Path:
        return self.root / "sources"

    @property
    def renders(self) -> Path:
        return self.root / "renders"

    @property
    def builds(self) -> Path:
        """Built packages, by the hash of their inputs."""
        return self.root / "builds"

    @property
    def compiler(self) -> Path:
        return self.root / "ccache"

    @property
    def work(self) -> Path:
        return self.root / "work"
