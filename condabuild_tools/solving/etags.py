"""Tells whether a channel's index has changed, without reading it."""

import time
import uuid
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from condabuild_tools.channels.sources import Source
from condabuild_tools.core.files import local_path

_HOUR = 3600
_READ_TIMEOUT = 15


def etag_of(source: Source, subdir: str) -> str | None:
    """Return a text that changes when the index does, or None if the source cannot be reached.

    If the source does not tell, the text is a new one each time.
    """
    url = _index_url(source, subdir)
    if path := local_path(url):
        return _file_etag(path)
    if not url.startswith("http"):
        return uuid.uuid4().hex
    from condabuild_tools.core.http import HttpError

    try:
        headers = _head(url, source)
    except HttpError as error:
        return None if error.status is None else uuid.uuid4().hex
    # Last-Modified counts whole seconds, and some servers send no validator at all.
    validator = headers.get("ETag") or headers.get("Last-Modified") or int(time.time() // _HOUR)
    return f"{validator} {headers.get('Content-Length')}"


def is_worth_retrying(source: Source, subdir: str) -> bool:
    """Say whether an index that could not be read is still on offer, as after a download that broke off."""
    url = _index_url(source, subdir)
    if not url.startswith("http"):
        return url.startswith("s3:")
    from condabuild_tools.core.http import HttpError

    try:
        _head(url, source)
    except HttpError:
        return False
    return True


def _index_url(source: Source, subdir: str) -> str:
    return f"{source.url}/{subdir}/repodata.json"


def _head(url: str, source: Source) -> Mapping[str, str]:
    import ssl

    from condabuild_tools.core.http import Http

    # With requests' own certificates, a channel behind a company's authority would seem to be offline.
    system = ssl.get_default_verify_paths()
    # Someone who is offline should get the last index at once.
    with closing(Http(source.headers, read_timeout=_READ_TIMEOUT, retry_unreachable=False)) as http:
        return http.call(
            "HEAD",
            url,
            lambda response: response.headers,
            headers={"Accept-Encoding": "identity"},
            verify=system.cafile or system.capath,
        )


def _file_etag(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "absent"
    return f"{status.st_mtime_ns} {status.st_size} {status.st_ino}"
