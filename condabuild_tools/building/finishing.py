"""What is done to every package after its engine wrote it, whichever engine that was."""

import io
import json
import re
import shutil
import tarfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO

import zstandard

from condabuild_tools.core import archive
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import replacing
from condabuild_tools.core.metadata import IndexJson
from condabuild_tools.core.recipe_source import RecipeSource
from condabuild_tools.core.secrets import without_credentials
from condabuild_tools.planning.v1_sources import with_origins

_RECIPE_TEXT = re.compile(r"info/recipe/(parent/)?[^/]+\.yaml(\.template)?")
_CHUNK = 1 << 20
_ZIP_EPOCH = (1980, 1, 1, 0, 0, 0)


def refuse_leaks(package: Path, secrets: Mapping[str, str]) -> None:
    """Fail if the value of a secret is in the name or content of any file in the package."""
    if not secrets:
        return
    for component in ("info", "pkg"):
        for member, content in archive.members(package, component):
            names = io.BytesIO(f"{member.name}\0{member.linkname}".encode(errors="replace"))
            if leaked := _find(names, secrets) or (content and _find(content, secrets)):
                hint = (
                    "The package was discarded. Keep the secret out of $PREFIX and out of the recipe's text."
                )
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


def rewrite_info(
    package: Path,
    change_index: Callable[[IndexJson], IndexJson],
    moment: int,
    origins: Mapping[str, RecipeSource],
    added: Mapping[str, bytes],
) -> None:
    """Finish the metadata, add these files to it, and give it all one time. The payload is copied as it is.

    The recipe loses the passwords in its URLs. `origins` is for rattler-build, which is given checkouts by
    their paths and so records nothing of git.
    """

    def edit(name: str, content: bytes) -> bytes:
        if name == archive.INDEX_JSON:
            index = {**change_index(archive.parse_index(content)), "timestamp": moment * 1000}
            return json.dumps(index, indent=2, sort_keys=True).encode()
        text = content.decode(errors="surrogateescape")
        if origins and name.endswith("recipe.yaml"):
            text = with_origins(text, origins)
        return without_credentials(text).encode(errors="surrogateescape")

    with replacing(package) as partial, zipfile.ZipFile(package) as old, zipfile.ZipFile(partial, "w") as new:
        for entry in old.infolist():
            with (
                old.open(entry) as source,
                new.open(zipfile.ZipInfo(entry.filename, _ZIP_EPOCH), "w", force_zip64=True) as target,
            ):
                if entry.filename.startswith("info-"):
                    _rewrite_members(package, source, target, edit, added, moment)
                else:
                    shutil.copyfileobj(source, target, _CHUNK)


def _rewrite_members(
    package: Path,
    source: IO[bytes],
    target: IO[bytes],
    edit: Callable[[str, bytes], bytes],
    added: Mapping[str, bytes],
    moment: int,
) -> None:
    with (
        tarfile.open(fileobj=zstandard.ZstdDecompressor().stream_reader(source), mode="r|") as old,
        zstandard.ZstdCompressor(level=9).stream_writer(target, closefd=False) as compressed,
        tarfile.open(fileobj=compressed, mode="w|") as new,
    ):
        for member in old:
            if member.name in added:
                continue
            content = old.extractfile(member) if member.isfile() else None
            if content and (member.name == archive.INDEX_JSON or _RECIPE_TEXT.fullmatch(member.name)):
                archive.check_metadata_size(package, member.name, member.size)
                data = edit(member.name, content.read())
                member.size, content = len(data), io.BytesIO(data)
            member.mtime = moment
            member.pax_headers = {
                key: value for key, value in member.pax_headers.items() if "time" not in key
            }
            new.addfile(member, content)
        for name, data in added.items():
            member = tarfile.TarInfo(name)
            member.size, member.mtime = len(data), moment
            new.addfile(member, io.BytesIO(data))
