"""Reads tar and zip archives that others made. A few compressed kilobytes can unpack to gigabytes."""

import io
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

MAX_ENTRIES = 300_000
MAX_UNPACKED_BYTES = 100 << 30
#: tarfile reads an entry's long name, extended attributes and sparse map into memory, whatever their size.
MAX_HEADER_BYTES = 64 << 10
MAX_NAMES_BYTES = 64 << 20
_BUFFER_BYTES = 32 << 10


class OverLimitError(ValueError):
    """Its message continues a sentence that begins with the archive's name."""


class _TarSource(io.RawIOBase):
    """Lets tarfile read up to the next header and through it, and no further."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._position = 0
        self.next_header = 0

    def read(self, size: int = -1) -> bytes:
        if self._position > self.next_header + MAX_HEADER_BYTES:
            raise OverLimitError(f"has a tar header larger than the limit of {MAX_HEADER_BYTES >> 10} KiB")
        chunk = self._stream.read(size)
        if not chunk and self._position < self.next_header:
            # tarfile would go on asking for every block that the last header announced.
            raise EOFError("it ends in the middle of a file")
        self._position += len(chunk)
        return chunk


def tar_entries(stream: IO[bytes]) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    """Stream an uncompressed tar. An entry's content can be read until the next one is asked for."""
    source = _TarSource(stream)
    count = unpacked = names = 0
    with tarfile.open(fileobj=source, mode="r|", bufsize=_BUFFER_BYTES, encoding="utf-8") as tar:
        while member := tar.next():
            if member.size < 0 or tar.offset < member.offset_data:
                raise ValueError(f"{member.name} has a negative size")
            count += 1
            unpacked += member.size
            names += len(member.name) + len(member.linkname)
            names += sum(len(key) + len(text) for key, text in member.pax_headers.items() if key != "path")
            _check_totals(count, unpacked, names)
            source.next_header = tar.offset
            yield tar, member
            # It would keep every header that it has read.
            tar.members.clear()  # type: ignore[attr-defined]


def extract_entry(tar: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    """Unpack one entry, unless it leads outside `folder` or is a device."""
    if not (member.issym() or member.islnk()):
        tar.extract(member, folder, filter="data")
        return
    # Where a link cannot be made, tarfile would follow it through the other entries, also in circles.
    link = tarfile.data_filter(member, str(folder))
    path = folder / link.name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    if link.issym():
        path.symlink_to(link.linkname)
    else:
        path.hardlink_to(folder / link.linkname)


def zip_entries(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    """List a zip's files, and refuse what zipfile cannot read piece by piece."""
    files = [each for each in archive.infolist() if not each.filename.endswith("/")]
    _check_totals(
        len(files), sum(each.file_size for each in files), sum(len(each.filename) for each in files)
    )
    for each in files:
        is_encrypted = each.flag_bits & 1
        if is_encrypted or each.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError(f"{each.filename} is neither stored nor deflated")
    return files


def _check_totals(count: int, unpacked: int, names: int) -> None:
    if count > MAX_ENTRIES:
        raise OverLimitError(f"has more than the limit of {MAX_ENTRIES:,} files")
    if unpacked > MAX_UNPACKED_BYTES:
        raise OverLimitError(f"unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 30} GiB")
    if names > MAX_NAMES_BYTES:
        raise OverLimitError(f"has more than the limit of {MAX_NAMES_BYTES >> 20} MiB of file names")
