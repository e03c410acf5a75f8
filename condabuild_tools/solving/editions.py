"""Tells whether a channel's index has changed, without reading it."""

import time
import uuid
from pathlib import Path

from condabuild_tools.channels.sources import Source
from condabuild_tools.core.files import local_path

_HOUR = 3600


def edition_of(source: Source, subdir: str) -> str | None:
    """Something that changes when the index does; None where the source cannot be reached."""
    url = f"{source.url}/{subdir}/repodata.json"
    if path := local_path(url):
        return _file_edition(path)
    if not url.startswith("http"):
        return uuid.uuid4().hex
    import urllib.error
    import urllib.request

    request = urllib.request.Request(url, method="HEAD", headers={"User-Agent": "recipes"})
    for name, value in source.headers.items():
        request.add_unredirected_header(name, value)
    try:
        with urllib.request.urlopen(request, timeout=15) as response:
            headers = response.headers
    except urllib.error.HTTPError:
        return uuid.uuid4().hex
    except OSError:
        return None
    # Last-Modified counts whole seconds, and some servers send no validator at all.
    changed = headers["ETag"] or headers["Last-Modified"] or int(time.time() // _HOUR)
    return f"{changed} {headers['Content-Length']}"


def _file_edition(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "absent"
    return f"{status.st_mtime_ns} {status.st_size} {status.st_ino}"
