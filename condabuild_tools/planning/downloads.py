"""Fetches source archives into a cache that is keyed by their hash."""

import hashlib
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from condabuild_tools.core.concurrency import locked, with_retries
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Progress, Report
from condabuild_tools.core.files import digest, replacing
from condabuild_tools.core.process import check_not_stopping
from condabuild_tools.workspace.cache import Cache

HASH_KEYS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
TIMEOUTS = (15, 120)
_RETRIED_STATUSES = (408, 429)

Source = Mapping[str, Any]


def urls_of(source: Source) -> list[str]:
    url = source.get("url") or []
    return [url] if isinstance(url, str) else list(url)


def hashes_of(source: Source) -> dict[str, str]:
    return {key: str(source[key]).lower() for key in HASH_KEYS if source.get(key)}


def filename_of(source: Source) -> str:
    stated = source.get("fn") or source.get("file_name")
    return Path(stated or unquote(urlsplit(urls_of(source)[0]).path)).name or "source"


def fetch(source: Source, cache: Cache, report: Report, *, again: bool = False) -> Path:
    """The verified file. One with no hash is fetched anew if `again`."""
    first = urls_of(source)[0]
    if "://" not in first:
        _verify(Path(first), source, first)
        return Path(first)
    place = cache.sources / "downloads" / digest(hashes_of(source) or first)[:32]
    with locked(place):
        if place.exists() and (hashes_of(source) or not again):
            os.utime(place)
            return place
        problems = []
        for url in urls_of(source):
            try:
                with replacing(place) as partial:
                    with_retries(lambda url=url: _download(url, partial, report), _is_final)  # type: ignore[misc]
                    _verify(partial, source, url)
                return place
            except OSError as error:
                problems.append(f"{url}: {error}")
    hint = "Check the address and the network, or give a local copy with --source RECIPE=PATH."
    raise RecipesError("cannot download the source\n" + "\n".join(problems), hint=hint)


def _is_final(error: Exception) -> bool:
    status = getattr(getattr(error, "response", None), "status_code", 500)
    return not isinstance(error, OSError) or (status < 500 and status not in _RETRIED_STATUSES)


def _download(url: str, target: Path, report: Report) -> None:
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


def _verify(path: Path, source: Source, url: str) -> None:
    for algorithm, expected in hashes_of(source).items():
        with path.open("rb") as stream:
            found = hashlib.file_digest(stream, algorithm).hexdigest()
        if found != expected:
            hint = f"If you trust this file, set `{algorithm}: {found}` in the recipe."
            raise RecipesError(f"{url} has the {algorithm} {found}, not the recipe's {expected}", hint=hint)
