"""Reads a package to its last byte before it may enter a channel."""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from condabuild_tools.channels.channel import Upload, is_subdir
from condabuild_tools.channels.stores.store import CHUNK_BYTES
from condabuild_tools.core import archive
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.metadata import IndexJson, PathEntry, RepodataRecord
from condabuild_tools.core.untrusted_archives import OverLimitError, tar_entries

# Shorter values of secret-looking variables, such as `testing`, occur in honest metadata.
MIN_SEARCHED_SECRET = 12

_MAX_PADDING_BYTES = 16 << 20
_KEPT_INFO = (archive.INDEX_JSON, archive.PATHS_JSON, archive.ABOUT_JSON, archive.RUN_EXPORTS_JSON)
# index.json keys that conda-index leaves out of repodata.
_NOT_INDEXED = frozenset(
    {"arch", "binstar", "has_prefix", "machine", "mtime", "operatingsystem", "platform", "ucs"}
    | {"requires_features", "target-triplet", "indexed_timestamp", "run_exports"}
)


def verify_package(path: Path, secrets: Mapping[str, str] | None = None) -> Upload:
    """Check the archive, each file against paths.json, the metadata, and that it holds none of `secrets`."""
    if not path.is_file():
        raise InputError("no such file", file=path)
    if not archive.is_package(path):
        raise InputError("is not a conda package", file=path, hint="Give a .conda or .tar.bz2 file.")
    try:
        info, hashes = _read_everything(path, secrets or {})
        if archive.INDEX_JSON not in info:
            raise ValueError("it has no info/index.json")
        index = archive.parse_index(info[archive.INDEX_JSON])
        _check_index(index)
        _check_payload(archive.parse_paths(info.get(archive.PATHS_JSON, b"{}")), hashes)
        about = archive.parse_about(info.get(archive.ABOUT_JSON, b"{}"))
    except OverLimitError as error:
        raise InputError(str(error), file=path) from error
    except archive.DAMAGE as error:
        raise RecipesError(
            f"is a corrupt conda package ({error})", file=path, hint="Build or download it again."
        ) from error
    expected = f"{index['name']}-{index['version']}-{index['build']}"
    if archive.stem(path.name) != expected:
        raise RecipesError(f"holds {expected}", file=path, hint="Give the file its original name back.")
    indexed = {key: value for key, value in index.items() if key not in _NOT_INDEXED}
    record = cast(RepodataRecord, {**indexed, **_checksums(path)})
    with suppress(ValueError):
        record["run_exports"] = archive.parse_run_exports(info.get(archive.RUN_EXPORTS_JSON, b"{}"))
    key = f"{index.get('subdir', 'noarch')}/{path.name}"
    return Upload(
        key, path, record["sha256"], record["size"], record, about, archive.PROVENANCE_JSON in hashes
    )


def other_file(path: Path, key: str) -> Upload:
    """Describe a file that is not a conda package, such as a wheel, as an upload."""
    sums = _checksums(path)
    return Upload(key, path, sums["sha256"], sums["size"])


def _read_everything(
    path: Path, secrets: Mapping[str, str]
) -> tuple[dict[str, bytes], dict[str, str | None]]:
    info: dict[str, bytes] = {}
    hashes: dict[str, str | None] = {}
    for component in ("pkg",) if path.name.endswith(".tar.bz2") else ("info", "pkg"):
        with archive.unpacking(path, component) as stream:
            for tar, member in tar_entries(stream):
                name = member.name.removeprefix("./")
                content = tar.extractfile(member) if member.isfile() else None
                hashes[name] = None
                if content and name in _KEPT_INFO:
                    archive.check_metadata_size(path, name, member.size)
                    info[name] = content.read()
                    _refuse_secrets(path, name, info[name], secrets)
                elif content and name.startswith("info/"):
                    _search_for_secrets(path, name, content, secrets)
                elif content:
                    hashes[name] = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
            _read_to_the_checksum(stream)
    return info, hashes


def _read_to_the_checksum(stream: IO[bytes]) -> None:
    """Read what follows the tar's last entry, as a compressed stream is checked only at its end."""
    if len(stream.read(_MAX_PADDING_BYTES + 1)) > _MAX_PADDING_BYTES or stream.read(1):
        raise ValueError(f"more than {_MAX_PADDING_BYTES >> 20} MiB follow its last file")


def _search_for_secrets(path: Path, member: str, content: IO[bytes], secrets: Mapping[str, str]) -> None:
    overlap = max((len(value.encode(errors="replace")) for value in secrets.values()), default=1)
    window = b""
    while chunk := content.read(CHUNK_BYTES):
        window = window[-overlap:] + chunk
        _refuse_secrets(path, member, window, secrets)


def _refuse_secrets(path: Path, member: str, text: bytes, secrets: Mapping[str, str]) -> None:
    for variable, value in secrets.items():
        if len(value) >= MIN_SEARCHED_SECRET and value.encode(errors="replace") in text:
            raise RecipesError(
                f"{member} holds the value of ${variable}",
                file=path,
                hint="Build it again without that secret, and replace the secret if the file was shared.",
            )


def _check_index(index: IndexJson) -> None:
    """Refuse an index.json that a client could not parse, since it would then refuse the whole subdir."""
    import msgpack
    import rattler

    for field, pattern in (("name", r"\w[\w.-]*"), ("version", r"[\w.+!]+"), ("build", r"[\w.+]+")):
        text = index.get(field)
        if not isinstance(text, str) or not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(f"index.json has no valid `{field}`")
    for field, number in (
        ("build_number", index.get("build_number")),
        ("timestamp", index.get("timestamp", 0)),
    ):
        if type(number) is not int or not 0 <= number < 1 << 63:
            raise ValueError(f"index.json has no valid `{field}`")
    if not is_subdir(str(index.get("subdir", "noarch" if index.get("noarch") else ""))):
        raise ValueError("index.json has no valid `subdir`")
    try:
        for specs in (index.get("depends", []), index.get("constrains", [])):
            if not isinstance(specs, list):
                raise TypeError("requirements are not a list")
            for spec in specs:
                rattler.MatchSpec(spec)
        rattler.IndexJson.from_str(json.dumps(index, allow_nan=False))
        msgpack.packb(index)
    except Exception as error:
        raise ValueError(f"index.json: {error}") from error


def _check_payload(paths: list[PathEntry], hashes: Mapping[str, str | None]) -> None:
    for entry in paths:
        if entry.get("path_type") == "directory":
            continue
        name = str(entry["_path"])
        if name not in hashes:
            raise ValueError(f"{name} is missing")
        if hashes[name] and entry.get("sha256") and hashes[name] != entry["sha256"]:
            raise ValueError(f"{name} does not match its hash")


def _checksums(path: Path) -> RepodataRecord:
    sha256, md5 = hashlib.sha256(), hashlib.md5(usedforsecurity=False)
    with path.open("rb") as stream:
        while chunk := stream.read(CHUNK_BYTES):
            sha256.update(chunk)
            md5.update(chunk)
        return {"md5": md5.hexdigest(), "sha256": sha256.hexdigest(), "size": stream.tell()}
