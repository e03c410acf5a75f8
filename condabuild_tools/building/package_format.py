"""Turns a finished .conda package into the older .tar.bz2 format."""

import tarfile
from pathlib import Path

from condabuild_tools.core import archive


def convert_to_tar_bz2(package: Path) -> None:
    with tarfile.open(package.with_suffix(".tar.bz2"), "w:bz2") as whole:
        # Readers stop once they have the metadata, so it goes first.
        for component in ("info", "pkg"):
            for member, content in archive.members(package, component):
                whole.addfile(member, content)
    package.unlink()
