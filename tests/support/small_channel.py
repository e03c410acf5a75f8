"""A channel small enough for plain conda-build to solve against in a moment."""

import asyncio
import hashlib
import json
from pathlib import Path

from filelock import FileLock
from rattler import Gateway, VirtualPackage, solve
from rattler.index import index_fs

from condabuild_tools.core.files import link_or_copy, remove, sha256_of
from tests.channels.packages import write_archive
from tests.support.programs import CACHE
from tests.support.published import download

PYTHONS = ["3.11", "3.12"]


def _write(channel, name, version, files, *, subdir="linux-64", exports=None, **index):
    files = {path: text.encode() for path, text in files.items()}
    index = {"name": name, "version": version, "build": "0", "build_number": 0, "depends": [], **index}
    index |= {"subdir": subdir, "timestamp": 1_700_000_000_000}
    paths = [
        {
            "_path": path,
            "path_type": "hardlink",
            "sha256": hashlib.sha256(text).hexdigest(),
            "size_in_bytes": len(text),
        }
        for path, text in files.items()
    ]
    info = {"index": index, "paths": {"paths": paths, "paths_version": 1}} | (
        {"run_exports": exports} if exports else {}
    )
    info = {f"info/{name}.json": json.dumps(document).encode() for name, document in info.items()}
    info["info/files"] = "".join(f"{path}\n" for path in files).encode()
    write_archive(channel / subdir / f"{name}-{version}-0.conda", info, files)


def _write_own_packages(channel):
    for version in ("1.0", "1.1", "2.0"):
        exports = {"weak": [f"liba >={version},<{int(version[0]) + 1}"]}
        _write(channel, "liba", version, {"share/liba.txt": version}, exports=exports)
    for major in (1, 2):
        exports = {"weak": [f"libb {major}.*"], "weak_constrains": [f"libb-docs {major}.*"]}
        _write(
            channel,
            "libb",
            f"{major}.0",
            {"share/libb.txt": str(major)},
            depends=[f"liba {major}.*"],
            exports=exports,
        )
        _write(channel, "checker", f"{major}.0", {"share/checker.txt": str(major)})
    for version in ("5", "6"):
        activation = {"etc/conda/activate.d/cc.sh": f"export CC=cc{version}\n"}
        _write(channel, "cc_linux-64", version, activation, exports={"strong": [f"ccrt >={version}"]})
        _write(channel, "ccrt", version, {"share/ccrt.txt": version})
    linking = {
        "bin/.tool-post-link.sh": 'echo linked >"$PREFIX/share/tool.txt"\n',
        "share/tool/readme": "tool",
    }
    _write(channel, "tool", "1.0", linking, depends=["liba"])
    _write(
        channel,
        "data",
        "3.2",
        {"share/data.txt": "data"},
        subdir="noarch",
        noarch="generic",
        exports={"noarch": ["data"]},
    )


async def _add_pythons(channel):
    gateway = Gateway(CACHE.root / "test-programs" / "index")
    for version in PYTHONS:
        specs = [f"python {version}.*", f"python_abi {version}.*", "pip"]
        for record in await solve(
            ["conda-forge"], specs, gateway=gateway, virtual_packages=VirtualPackage.detect()
        ):
            if not (target := channel / record.subdir / record.file_name).exists():
                link_or_copy(download(record), target)


def small_channel():
    """Our own packages, with run exports of each kind, and two real Pythons. It is made once."""
    channel = CACHE.root / "test-programs" / f"small-channel-{sha256_of(Path(__file__))[:8]}"
    channel.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{channel}.lock"):
        if not (channel / "noarch" / "repodata.json").exists():
            remove(channel)
            _write_own_packages(channel)
            asyncio.run(_add_pythons(channel))
            asyncio.run(index_fs(channel, write_zst=False, write_shards=False))
    return channel
