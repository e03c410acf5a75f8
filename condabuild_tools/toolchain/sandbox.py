"""Confines a recipe with bubblewrap: no network, no home folder, and one folder to write in."""

import functools
import os
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Report
from condabuild_tools.core.process import output_of
from condabuild_tools.toolchain.environments import BUBBLEWRAP, program_in, provision
from condabuild_tools.workspace.cache import Cache

_SYSTEM_FOLDERS = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# Not all of /etc, where a run as root could read private keys.
_SYSTEM_SETTINGS = (
    *("alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "passwd", "group", "nsswitch.conf"),
    *("hosts", "localtime", "os-release", "ssl/certs"),
)


@dataclass(frozen=True)
class Sandbox:
    bwrap: Path
    readable: tuple[Path, ...] = ()

    @classmethod
    def open(
        cls, cache: Cache, report: Report, mirror: str | None = None, *, purpose: str = "the sandbox"
    ) -> "Sandbox":
        """Find or install bubblewrap. Raises RecipesError, saying why, where it does not work."""
        if sys.platform != "linux":
            raise RecipesError(
                "the sandbox needs Linux", hint="Build untrusted recipes in a virtual machine."
            )
        bwrap = shutil.which("bwrap") or program_in(provision(BUBBLEWRAP, cache, report, mirror), "bwrap")
        _check_works(cls(Path(bwrap)), purpose)
        return cls(Path(bwrap), (cache.toolchain.resolve(), Path(__file__).parent / "driver"))

    def reading(self, *paths: Path) -> "Sandbox":
        return replace(self, readable=(*self.readable, *paths))

    def wrap(self, command: Sequence[str | Path], writable: Path | None) -> list[str | Path]:
        words: list[str | Path] = [self.bwrap, "--unshare-all", "--die-with-parent", "--new-session"]
        words += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp"]
        # Scripts are given the variable, so they need an empty folder there.
        if (temporary := Path(os.environ.get("TMPDIR", ""))).is_absolute() and temporary.name:
            words += ["--tmpfs", temporary]
        settings = (f"/etc/{name}" for name in _SYSTEM_SETTINGS)
        for path in map(str, (*_SYSTEM_FOLDERS, *settings, *self.readable)):
            words += ["--ro-bind-try", path, path]
        if writable:
            words += ["--bind", writable, writable]
        return [*words, "--remount-ro", "/", "--", *command]


@functools.cache
def _check_works(sandbox: Sandbox, purpose: str) -> None:
    try:
        output_of(sandbox.wrap(["/bin/sh", "-c", ":"], None))
    except RecipesError as error:
        raise RecipesError(
            f"{purpose} does not work on this machine: {error.message.rpartition('failed: ')[2]}",
            hint="Allow unprivileged user namespaces, or build in a virtual machine.",
        ) from error
