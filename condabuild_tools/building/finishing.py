"""What is done to every package after its engine wrote it, whichever engine that was."""

import hashlib
import io
import json
import re
import shutil
import tarfile
import tempfile
import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import zstandard

from condabuild_tools.building.rendered_recipe import repeatable
from condabuild_tools.core import archive, process
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import replacing
from condabuild_tools.core.metadata import IndexJson
from condabuild_tools.core.recipe_source import RecipeSource
from condabuild_tools.core.secrets import for_the_public
from condabuild_tools.planning.v1_sources import with_origins
from condabuild_tools.toolchain import script_environment

_RECIPE_TEXT = re.compile(r"info/recipe/(parent/)?[^/]+\.yaml(\.template)?")
_HASH_INPUT = "info/hash_input.json"
_FILE_LISTS = ("info/files", "info/has_prefix", "info/no_link")
_CHUNK = 1 << 20
_ZIP_EPOCH = (1980, 1, 1, 0, 0, 0)
_FOR_INFO = ("-9",)
#: With a window of 32 MiB, level 12 packs about as tightly as rattler-build's 15, in a third of the time.
_FOR_PAYLOAD = ("-12", "--zstd=wlog=25")
#: Each thread takes a piece. A payload has two where it can, but smaller ones would waste the window.
_SMALLEST_PIECE, _LARGEST_PIECE = 16 << 20, 32 << 20

#: Gives an entry's new content, or None to leave it as it is.
_Edit = Callable[[tarfile.TarInfo, IO[bytes]], bytes | None]


@dataclass(frozen=True)
class PayloadEdits:
    #: By the path that the engine gave the file.
    contents: Mapping[str, bytes] = field(default_factory=dict)
    #: The new path of a file or a whole folder.
    renamed: Mapping[str, str] = field(default_factory=dict)

    def path_of(self, path: str) -> str:
        for old, new in self.renamed.items():
            if path == old or path.startswith(f"{old}/"):
                return new + path.removeprefix(old)
        return path


@dataclass(frozen=True)
class Finish:
    """What is changed in all of a job's packages."""

    change_index: Callable[[IndexJson], IndexJson]
    #: The one time that they carry.
    moment: int
    #: The names that take the place of the channels' addresses.
    channels: Sequence[str]
    #: By absolute path, the relative one of each git source that moves with the workspace.
    repositories: Mapping[str, str]
    #: Further files for info/.
    added: Mapping[str, bytes]
    #: Further keys for `extra` in about.json.
    extra_meta: Mapping[str, str]
    #: As in `EngineOutput`.
    origins: Mapping[str, RecipeSource]
    #: The user's choice for the payload.
    zstd_level: int | None
    needs_compressing: bool
    needs_dating: bool
    #: The toolchain's program. Another version, as pip may have installed, would give other bytes.
    zstd: Path
    threads: int


def refuse_leaks(package: Path, secrets: Mapping[str, str]) -> None:
    """Fail if the value of a secret is in the name or content of any file in the package."""
    if not secrets:
        return
    for component in ("info", "pkg"):
        for member, content in archive.members(package, component):
            names = io.BytesIO(f"{member.name}\0{member.linkname}".encode(errors="replace"))
            if leaked := _find(names, secrets) or (content and _find(content, secrets)):
                hint = "The package was discarded. Keep the secret out of $PREFIX, the recipe and the pins."
                raise RecipesError(f"the value of {leaked} is in {member.name} of {package.name}", hint=hint)


def _find(stream: IO[bytes], secrets: Mapping[str, str]) -> str | None:
    needles = {name: value.encode(errors="surrogateescape") for name, value in secrets.items()}
    overlap, tail = max(map(len, needles.values())), b""
    while chunk := stream.read(_CHUNK):
        window = tail + chunk
        if found := next((name for name, needle in needles.items() if needle in window), None):
            return found
        tail = window[-overlap:]
    return None


def rewrite(package: Path, finish: Finish, edits: PayloadEdits) -> None:
    """Finish a .conda file. Its payload is copied as it is, unless something in it has to change."""

    def edit_info(member: tarfile.TarInfo, content: IO[bytes]) -> bytes | None:
        name = member.name
        is_listing = name in (archive.PATHS_JSON, *_FILE_LISTS) and edits.contents
        if not (
            is_listing
            or name in (archive.INDEX_JSON, archive.ABOUT_JSON, _HASH_INPUT)
            or _RECIPE_TEXT.fullmatch(name)
        ):
            return None
        archive.check_metadata_size(package, name, member.size)
        data = content.read()
        return _edited_listing(name, data, edits) if is_listing else _edited_info(name, data, finish)

    def edit_payload(member: tarfile.TarInfo, _: IO[bytes]) -> bytes | None:
        return edits.contents.get(member.name)

    for_payload = _FOR_PAYLOAD if finish.zstd_level is None else _at_level(finish.zstd_level)
    with (
        tempfile.TemporaryDirectory(dir=package.parent) as scratch,
        replacing(package) as partial,
        zipfile.ZipFile(package) as old,
        zipfile.ZipFile(partial, "w") as new,
    ):
        tar = Path(scratch, "part.tar")
        for entry in old.infolist():
            with old.open(entry) as source:
                if entry.filename.startswith("info-"):
                    _copy_tar(source, tar, edit_info, str, finish.added, finish.moment)
                    _add_compressed(new, entry.filename, tar, _FOR_INFO, finish)
                elif entry.filename.startswith("pkg-") and (edits.contents or finish.needs_dating):
                    _copy_tar(source, tar, edit_payload, edits.path_of, {}, finish.moment)
                    _add_compressed(new, entry.filename, tar, for_payload, finish)
                elif entry.filename.startswith("pkg-") and finish.needs_compressing:
                    with tar.open("wb") as plain:
                        shutil.copyfileobj(_decompressed(source), plain, _CHUNK)
                    _add_compressed(new, entry.filename, tar, for_payload, finish)
                else:
                    _add(new, entry.filename, source, entry.file_size)


def _at_level(level: int) -> tuple[str, ...]:
    """As with the engines, zstd chooses the window and the pieces: `-B0` takes back our size for them."""
    return ("--ultra", "-B0", f"--fast={-level}" if level < 0 else f"-{level}")


def _add_compressed(
    package: zipfile.ZipFile, name: str, tar: Path, settings: Sequence[str], finish: Finish
) -> None:
    compressed = tar.with_suffix(".zst")
    piece = min(max(tar.stat().st_size // 2 + 1, _SMALLEST_PIECE), _LARGEST_PIECE)
    # Any number of threads gives the same bytes.
    options = ["--quiet", "--force", "--rm", f"-B{piece}", f"-T{finish.threads}", *settings]
    # Its tables are read at random, which huge pages make a sixth faster.
    env = script_environment.allowed() | {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
    done = process.capture([finish.zstd, *options, tar, "-o", compressed], env=env, cwd=tar.parent)
    if done.returncode:
        raise RecipesError(f"cannot compress {name}: {done.stderr.strip()}")
    with compressed.open("rb") as content:
        _add(package, name, content, compressed.stat().st_size)


def _add(package: zipfile.ZipFile, name: str, content: IO[bytes], size: int) -> None:
    entry = zipfile.ZipInfo(name, _ZIP_EPOCH)
    # With no size, ZIP64 would have to be forced, whose headers differ between versions of Python.
    entry.file_size = size
    with package.open(entry, "w") as target:
        shutil.copyfileobj(content, target, _CHUNK)


def _edited_info(name: str, content: bytes, finish: Finish) -> bytes:
    if name == archive.INDEX_JSON:
        return _json({**finish.change_index(archive.parse_index(content)), "timestamp": finish.moment * 1000})
    if name == archive.ABOUT_JSON:
        about: dict[str, Any] = {**archive.parse_about(content), "channels": finish.channels}
        if finish.extra_meta:
            about["extra"] = {**(about.get("extra") or {}), **finish.extra_meta}
        content = _json(about)
    if name in (archive.ABOUT_JSON, _HASH_INPUT):
        return for_the_public(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
    text = content.decode(errors="surrogateescape")
    if finish.origins and name.endswith("recipe.yaml"):
        text = with_origins(text, finish.origins)
    if name == archive.RENDERED_RECIPE:
        text = repeatable(text, finish.moment)
    return for_the_public(with_relative_paths(text, finish.repositories)).encode(errors="surrogateescape")


def with_relative_paths(text: str, paths: Mapping[str, str]) -> str:
    for absolute, relative in paths.items():
        text = re.sub(rf"{re.escape(absolute)}(?![\w/.-])", relative.replace("\\", "/"), text)
    return text


def _edited_listing(name: str, content: bytes, edits: PayloadEdits) -> bytes:
    if name != archive.PATHS_JSON:
        for old, new in edits.renamed.items():
            content = content.replace(old.encode(), new.encode())
        return content
    entries = archive.parse_paths(content)
    for entry in entries:
        if (data := edits.contents.get(entry["_path"])) is not None:
            entry["sha256"], entry["size_in_bytes"] = hashlib.sha256(data).hexdigest(), len(data)
        entry["_path"] = edits.path_of(entry["_path"])
    return _json({**archive.json_object(content), "paths": entries})


def _json(document: Mapping[str, object]) -> bytes:
    return json.dumps(document, indent=2, sort_keys=True).encode()


def _decompressed(source: IO[bytes]) -> IO[bytes]:
    return zstandard.ZstdDecompressor().stream_reader(source, read_across_frames=True)


def _copy_tar(
    source: IO[bytes],
    target: Path,
    edit: _Edit,
    rename: Callable[[str], str],
    added: Mapping[str, bytes],
    moment: int,
) -> None:
    """Copy a compressed tar to a plain one, in which every entry has the time `moment`."""
    with tarfile.open(fileobj=_decompressed(source), mode="r|") as old, tarfile.open(target, "w") as new:
        for member in (each for each in old if each.name not in added):
            content = old.extractfile(member) if member.isfile() else None
            if content and (data := edit(member, content)) is not None:
                member.size, content = len(data), io.BytesIO(data)
            member.name, member.mtime = rename(member.name), moment
            if member.islnk():
                member.linkname = rename(member.linkname)
            # They would win over the fields above. Those that are still needed are written anew.
            member.pax_headers = {}
            new.addfile(member, content)
        for name, data in added.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(data), moment
            new.addfile(member, io.BytesIO(data))
