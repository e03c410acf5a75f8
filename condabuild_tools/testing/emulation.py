"""Runs another architecture's programs under qemu, with no binfmt handler and no root."""

import shlex
import shutil
from pathlib import Path

from condabuild_tools.core import platforms
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.solver import Request
from condabuild_tools.solving.virtual_packages import virtual_packages

_ARCHITECTURES = {"64": "x86_64"}
_HIDDEN = ".emulated-"


def emulator_for(subdir: str) -> str | None:
    if {platforms.system_of(subdir), platforms.system_of(platforms.native())} != {"linux"}:
        return None
    architecture = subdir.partition("-")[2]
    name = f"qemu-{_ARCHITECTURES.get(architecture, architecture)}"
    return shutil.which(f"{name}-static") or shutil.which(name)


def emulate(prefix: Path, subdir: str, declared: dict[str, str], build_dir: BuildDirectory) -> None:
    """Put a script that starts qemu in the place of each of the environment's programs."""
    glibc = next(version for name, version, _ in virtual_packages(subdir, declared) if name == "__glibc")
    system = build_dir.folder / "sysroot"
    if not system.exists():
        request = Request([f"sysroot_{subdir} <={glibc}"], platforms.native())
        build_dir.install(build_dir.services.solver.solve(request), system, platforms.native())
    qemu = shlex.join([str(emulator_for(subdir)), "-L", str(next(system.glob("*/sysroot")))])
    for program in list(build_dir.inside(prefix / "bin").glob("[!.]*")):
        if program.is_file() and not program.is_symlink() and _is_elf(program):
            # In the same folder, so that $ORIGIN still finds its libraries.
            real = program.replace(program.with_name(_HIDDEN + program.name))
            program.write_text(f'#!/bin/sh\nexec {qemu} -0 "$0" {shlex.quote(str(real))} "$@"\n')
            program.chmod(0o755)


def _is_elf(file: Path) -> bool:
    with file.open("rb") as stream:
        return stream.read(4) == b"\x7fELF"
