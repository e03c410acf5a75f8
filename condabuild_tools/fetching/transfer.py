"""Downloads one file, with retries."""

from pathlib import Path
from urllib.parse import urlsplit

from condabuild_tools.core.concurrency import with_retries
from condabuild_tools.core.events import Progress, Report
from condabuild_tools.core.process import check_not_stopping

TIMEOUTS = (15, 120)
_RETRIED_STATUSES = (408, 429)


def download(url: str, target: Path, report: Report) -> None:
    """Raises OSError."""
    with_retries(lambda: _download_once(url, target, report), _is_final)


def is_absent(error: OSError) -> bool:
    """Whether a server said that it has no such file. A bucket that cannot be listed says so with 403."""
    return _status_of(error) in (403, 404, 410)


def _status_of(error: Exception) -> int:
    return getattr(getattr(error, "response", None), "status_code", 500)


def _is_final(error: Exception) -> bool:
    status = _status_of(error)
    return not isinstance(error, OSError) or (status < 500 and status not in _RETRIED_STATUSES)


def _download_once(url: str, target: Path, report: Report) -> None:
    import requests

    if not url.startswith(("http://", "https://")):
        from urllib.request import urlretrieve

        urlretrieve(url, target)
        return
    label = f"Downloading {Path(urlsplit(url).path).name}"
    # The bytes as stored: a server may otherwise unpack a .tar.gz on the way.
    with requests.get(
        url, stream=True, timeout=TIMEOUTS, headers={"Accept-Encoding": "identity"}
    ) as response:
        response.raise_for_status()
        total = int(response.headers.get("Content-Length", 0))
        try:
            with target.open("wb") as file:
                for chunk in response.iter_content(1 << 20):
                    check_not_stopping()
                    file.write(chunk)
                    report(Progress(label, file.tell(), total))
        finally:
            report(Progress(label, total, total))
