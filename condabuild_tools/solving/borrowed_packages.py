"""The shared cache's packages that one job links to, watched for changes while it runs."""

import contextlib
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.files import confined, remove
from condabuild_tools.core.package import Package
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.seals import Seal, is_intact


class PackagesChangedError(RecipesError):
    """What the job did meanwhile cannot be trusted. Another attempt gets copies of those packages."""


class BorrowedPackages:
    def __init__(self, services: Services, job_folder: Path) -> None:
        self._services = services
        self._job_folder = job_folder
        self._seals: dict[Package, Seal] = {}
        self._is_watching = False

    def folders(self, packages: Sequence[Package]) -> dict[Package, Path]:
        """Return where each package is unpacked, once it is downloaded and known to be whole."""
        store, index = self._services.packages, self._services.index
        urls = {package: index.url_of(package) for package in packages if package not in self._seals}
        folders = {}
        obtain = store.to_borrow if self._is_watching else store.unpacked
        for package, seal in obtain(urls, f"Downloading {len(urls)} packages").items():
            if store.is_written_to(package):
                folders[package] = self._copy_of(seal.folder)
            else:
                self._seals[package] = seal
        return {each: folders.get(each) or self._seals[each].folder for each in packages}

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        """Raise PackagesChangedError if a script of any job changed one of them before the block's end."""
        self._is_watching = True
        try:
            yield
        except Exception:
            self._check()
            raise
        self._check()

    def _check(self) -> None:
        seals, self._seals, self._is_watching = self._seals, {}, False
        changes = []
        for package, seal in seals.items():
            files = seal.changed_files()
            if files or seal.is_replaced():
                self._services.packages.mark_written_to(package)
                changes.append(f"{files[0] if files else 'a file'} of {package.name}")
        if changes:
            raise PackagesChangedError(f"a script changed {', '.join(changes)} in place")

    def _copy_of(self, folder: Path) -> Path:
        copy = confined(self._job_folder / "unpacked" / folder.name, self._job_folder)
        if not is_intact(copy):
            remove(copy)
            shutil.copytree(folder, copy, symlinks=True)
            Seal.make(copy)
        return copy
