"""A wheel that was made beside a conda package."""

from dataclasses import dataclass
from pathlib import Path

#: In a channel, an output folder and the build cache alike: wheels/VARIANT/PROJECT/FILENAME.
WHEELS = "wheels"


@dataclass(frozen=True)
class Wheel:
    path: Path
    sha256: str

    @property
    def key(self) -> str:
        return "/".join(self.path.parts[-4:])

    @property
    def variant(self) -> str:
        return self.path.parts[-3]

    @property
    def project(self) -> str:
        return self.path.parts[-2]
