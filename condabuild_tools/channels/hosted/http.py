"""HTTP for uploads: timeouts, retries with back-off, streamed bodies, and errors that hold no token."""

import time
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import requests

from condabuild_tools import __version__
from condabuild_tools.channels.stores.store import CHUNK_BYTES
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Progress, Report
from condabuild_tools.core.secrets import mask

#: Seconds before each further attempt.
PAUSES: tuple[float, ...] = (0.5, 1, 2, 4)
LONGEST_PAUSE = 60
#: To connect, and for any one answer. A server may unpack a large package before it answers.
TIMEOUTS = (15, 300)

_PASSING = frozenset({408, 429, 500, 502, 503, 504})
Result = TypeVar("Result")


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


def multipart(
    path: Path, report: Report, fields: Mapping[str, object], file_headers: Mapping[str, object]
) -> dict[str, Any]:
    """The arguments for a form whose last part, `file`, is streamed."""
    boundary = uuid.uuid4().hex
    start = f"--{boundary}\r\nContent-Disposition: form-data; name="
    head = "".join(f'{start}"{name}"\r\n\r\n{value}\r\n' for name, value in fields.items())
    head += f'{start}"file"; filename="{path.name}"\r\nContent-Type: application/octet-stream\r\n'
    head += "".join(f"{name}: {value}\r\n" for name, value in file_headers.items()) + "\r\n"
    return {
        "data": FileBody(path, report, head.encode(), f"\r\n--{boundary}--\r\n".encode()),
        "headers": {"Content-Type": f"multipart/form-data; boundary={boundary}"},
    }


class _Session(requests.Session):
    def rebuild_auth(self, prepared_request: requests.PreparedRequest, response: requests.Response) -> None:
        # Downloads are redirected to storage hosts, and requests drops only `Authorization` on the way.
        if self.should_strip_auth(response.request.url, prepared_request.url):  # type: ignore[no-untyped-call]
            for name in ("Authorization", "X-API-Key"):
                prepared_request.headers.pop(name, None)


class Http:
    def __init__(self, headers: Mapping[str, str], token_env: str = "") -> None:
        self._session = _Session()
        self._session.headers.update({"User-Agent": f"recipes/{__version__}", **headers})
        # Otherwise an entry in ~/.netrc would take the token's place.
        self._session.auth = lambda request: request
        self._token_env = token_env
        self._secrets = {name: value.rpartition(" ")[2] for name, value in headers.items()}

    def send(self, method: str, url: str, *, allow: Collection[int] = (), **arguments: Any) -> int:
        return self.call(method, url, lambda answer: answer.status_code, allow=allow, **arguments)

    def json(self, method: str, url: str, *, allow: Collection[int] = (), **arguments: Any) -> Any:
        """None for a status in `allow`."""
        return self.call(
            method, url, lambda answer: answer.json() if answer.ok else None, allow=allow, **arguments
        )

    def call(
        self,
        method: str,
        url: str,
        read: Callable[[requests.Response], Result],
        *,
        allow: Collection[int] = (),
        **arguments: Any,
    ) -> Result:
        """`read` runs within the attempt, so a download that breaks off is tried again too."""
        # A query may be a signature.
        request = f"{method} {url.partition('?')[0]}"
        options = {"timeout": TIMEOUTS, "stream": True, "allow_redirects": method == "GET", **arguments}
        for pause in (*PAUSES, None):
            asked = ""
            try:
                with self._session.request(method, url, **options) as answer:
                    if answer.status_code < 300 or answer.status_code in allow:
                        return read(answer)
                    failure = self._refusal(request, answer)
                    if answer.status_code not in _PASSING:
                        raise failure
                    asked = answer.headers.get("Retry-After", "")
            except requests.RequestException as error:
                failure = RecipesError(
                    f"{request} failed: {_root_cause(error)}",
                    hint="Check the address and the network, then run the same command again.",
                )
            if pause is not None:
                time.sleep(min(int(asked), LONGEST_PAUSE) if asked.isdecimal() else pause)
        raise failure

    def _refusal(self, request: str, answer: requests.Response) -> RecipesError:
        text = next(answer.iter_content(1 << 16), b"").decode(errors="replace")
        detail = " ".join(mask(text, self._secrets).split())[:300]
        hint = "Run the same command again when the server has recovered."
        if answer.status_code in (401, 403) and self._token_env:
            hint = f"Check that ${self._token_env} holds a current token that may write to this channel."
        elif answer.status_code not in _PASSING:
            hint = "Check the target in channels.yaml."
        return RecipesError(f"{request} was answered with {answer.status_code} {detail}".rstrip(), hint=hint)


def _root_cause(error: BaseException) -> str:
    while cause := error.__cause__ or error.__context__:
        error = cause
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
