"""Runs another architecture's programs under qemu, with no binfmt handler and no root."""

import shlex
import shutil
from pathlib import Path

from condabuild_tools.core import platforms
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.job import Job
from condabuild_tools.solving.build_directory import BuildDirectory
from condabuild_tools.solving.solver import Request
from condabuild_tools.solving.virtual_packages import virtual_packages

_ARCHITECTURES = {"64": "x86_64"}
# The real program stays in its folder, so that $ORIGIN still finds its libraries.
_EMULATING = """
for program in {prefixes}/bin/*; do
  [[ -f $program && ! -L $program ]] && read -rn4 magic <"$program" && [[ $magic == $'\\177ELF' ]] || continue
  real=${{program%/*}}/.emulated-${{program##*/}}
  mv "$program" "$real"
  printf '#!/bin/sh\\nexec %s -0 "$0" %q "$@"\\n' {qemu} "$real" >"$program"
  chmod 755 "$program"
done
"""


def emulator_for(subdir: str) -> str | None:
    if {platforms.system_of(subdir), platforms.system_of(platforms.native())} != {"linux"}:
        return None
    architecture = subdir.partition("-")[2]
    name = f"qemu-{_ARCHITECTURES.get(architecture, architecture)}"
    return shutil.which(f"{name}-static") or shutil.which(name)


def emulate(prefix: Path, job: Job, build_dir: BuildDirectory) -> None:
    script = emulating(shlex.quote(str(prefix)), job, build_dir)
    if build_dir.run(["bash", "-ec", script], cwd=build_dir.folder, variables={}):
        raise RecipesError("cannot set the test environment up for qemu")


def emulating(prefixes: str, job: Job, build_dir: BuildDirectory) -> str:
    """Return bash text that puts qemu in front of each program. `prefixes` is bash text too."""
    present = virtual_packages(job.subdir, job.virtual_packages)
    glibc = next(version for name, version, _ in present if name == "__glibc")
    system = build_dir.folder / "sysroot"
    if not system.exists():
        request = Request([f"sysroot_{job.subdir} <={glibc}"], platforms.native())
        build_dir.install(build_dir.services.solver.solve(request), system, platforms.native())
    qemu = shlex.join([str(emulator_for(job.subdir)), "-L", str(next(system.glob("*/sysroot")))])
    return _EMULATING.format(prefixes=prefixes, qemu=shlex.quote(qemu))
