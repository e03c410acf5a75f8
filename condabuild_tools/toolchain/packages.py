"""Downloads packages into a cache keyed by their hash, and links them into environments."""

import contextlib
import functools
import hashlib
import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import rattler
from rattler import package_streaming
from rattler.config import Config

from condabuild_tools.core import archive, platforms
from condabuild_tools.core.concurrency import in_parallel, locked, run_async
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import Notice, Progress, Report
from condabuild_tools.core.files import (
    copy_atomically,
    link_folder,
    local_path,
    mark_used,
    read_entry,
    remove,
    replacing,
    sha256_of,
    unlimited,
    write_entry,
)
from condabuild_tools.core.package import Package
from condabuild_tools.downloading.client import ChannelClient
from condabuild_tools.downloading.package_info import info_files
from condabuild_tools.toolchain.seals import Seal, is_intact
from condabuild_tools.workspace import yaml_file
from condabuild_tools.workspace.cache import Cache

PARALLEL_DOWNLOADS = 8
_MD5_DIGITS = 32
_RUN_EXPORTS_FORMAT = 1
_RUN_EXPORTS_FILES = ("info/run_exports.json", "info/run_exports.yaml")

Entry = TypeVar("Entry", Seal, Path)


class PackageStore:
    """An entry appears whole or not at all, so processes can share it. A damaged one is fetched again."""

    def __init__(self, cache: Cache, client: ChannelClient, report: Report) -> None:
        self._root = cache.packages
        self._client = client
        self._report = report
        self._seen_whole: dict[Package, Seal] = {}

    def unpacked(self, urls: Mapping[Package, str], label: str) -> dict[Package, Seal]:
        return self._obtain(urls, label, "", _whole_folder, self._unpack)

    def to_borrow(self, urls: Mapping[Package, str], label: str) -> dict[Package, Seal]:
        """As `unpacked`, for a caller that checks each seal afterwards. So a run checks it once before."""
        unseen = {p: url for p, url in urls.items() if p not in self._seen_whole or self.is_written_to(p)}
        self._seen_whole |= self.unpacked(unseen, label)
        return {package: self._seen_whole[package] for package in urls}

    def archives(self, urls: Mapping[Package, str], label: str) -> dict[Package, Path]:
        return self._obtain(urls, label, ".archive", _whole_archive, self._download)

    def mark_written_to(self, package: Package) -> None:
        """Remember that scripts write to this package's files, so that jobs take a copy of it."""
        self._place(package, ".written").touch()

    def is_written_to(self, package: Package) -> bool:
        return mark_used(self._place(package, ".written"))

    def run_exports(self, package: Package, url: str) -> dict[str, list[str]]:
        """Read a package's run exports from its metadata alone, which spares a solve large downloads."""
        if (remembered := self.remembered_run_exports(package)) is not None:
            return remembered
        with _explaining(package):
            found = self._run_exports_files(package, url)
        if found is None:
            self.unpacked({package: url}, f"Downloading {package.name}")
            found = _run_exports_files_in(self._place(package, ""))
        with _explaining(package):
            exports = _parse_run_exports(found)
        write_entry(self._place(package, ".run_exports.json"), _RUN_EXPORTS_FORMAT, {"run_exports": exports})
        return exports

    def remembered_run_exports(self, package: Package) -> dict[str, list[str]] | None:
        entry = read_entry(self._place(package, ".run_exports.json"), _RUN_EXPORTS_FORMAT)
        return dict(entry["run_exports"]) if entry and "run_exports" in entry else None

    def _run_exports_files(self, package: Package, url: str) -> dict[str, bytes] | None:
        """Return None if the package has to be downloaded and unpacked for them."""
        if is_intact(folder := self._place(package, "")):
            return _run_exports_files_in(folder)
        if path := local_path(url):
            # py-rattler unpacks some archives whose parts cannot be read one by one.
            with contextlib.suppress(InputError):
                return archive.read_info(path, *_RUN_EXPORTS_FILES)
            return None
        return info_files(self._client, url, _RUN_EXPORTS_FILES)

    def _place(self, package: Package, suffix: str) -> Path:
        return self._root / f"{archive.stem(package.filename)}-{package.hash[:16]}{suffix}"

    def _obtain(
        self,
        urls: Mapping[Package, str],
        label: str,
        suffix: str,
        if_whole: Callable[[Package, Path], Entry | None],
        fetch: Callable[[Package, str, Path], Entry],
    ) -> dict[Package, Entry]:
        def look(package: Package) -> Entry | None:
            place = self._place(package, suffix)
            return if_whole(package, place) if mark_used(place) else None

        def fetch_once(package: Package) -> Entry:
            place = self._place(package, suffix)
            with locked(place):
                _reseal_if_whole(place)
                if entry := look(package):
                    return entry
                if place.exists():
                    self._report(
                        Notice(f"{package.filename} is damaged in the cache, so it is fetched again")
                    )
                    remove(place)
                with _explaining(package):
                    return fetch(package, urls[package], place)

        entries = {package: entry for package in urls if (entry := look(package))}
        if missing := [package for package in urls if package not in entries]:
            self._report(Progress(label, 0, len(missing)))
            try:
                for done, entry in enumerate(in_parallel(fetch_once, missing, PARALLEL_DOWNLOADS)):
                    entries[missing[done]] = entry
                    self._report(Progress(label, done + 1, len(missing)))
            finally:
                self._report(Progress(label, len(missing), len(missing)))
        return {package: entries[package] for package in urls}

    def _unpack(self, package: Package, url: str, place: Path) -> Seal:
        with replacing(place) as partial:
            with self._archive_at(url, package) as file:
                _check_hash(package, *_extract(file, partial))
            return replace(Seal.make(partial), folder=place)

    @contextlib.contextmanager
    def _archive_at(self, url: str, package: Package) -> Iterator[Path]:
        """Yield the package's file. A downloaded one lasts until the block ends."""
        if path := local_path(url):
            yield path
            return
        with tempfile.TemporaryDirectory(dir=self._root, prefix=".") as scratch:
            self._client.download(url, Path(scratch, package.filename))
            yield Path(scratch, package.filename)

    def _download(self, package: Package, url: str, place: Path) -> Path:
        with replacing(place) as partial:
            if path := local_path(url):
                copy_atomically(path, partial)
            else:
                self._client.download(url, partial)
            _check_hash(package, _hash_like(package, partial))
        return place


@functools.cache
def rattler_client() -> rattler.Client:
    """py-rattler wants one even for local files, and making it reads all the system's certificates."""
    return rattler.Client()


def _extract(file: Path, folder: Path) -> list[str]:
    """Return the file's SHA-256 and MD5. Unlike py-rattler's `extract`, this lets other threads run."""
    hashes = run_async(
        package_streaming.download_and_extract(rattler_client(), file.absolute().as_uri(), folder)
    )
    return [each.hex() for each in hashes]


def _whole_folder(package: Package, folder: Path) -> Seal | None:
    seal = Seal.read(folder)
    return seal if seal and not seal.changed_files() else None


def _whole_archive(package: Package, file: Path) -> Path | None:
    return file if _hash_like(package, file) == package.hash else None


def _hash_like(package: Package, file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(
            stream, "md5" if len(package.hash) == _MD5_DIGITS else "sha256"
        ).hexdigest()


def _reseal_if_whole(folder: Path) -> None:
    """Go by the package's own hashes where it has no seal, or a copy of the cache lost the files' times."""
    seal = Seal.read(folder)
    if seal and not (seal.changed_files() and seal.has_only_other_times()):
        return
    with contextlib.suppress(OSError, ValueError, KeyError):
        json.loads((folder / "info/index.json").read_bytes())
        for entry in json.loads((folder / "info/paths.json").read_bytes())["paths"]:
            file = folder / entry["_path"]
            if not (file.is_symlink() or file.is_dir() or sha256_of(file) == entry["sha256"]):
                return
        Seal.make(folder)


@contextlib.contextmanager
def _explaining(package: Package) -> Iterator[None]:
    try:
        yield
    except (RecipesError, OSError, ValueError) as error:
        hint = "Check the network and the channel. If the file is gone, run `recipes lock --update`."
        raise RecipesError(
            f"cannot get {package.channel}/{package.subdir}/{package.filename}: {error}",
            hint=getattr(error, "hint", "") or hint,
        ) from error


def _run_exports_files_in(folder: Path) -> dict[str, bytes]:
    return {name: content for name in _RUN_EXPORTS_FILES if (content := archive.read_unpacked(folder, name))}


def _parse_run_exports(files: Mapping[str, bytes]) -> dict[str, list[str]]:
    as_json, as_yaml = map(files.get, _RUN_EXPORTS_FILES)
    if as_yaml and not as_json:
        document = yaml_file.parse(as_yaml.decode(), Path(_RUN_EXPORTS_FILES[1]))
        as_json = json.dumps(document.data).encode()
    return archive.parse_run_exports(as_json) if as_json else {}


def _check_hash(package: Package, *found: str) -> None:
    if package.hash not in found:
        raise RecipesError(f"its hash is {found[0]}, not the expected {package.hash}")


def unpack_file(path: Path, sha256: str, folder: Path) -> Path:
    """Unpack a package file, and be sure that it is the one meant."""
    if not is_intact(folder):
        remove(folder)
        with replacing(folder) as partial:
            found = _extract(path, partial)[0]
            if found != sha256:
                raise RecipesError(
                    f"changed since it was built: its hash is {found}, not {sha256}", file=path
                )
            Seal.make(partial)
    return folder


def link(
    folders: Mapping[Package, Path],
    prefix: Path,
    subdir: str,
    *,
    sources: Path | None = None,
    copy: bool = False,
) -> None:
    """Make `prefix` hold exactly these unpacked packages. Link scripts are left to the caller.

    py-rattler's own cache is keyed by filename and locked as a whole, so it is shown a private one whose
    entries point into ours. That is the folder `sources`, or else a temporary one.
    """
    (prefix / "conda-meta").mkdir(parents=True, exist_ok=True)
    (prefix / "conda-meta" / "history").touch()
    with tempfile.TemporaryDirectory(dir=unlimited(prefix.parent), prefix=".links") as temporary:
        private, records = sources or Path(temporary), []
        for package, folder in folders.items():
            link_folder(folder, private / archive.stem(package.filename))
            records.append(record_of(package, folder))
        try:
            run_async(
                rattler.install(
                    records,
                    prefix,
                    cache_dir=private,
                    platform=rattler.Subdir(_installed_as(subdir)),
                    execute_link_scripts=False,
                    show_progress=False,
                    client=rattler_client(),
                    config=Config.from_toml("allow-hard-links = false") if copy else None,
                )
            )
        except Exception as error:
            raise RecipesError(f"cannot install into {prefix.name[:12]}: {error}") from error


def shared_paths(folders: Mapping[Package, Path], prefix: Path) -> dict[tuple[str, ...], list[str]]:
    """By their names, the paths that several of the packages in a prefix have."""
    # py-rattler makes this folder if there are any. It is not read, as a recipe could have planted it.
    if not os.path.lexists(prefix / "__clobbers__"):
        return {}
    owners: dict[str, list[str]] = {}
    for package, folder in folders.items():
        listing = archive.read_unpacked(folder, archive.PATHS_JSON)
        for entry in archive.parse_paths(listing) if listing else ():
            owners.setdefault(entry["_path"], []).append(package.name)
    shared: dict[tuple[str, ...], list[str]] = {}
    for path, names in owners.items():
        if len(names) > 1:
            shared.setdefault(tuple(sorted(names)), []).append(path)
    return shared


def _installed_as(subdir: str) -> str:
    """For macOS, py-rattler signs each binary that it changes with Apple's codesign, which only a Mac has.

    Elsewhere those binaries are never run, and Linux lays an environment out in the same way.
    """
    is_for_another_mac = platforms.system_of(subdir) == "osx" and sys.platform != "darwin"
    return "linux-64" if is_for_another_mac else subdir


def record_of(package: Package, folder: Path) -> rattler.RepoDataRecord:
    index = archive.read_unpacked_index(folder)
    noarch: Any = index.get("noarch")
    record = rattler.PackageRecord(
        package.name,
        package.version,
        rattler.BuildString.new_unchecked(package.build),
        int(index.get("build_number", 0)),
        package.subdir,
        noarch="generic" if noarch is True else noarch or None,
        depends=index.get("depends", []),
        python_site_packages_path=index.get("python_site_packages_path"),
    )
    channel = folder.parent.as_uri()
    return rattler.RepoDataRecord(
        record, package.filename, f"{channel}/{package.subdir}/{package.filename}", channel
    )


if __name__ == "__main__":
    # For the sandbox. It copies, because through a hard link a recipe could write into the shared cache.
    entries, target, platform, links = json.loads(Path(sys.argv[1]).read_bytes())
    unpacked = {Package(*fields): Path(folder) for fields, folder in entries}
    link(unpacked, Path(target), platform, sources=Path(links), copy=True)
    os._exit(0)
