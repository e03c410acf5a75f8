"""The three forms of a subdir's index: repodata.json, its .zst, and CEP 16 shards."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import cast

import msgpack
import zstandard

from condabuild_tools.core.archive import repodata_section, split_filename
from condabuild_tools.core.metadata import ChannelInfo, Repodata, RepodataRecord

JSON = "repodata.json"
ZST = "repodata.json.zst"
SHARD_INDEX = "repodata_shards.msgpack.zst"
SHARDS_FOLDER = "shards"


def encode_json(info: ChannelInfo, records: Mapping[str, RepodataRecord], removed: Iterable[str]) -> bytes:
    """Return a subdir's repodata.json. Equal records give equal bytes."""
    repodata = _sections(records)
    repodata["info"] = info
    repodata["removed"] = sorted(removed)
    repodata["repodata_version"] = 2 if "base_url" in info else 1
    return json.dumps(repodata, sort_keys=True, separators=(",", ":")).encode()


def compress(content: bytes) -> bytes:
    return zstandard.ZstdCompressor(level=6).compress(content)


def decompress(content: bytes) -> bytes:
    return zstandard.ZstdDecompressor().decompressobj().decompress(content)


def encode_shards(
    info: ChannelInfo, records: Mapping[str, RepodataRecord], removed: Iterable[str]
) -> tuple[bytes, dict[str, bytes]]:
    """Return the shard index, and each shard by its filename. Equal records give equal bytes."""
    by_name: dict[str, dict[str, RepodataRecord]] = defaultdict(dict)
    for filename in sorted(records):
        by_name[records[filename]["name"]][filename] = _with_binary_hashes(records[filename])
    removed_by_name = defaultdict(list)
    for filename in sorted(removed):
        removed_by_name[split_filename(filename).name].append(filename)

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


def _sections(records: Mapping[str, RepodataRecord]) -> Repodata:
    sections: dict[str, dict[str, RepodataRecord]] = {"packages": {}, "packages.conda": {}}
    for filename, record in records.items():
        sections[repodata_section(filename)][filename] = record
    return cast(Repodata, sections)


def _with_binary_hashes(record: RepodataRecord) -> RepodataRecord:
    """Return the record as a shard holds it: with sorted keys, and its hashes as bytes."""
    packed = dict(sorted(record.items()))
    if sha256 := record.get("sha256"):
        packed["sha256"] = bytes.fromhex(sha256)
    if md5 := record.get("md5"):
        packed["md5"] = bytes.fromhex(md5)
    return cast(RepodataRecord, packed)
