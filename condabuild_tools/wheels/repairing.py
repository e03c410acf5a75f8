"""Has auditwheel embed the libraries that a wheel needs, and give it the manylinux tag that is true."""

import os
from collections.abc import Iterable
from pathlib import Path

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.toolchain.environments import AUDITWHEEL, program_in, provision


def is_elf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"


def repair(wheel: Path, prefix: Path, excluded: Iterable[str], build_dir: BuildDirectory) -> Path:
    """Run auditwheel with the libraries in `prefix`, which the conda package runs with too."""
    services = build_dir.services
    tool = provision(AUDITWHEEL, services.cache, services.report, services.toolchain_channel)
    folder = wheel.parent / "repaired"
    command: list[str | Path] = [
        program_in(tool, "python"),
        "-I",
        "-m",
        "auditwheel",
        "repair",
        "--plat=auto",
        # The wheel is packed once more, with its licences.
        "--zip-compression-level=0",
    ]
    command += [*(f"--exclude={name}" for name in sorted(set(excluded))), "-w", folder, wheel]
    variables = {
        "PATH": os.pathsep.join([str(tool / "bin"), os.defpath]),
        "LD_LIBRARY_PATH": str(prefix / "lib"),
        "TMPDIR": str(wheel.parent),
    }
    status = build_dir.run(command, cwd=wheel.parent, variables=variables)
    repaired = list(folder.glob("*manylinux*.whl"))
    if status or len(repaired) != 1:
        raise RecipesError(
            f"auditwheel could not make {wheel.name} a manylinux wheel",
            hint="List a library that users' machines supply under `extra: recipes: wheel: exclude:`.",
        )
    return repaired[0]
