"""Reads source mirrors. docs/sources.md has their layout."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import MAX_TEXT_BYTES, local_path
from condabuild_tools.fetching.transfer import download

_MAX_RECORD_BYTES = 32 * MAX_TEXT_BYTES


def archive_name(algorithm: str, checksum: str) -> str:
    """Return the path of a source archive within a mirror."""
    return f"archives/{algorithm}/{checksum}"


class Mirrors:
    def __init__(self, urls: Sequence[str], report: Report) -> None:
        """Take the mirrors in the order in which to try them. A folder is given as a file: URL."""
        self._urls = list(urls)
        self.are_configured = bool(urls)
        self._report = report
        self._damaged: set[str] = set()

    def copies(self, name: str) -> Iterator[Path]:
        """Yield the file from each mirror that has it. A downloaded one lasts until the next is asked for."""
        for url in list(self._urls):
            if folder := local_path(url):
                if not folder.is_dir():
                    self._drop(url, "it is not a folder")
                elif (folder / name).is_file():
                    yield folder / name
                continue
            with tempfile.TemporaryDirectory() as scratch:
                try:
                    download(f"{url}/{name}", Path(scratch, "file"), self._report)
                except FileNotFoundError:
                    continue
                except OSError as error:
                    self._drop(url, str(error))
                    continue
                yield Path(scratch, "file")

    def records(self, name: str) -> Iterator[object]:
        """Yield the content of a JSON file from each mirror that has it."""
        for file in self.copies(name):
            try:
                if file.stat().st_size > _MAX_RECORD_BYTES:
                    raise ValueError(f"it is larger than the limit of {_MAX_RECORD_BYTES >> 20} MiB")
                record = json.loads(file.read_bytes())
            except (ValueError, RecursionError) as error:
                self.report_damage(name, error)
            else:
                yield record

    def report_damage(self, name: str, cause: Exception) -> None:
        if name not in self._damaged:
            self._damaged.add(name)
            self._report(
                Notice(f"{name} is damaged in a source mirror, and is not used: {cause}", warning=True)
            )

    def _drop(self, url: str, cause: str) -> None:
        """Stop using a mirror that is down, or every submodule would wait for it."""
        if url in self._urls:
            self._urls = [each for each in self._urls if each != url]
            self._report(
                Notice(f"the source mirror {local_path(url) or url} is not used: {cause}", warning=True)
            )
