"""The three forms of a subdir's index: repodata.json, its .zst, and CEP 16 shards."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import msgpack
import zstandard

from condabuild_tools.channels.channel import Record

JSON = "repodata.json"
ZST = "repodata.json.zst"
SHARD_INDEX = "repodata_shards.msgpack.zst"
SHARDS_FOLDER = "shards"
SECTIONS = ("packages", "packages.conda")


def section_of(filename: str) -> str:
    return "packages.conda" if filename.endswith(".conda") else "packages"


def records_in(repodata: Mapping[str, Any]) -> dict[str, Record]:
    return {
        filename: record for section in SECTIONS for filename, record in repodata.get(section, {}).items()
    }


def encode_json(info: Mapping[str, Any], records: Mapping[str, Record], removed: Iterable[str]) -> bytes:
    repodata = {"info": info, **_sections(records), "removed": sorted(removed), "repodata_version": 1}
    if "base_url" in info:
        repodata["repodata_version"] = 2
    return json.dumps(repodata, sort_keys=True, separators=(",", ":")).encode()


def compress(content: bytes) -> bytes:
    return zstandard.ZstdCompressor(level=6).compress(content)


def decompress(content: bytes) -> bytes:
    return zstandard.ZstdDecompressor().decompressobj().decompress(content)


def encode_shards(
    info: Mapping[str, Any], records: Mapping[str, Record], removed: Iterable[str]
) -> tuple[bytes, dict[str, bytes]]:
    """The shard index, and each shard by its file name. Equal records give equal bytes."""
    by_name: dict[str, dict[str, Record]] = defaultdict(dict)
    for filename in sorted(records):
        by_name[records[filename]["name"]][filename] = _with_binary_hashes(records[filename])
    removed_by_name = defaultdict(list)
    for filename in sorted(removed):
        removed_by_name[filename.rsplit("-", 2)[0]].append(filename)

    compressor = zstandard.ZstdCompressor(level=3)
    hashes, shards = {}, {}
    for name in sorted(by_name):
        shard = compressor.compress(
            msgpack.packb({**_sections(by_name[name]), "removed": removed_by_name[name]})
        )
        hashes[name] = hashlib.sha256(shard).digest()
        shards[shard_filename(hashes[name])] = shard
    shard_info = dict(sorted({"base_url": "./", **info, "shards_base_url": f"./{SHARDS_FOLDER}/"}.items()))
    return compressor.compress(msgpack.packb({"version": 1, "info": shard_info, "shards": hashes})), shards


def shard_filename(digest: bytes) -> str:
    return f"{digest.hex()}.msgpack.zst"


def _sections(records: Mapping[str, Record]) -> dict[str, Any]:
    sections: dict[str, Any] = {section: {} for section in SECTIONS}
    for filename, record in records.items():
        sections[section_of(filename)][filename] = record
    return sections


def _with_binary_hashes(record: Record) -> Record:
    packed = dict(sorted(record.items()))
    for field in ("sha256", "md5"):
        if packed.get(field):
            packed[field] = bytes.fromhex(packed[field])
    return packed
