"""Reads a remote .tar.bz2 package's metadata from its first megabytes.

The format has no index, so py-rattler would download and decompress all of it to find that a file is absent.
"""

import contextlib
import io
import tarfile
from collections.abc import Collection
from pathlib import Path

import rattler
from rattler import package_streaming

from condabuild_tools.core.archive import INDEX_JSON, check_metadata_size

HEAD_BYTES = 2 * 1024 * 1024


class _Head(io.BytesIO):
    def write(self, chunk: bytes) -> int:  # type: ignore[override]
        if self.tell() >= HEAD_BYTES:
            raise BrokenPipeError("enough has been read")
        return super().write(chunk)


async def info_files(client: rattler.Client, url: str, names: Collection[str]) -> dict[str, bytes] | None:
    """Those of `names` that exist, or None if the package does not begin with the whole of its info/."""
    head = _Head()
    # A real failure shows again when the caller falls back on the whole package.
    with contextlib.suppress(Exception):
        await package_streaming.download_to_writer(client, url, head)
    head.seek(0)
    found: dict[str, bytes] = {}
    has_index = False
    with contextlib.suppress(tarfile.TarError, EOFError), tarfile.open(fileobj=head, mode="r|bz2") as tar:
        for member in tar:
            if member.name.partition("/")[0] != "info":
                return found if has_index else None
            has_index |= member.name == INDEX_JSON
            if member.name in names and (content := tar.extractfile(member)):
                check_metadata_size(Path(url.rpartition("/")[2]), member.name, member.size)
                found[member.name] = content.read()
    return None
