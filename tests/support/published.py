"""Real conda-forge packages and the recipes inside them, fetched on first need and kept in the cache."""

import asyncio

import requests
from rattler import Gateway, MatchSpec

from condabuild_tools.core.files import replacing
from tests.support.programs import CACHE

_DOWNLOADS = CACHE.root / "test-programs" / "published"


def published_record(spec):
    """The newest record for linux-64 or noarch that matches `spec`."""
    gateway = Gateway(CACHE.root / "test-programs" / "index")
    query = gateway.query(["conda-forge"], ["linux-64", "noarch"], [MatchSpec(spec)], recursive=False)
    records = [record for subdir in asyncio.run(query) for record in subdir]
    assert records, f"conda-forge has no {spec}"
    return max(records, key=lambda record: (record.version, record.build_number, record.file_name))


def download(record):
    file = _DOWNLOADS / record.file_name
    if not file.exists():
        with requests.get(record.url, stream=True, timeout=120) as response, replacing(file) as partial:
            response.raise_for_status()
            with partial.open("wb") as stream:
                stream.writelines(response.iter_content(1 << 20))
    return file
