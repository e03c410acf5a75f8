"""What conda-forge's migration files make of a set of pins. conda-smithy decides."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from condabuild_tools.authoring.other_tools import ask
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import read_text
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.environments import CONDA_SMITHY

#: Each key's values, and under `zip_keys` the groups.
PinLists = dict[str, list[Any]]


@dataclass(frozen=True)
class PlatformPins:
    """Pins as a conda_build_config.yaml has them, with the platform and variables that selectors see."""

    pins: PinLists
    subdir: str
    env: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Migrated:
    pins: PinLists
    #: The keys that the files name on this platform, and the feedstocks that they leave out.
    keys: list[str]
    excluded: list[str]


def with_migrations(
    sets: Sequence[PlatformPins], files: Sequence[Path], services: Services
) -> list[Migrated]:
    """Apply the files to each set of pins. It takes many sets, as conda-smithy is slow to start."""
    request = {
        "texts": {str(file): read_text(file) for file in files},
        "sets": [asdict(each) for each in sets],
    }
    answer = ask(CONDA_SMITHY, "smithy_migrate.py", request, services)
    if "error" in answer:
        raise InputError(
            f"conda-smithy cannot apply it: {' '.join(answer['error'].split())}",
            file=answer["file"],
            hint="Most migrations expect the keys of conda-forge's global pinning. "
            "Set `conda_forge_pinning` in the variant, or give the new pins as KEY=VALUE.",
        )
    return [Migrated(**each) for each in answer["results"]]
