"""The packages of a set that is about to be published, as files on this machine."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import cast

from condabuild_tools.channels.channel import Channel, PublishedFile, Upload
from condabuild_tools.channels.release_record import Release
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report, silent
from condabuild_tools.core.metadata import IndexJson
from condabuild_tools.core.package import Artifact


class SetFiles:
    def __init__(
        self, release: Release, uploads: Sequence[Upload], channel: Channel, folder: Path, report: Report
    ) -> None:
        """Those that the channel has already are downloaded into `folder`."""
        self._hashes = {file.key: file.sha256 for file in release.files}
        # A job that an earlier release published may have been rebuilt, to bytes that nobody will get.
        self._uploads = {each.key: each for each in uploads if self._hashes.get(each.key) == each.sha256}
        self._channel = channel
        self._folder = folder
        self._report = report
        self._artifacts: dict[str, Artifact] = {}

    def artifacts(self, keys: Iterable[str]) -> list[Artifact]:
        """Return these packages, with the requirements that the channel's index will give them."""
        return [self._artifacts.get(key) or self._artifacts.setdefault(key, self._read(key)) for key in keys]

    @cached_property
    def _index(self) -> dict[str, PublishedFile]:
        records = {key: upload.record for key, upload in self._uploads.items() if upload.record}
        return self._channel.preview(records, silent)

    def _read(self, key: str) -> Artifact:
        artifact = Artifact.from_file(
            self._uploads[key].path if key in self._uploads else self._download(key)
        )
        if artifact.sha256 != self._hashes[key]:
            raise RecipesError(
                f"{key} is not the file that was built and tested",
                hint=f"Run `recipes channel verify {self._channel.name}`.",
            )
        return replace(artifact, index=cast(IndexJson, {**artifact.index, **self._index[key].record}))

    def _download(self, key: str) -> Path:
        self._report(Notice(f"fetching {key} from {self._channel.name}"))
        self._channel.download(key, self._folder / key)
        return self._folder / key
