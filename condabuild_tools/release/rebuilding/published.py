"""Finds a package's dependencies and its release: beside it, or in the workspace's targets."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from condabuild_tools.channels.release_record import Release, read_releases
from condabuild_tools.channels.stores.directory import DirectoryStore
from condabuild_tools.channels.targets import open_channel
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import sha256_of
from condabuild_tools.core.package import Package
from condabuild_tools.solving.services import Services


class Published:
    def __init__(self, file: Path, services: Services) -> None:
        self._file = file
        self._services = services
        self._unreadable: set[str] = set()

    def find(self, package: Package, folder: Path) -> tuple[Path, str] | None:
        """Return a file with the package's hash and say where it is from. A download goes into `folder`."""
        key, here = f"{package.subdir}/{package.filename}", self._file.parent
        for path in (here / package.filename, here.parent / key):
            if path.is_file() and sha256_of(path) == package.hash:
                return path, str(path.parent)
        for name in self._targets():
            with self._reading(name):
                channel = open_channel(self._services.workspace, name)
                if channel.find([key]):
                    (folder / package.subdir).mkdir(parents=True, exist_ok=True)
                    channel.download(key, folder / key)
                    if sha256_of(folder / key) == package.hash:
                        return folder / key, f"`{name}`"
        return None

    def release(self) -> Release | None:
        """Return the first release that published the file and knows the workspace's commit."""
        releases: list[Release] = []
        with contextlib.suppress(RecipesError, OSError):
            releases += read_releases(DirectoryStore(self._file.parent.parent))
        for name in self._targets():
            with self._reading(name):
                releases += read_releases(open_channel(self._services.workspace, name).documents)
        checksum = sha256_of(self._file)
        holders = (each for each in releases if any(file.sha256 == checksum for file in each.files))
        return next((each for each in holders if each.commit), None)

    def _targets(self) -> list[str]:
        return [name for name in self._services.workspace.channels.targets if name not in self._unreadable]

    @contextlib.contextmanager
    def _reading(self, target: str) -> Iterator[None]:
        """Pass over a target that cannot be read. Whoever checks a package need not have every token."""
        try:
            yield
        except (RecipesError, OSError) as error:
            self._unreadable.add(target)
            self._services.report(Notice(f"`{target}` is not searched: {error}", warning=True))
