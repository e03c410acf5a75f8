"""What an imported recipe's folder records: where the recipe came from, and its files as they came."""

import gzip
import json
import tarfile
from pathlib import Path
from typing import IO, TypedDict, cast

from condabuild_tools.core.archive import DAMAGE
from condabuild_tools.core.errors import InputError
from condabuild_tools.core.files import read_text, replacing, write_atomically
from condabuild_tools.core.untrusted_archives import extract_entry, tar_entries

ORIGIN_FILE = "origin.json"
#: The unedited files, with the origin.json that they belong to. They are the base of the next merge.
SNAPSHOT_FILE = "origin.tar.gz"
ORIGIN_FORMAT = 1


class Origin(TypedDict, total=False):
    """Where an imported recipe came from, as origin.json records it."""

    format: int
    #: A folder's name, and its path from the workspace.
    folder: str
    path: str
    repository: str
    #: The branch, tag or commit that was asked for.
    ref: str
    commit: str | None
    #: The match spec that was asked for, and the channel that had it if that is no source of the workspace.
    spec: str
    channel: str
    #: `SUBDIR/FILENAME`, if the recipe was taken out of a package.
    package: str
    sha256: str


def read_origin(folder: Path) -> Origin:
    file = folder / ORIGIN_FILE
    hint = "Restore it from version control, or import the recipe again under another --name."
    try:
        origin = json.loads(read_text(file))
    except json.JSONDecodeError as error:
        raise InputError(f"not valid JSON: {error.msg}", file=file, line=error.lineno, hint=hint) from None
    if not isinstance(origin, dict) or not isinstance(origin.get("format"), int):
        raise InputError("states no `format`", file=file, hint=hint)
    if origin["format"] > ORIGIN_FORMAT:
        message = f"format {origin['format']} needs a newer `recipes` (this one reads {ORIGIN_FORMAT})"
        raise InputError(message, file=file, hint="Upgrade it.")
    for key in Origin.__annotations__.keys() - {"format"}:
        if not isinstance(origin.get(key), str | None):
            raise InputError(f"`{key}` must be text", file=file, hint=hint)
    return cast(Origin, origin)


def write_origin(folder: Path, origin: Origin, unedited: Path) -> None:
    """Record in `folder` that its recipe stems from the files in `unedited`."""
    text = json.dumps({"format": ORIGIN_FORMAT, **origin}, indent=2) + "\n"
    write_atomically(unedited / ORIGIN_FILE, text)
    with (
        replacing(folder / SNAPSHOT_FILE) as partial,
        partial.open("wb") as stream,
        gzip.GzipFile("", "wb", fileobj=stream, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w") as tar,
    ):
        for path in sorted(unedited.iterdir()):
            tar.add(path, path.name, filter=_anonymous)
    write_atomically(folder / ORIGIN_FILE, text)


def _anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
    """The same files then give the same archive, whoever imports them."""
    mode = 0o755 if member.isdir() or member.mode & 0o100 else 0o644
    return member.replace(mtime=0, mode=mode, uid=0, gid=0, uname="", gname="", deep=False)


def unpack_snapshot(folder: Path, origin: Origin, target: Path) -> bool:
    """Unpack the unedited files. False if the archive is missing, damaged, or of another import."""
    try:
        with gzip.open(folder / SNAPSHOT_FILE) as stream:
            for tar, member in tar_entries(cast(IO[bytes], stream)):
                extract_entry(tar, member, target)
        recorded = read_origin(target)
    except (InputError, *DAMAGE):
        return False
    return all(recorded.get(key) == origin.get(key) for key in ("commit", "sha256"))
