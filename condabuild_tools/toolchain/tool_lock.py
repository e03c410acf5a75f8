"""The file that fixes the packages of one of the toolchain's environments, on every platform.

It is JSON, and checked by hand, because even a run with nothing to build reads it.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import read_text, write_atomically
from condabuild_tools.core.package import Package

FORMAT = 1
CHANNEL = "conda-forge"
_PACKAGE_LINE = re.compile(
    rf"({CHANNEL})/([\w-]+)/([\w.+-]+-[\w.+!]+-[\w.+]+\.(?:conda|tar\.bz2)) ([0-9a-f]{{64}})", re.ASCII
)


@dataclass(frozen=True)
class ToolLock:
    #: What was solved. A platform that the lock does not list solves these when it installs.
    specs: tuple[str, ...]
    platforms: Mapping[str, tuple[Package, ...]]


def read_tool_lock(file: Path) -> ToolLock:
    """Read and check a lock. Raises InputError for one that is damaged or of a newer format."""
    try:
        data = json.loads(read_text(file))
    except json.JSONDecodeError as error:
        raise _damaged(file, f"it is not valid JSON ({error.msg})", error.lineno) from None
    if not isinstance(data, dict) or not isinstance(data.get("format"), int):
        raise _damaged(file, "it has no `format` number")
    if data["format"] != FORMAT:
        raise InputError(
            f"is a toolchain lock of format {data['format']}, and this `recipes` reads format {FORMAT}",
            file=file,
            hint=f"Upgrade `recipes`, or write the lock again with `recipes toolchain update {file.stem}`.",
        )
    if not isinstance(data.get("platforms"), dict):
        raise _damaged(file, "it has no `platforms` table")
    common = _packages(file, "common", data.get("common"))
    platforms = {
        subdir: (*common, *_packages(file, subdir, lines)) for subdir, lines in data["platforms"].items()
    }
    specs = _strings(file, "specs", data.get("specs"))
    if not specs or not all(platforms.values()):
        raise _damaged(file, "it lists no `specs`, or a platform with no package")
    return ToolLock(tuple(specs), platforms)


def write_tool_lock(file: Path, lock: ToolLock) -> None:
    """Write a lock with one package on each line. Those that every platform has are listed once."""
    lines = {subdir: set(map(_line, packages)) for subdir, packages in lock.platforms.items()}
    common = set.intersection(*lines.values())
    data = {
        "format": FORMAT,
        "specs": lock.specs,
        "common": sorted(common),
        "platforms": {subdir: sorted(lines[subdir] - common) for subdir in sorted(lines)},
    }
    write_atomically(file, json.dumps(data, indent=1) + "\n")


def _line(package: Package) -> str:
    return f"{package.channel}/{package.subdir}/{package.filename} {package.hash}"


def _packages(file: Path, key: str, lines: object) -> list[Package]:
    packages = []
    for line in _strings(file, key, lines):
        match = _PACKAGE_LINE.fullmatch(line)
        if not match:
            raise _damaged(file, f"`{line}` under `{key}` is not `{CHANNEL}/SUBDIR/FILENAME SHA256`")
        packages.append(Package(*match.groups()))
    return packages


def _strings(file: Path, key: str, value: object) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
        raise _damaged(file, f"`{key}` is not a list of strings")
    return value


def _damaged(file: Path, cause: str, line: int | None = None) -> InputError:
    hint = f"Restore it, or write it again with `recipes toolchain update {file.stem}`."
    return InputError(f"is a damaged toolchain lock: {cause}", file=file, line=line, hint=hint)
