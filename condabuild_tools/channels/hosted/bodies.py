"""Request bodies that stream a file."""

import uuid
from collections.abc import Iterator, Mapping
from pathlib import Path

from condabuild_tools.channels.stores.store import CHUNK_BYTES
from condabuild_tools.core.events import Progress, Report


class FileBody:
    """A request body of known length that never sits in memory, and starts afresh for each attempt."""

    def __init__(self, path: Path, report: Report, head: bytes = b"", tail: bytes = b"") -> None:
        self._path, self._report, self._head, self._tail = path, report, head, tail
        self._size = path.stat().st_size

    def __len__(self) -> int:
        return len(self._head) + self._size + len(self._tail)

    def __iter__(self) -> Iterator[bytes]:
        yield self._head
        with self._path.open("rb") as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk
                self._report(Progress(f"uploading {self._path.name}", stream.tell(), self._size))
        yield self._tail


class FileForm(FileBody):
    """A multipart form whose last part, `file`, is streamed. Send it with its `headers`."""

    def __init__(
        self, path: Path, report: Report, fields: Mapping[str, str], file_headers: Mapping[str, str]
    ) -> None:
        boundary = uuid.uuid4().hex
        start = f"--{boundary}\r\nContent-Disposition: form-data; name="
        head = "".join(f'{start}"{name}"\r\n\r\n{value}\r\n' for name, value in fields.items())
        head += f'{start}"file"; filename="{path.name}"\r\nContent-Type: application/octet-stream\r\n'
        head += "".join(f"{name}: {value}\r\n" for name, value in file_headers.items()) + "\r\n"
        super().__init__(path, report, head.encode(), f"\r\n--{boundary}--\r\n".encode())
        self.headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"}
