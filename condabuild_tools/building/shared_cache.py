"""A build cache that machines share, on S3 or in a folder. Files lie under their hash, checked on arrival."""

import contextlib
import functools
import json
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from condabuild_tools.building.build_cache import FORMAT, BuildStore, Shortcut
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import digest, read_entry, replacing, sha256_of, write_json
from condabuild_tools.core.package import Artifact
from condabuild_tools.core.record import BuildRecord
from condabuild_tools.solving.services import Services
from condabuild_tools.workspace.channels_file import BuildCache
from condabuild_tools.workspace.workspace import Workspace

if TYPE_CHECKING:
    from condabuild_tools.channels.stores.store import Store

VARIABLE = "RECIPES_BUILD_CACHE"
#: Another layout takes another folder, so that old and new versions can share a bucket.
LAYOUT = "v1"

#: The SHA-256 of each file of one build, by its path in the build's folder.
Listing = dict[str, str]


class CorruptError(RecipesError):
    """One file is missing or wrong; the cache as such works."""


def configured(workspace: Workspace) -> BuildCache | None:
    """Return the shared cache's settings, with a folder made absolute.

    The variable wins over channels.yaml.
    """
    setting, base = workspace.channels.build_cache, workspace.root
    chosen = os.environ.get(VARIABLE)
    if chosen == "off":
        return None
    if chosen in ("read-only", "read-write"):
        setting = setting and setting.model_copy(update={"read_only": chosen == "read-only"})
    elif chosen:
        endpoint = os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL")
        try:
            setting, base = BuildCache(url=chosen, endpoint_url=endpoint), Path.cwd()
        except ValueError:
            hint = "Give s3://BUCKET/PREFIX, a folder, `read-only`, `read-write` or `off`."
            raise InputError(f"${VARIABLE} or $AWS_ENDPOINT_URL is not a usable URL", hint=hint) from None
    if setting and not setting.is_s3:
        return setting.model_copy(update={"url": str((base / Path(setting.url).expanduser()).resolve())})
    return setting


class SharedCache:
    def __init__(self, setting: BuildCache, report: Report) -> None:
        self.setting = setting
        self.can_read, self.can_write = True, not setting.read_only
        #: On a farm, what another machine last solved counts for more than what this one did.
        self.is_asked_first = False
        self._report = report
        self._opening = threading.Lock()
        self._opened: Store | None = None

    @property
    def _store(self) -> "Store":
        from condabuild_tools.channels.stores.directory import DirectoryStore
        from condabuild_tools.channels.stores.s3 import S3Store

        url, endpoint, region = self.setting.url, self.setting.endpoint_url, self.setting.region
        with self._opening:
            self._opened = self._opened or (
                S3Store(f"{url}/{LAYOUT}", endpoint, region)
                if self.setting.is_s3
                else DirectoryStore(Path(url, LAYOUT))
            )
            return self._opened

    def put_file(self, path: Path, sha256: str = "") -> str:
        sha256 = sha256 or sha256_of(path)
        if not self._store.exists(_key_of(sha256)):
            self._store.upload(_key_of(sha256), path, self._report)
        return sha256

    def get_file(self, sha256: str, path: Path) -> None:
        with replacing(path) as partial:
            try:
                self._store.download(_key_of(sha256), partial)
            except FileNotFoundError:
                raise CorruptError(f"{path.name} is missing from {self.setting.url}") from None
            if sha256_of(partial) != sha256:
                if self.can_write:
                    # Or `put_file` would take it for the real one.
                    self._store.delete(_key_of(sha256))
                raise CorruptError(f"{path.name} in {self.setting.url} does not match its hash")

    def put_build(self, folder: Path, files: Sequence[str]) -> Listing:
        return {name: self.put_file(folder / name) for name in files}

    def get_build(self, listing: Mapping[str, str], folder: Path) -> None:
        for name, sha256 in listing.items():
            if PurePosixPath(name).is_absolute() or re.search(r"(^|/)\.\.(/|$)|[\\:]", name):
                raise CorruptError(f"a build in {self.setting.url} names the file {name!r}")
            if not ((folder / name).is_file() and sha256_of(folder / name) == sha256):
                self.get_file(sha256, folder / name)

    def read(self, key: str) -> dict[str, object] | None:
        """Return the JSON object under a key, or None if it is missing or corrupt."""
        try:
            data = json.loads(self._store.read(key) or b"null")
        except ValueError:
            return None
        return data if isinstance(data, dict) else None

    def write(self, key: str, data: Mapping[str, object]) -> None:
        self._store.write({key: json.dumps(data).encode()})

    @contextlib.contextmanager
    def if_possible(self, *, writing: bool = False) -> Iterator[None]:
        """Turn a failure of the cache into a warning, and stop using the cache for this run."""
        try:
            yield
        except CorruptError as error:
            self._report(Notice(f"{error}; that build is not used", warning=True))
        except (RecipesError, OSError) as error:
            was_in_use = self.can_write if writing else self.can_read
            if was_in_use:
                outcome = "nothing more is added to" if writing else "going on without"
                text = f"{outcome} the shared build cache: {error} {getattr(error, 'hint', '')}"
                self._report(Notice(text.strip(), warning=True))
            self.can_write = False
            if not writing:
                self.can_read = False


def _key_of(sha256: str) -> str:
    if not re.fullmatch(r"[0-9a-f]{64}", str(sha256)):
        raise CorruptError("a build in the shared cache lists something that is not a hash")
    return f"files/{sha256[:2]}/{sha256}"


class SharedBuildStore(BuildStore):
    """The local store, which asks the shared cache for what it lacks and tells it what is new."""

    def __init__(self, services: Services, shared: SharedCache, *, contributes: bool) -> None:
        super().__init__(services.cache)
        self._shared = shared
        self._contributes = contributes

    def find(self, key: str) -> tuple[Artifact, ...] | None:
        if found := super().find(key):
            self._share(key)
            return found
        if self._shared.can_read:
            with self._shared.if_possible():
                listing = (self._shared.read(f"builds/{key}/files.json") or {}).get("files")
                if isinstance(listing, dict):
                    with self.receiving(key) as folder:
                        self._shared.get_build(listing, folder)
                    self._mark(key).touch()
        return super().find(key)

    def verified(self, record: BuildRecord, test_key: str) -> BuildRecord | None:
        file = self.verification_file(record.key, test_key)
        self._fetch(file)
        if (found := super().verified(record, test_key)) or not self._shared.can_read:
            return found
        # Wheels are made after the build, and so are listed with its tests.
        wheels = (read_entry(file, FORMAT) or {}).get("wheels", {})
        with self._shared.if_possible():
            self._shared.get_build(wheels, self.folder(record.key))
        return super().verified(record, test_key)

    def add_verification(self, record: BuildRecord, test_key: str) -> None:
        super().add_verification(record, test_key)
        self._send(self.verification_file(record.key, test_key))

    def shortcut(self, name: str) -> Shortcut | None:
        self._fetch(self.shortcut_file(name), again=self._shared.is_asked_first)
        return super().shortcut(name)

    def add_shortcut(self, name: str, shortcut: Shortcut) -> None:
        super().add_shortcut(name, shortcut)
        self._send(self.shortcut_file(name))

    def _share(self, key: str) -> None:
        """Upload a build that is not shared yet. Its listing goes last, so that it appears complete."""
        if self._contributes and self._shared.can_write and not self._mark(key).exists():
            with self._shared.if_possible(writing=True):
                listing = self._shared.put_build(self.folder(key), self.contents(key))
                for file in self.folder(key).glob(self.verification_file(key, "*").name):
                    self._send(file)
                self._shared.write(f"builds/{key}/files.json", {"files": listing})
                if self._shared.can_write:
                    self._mark(key).touch()

    def _mark(self, key: str) -> Path:
        """Return the file that marks a build as shared, which spares later runs from asking."""
        setting = self._shared.setting
        return self.folder(key) / f".shared-{digest([setting.url, setting.endpoint_url])[:12]}"

    def _fetch(self, file: Path, *, again: bool = False) -> None:
        if self._shared.can_read and (again or not file.exists()):
            with self._shared.if_possible():
                if data := self._shared.read(f"builds/{file.parent.name}/{file.name}"):
                    write_json(file, data)

    def _send(self, file: Path) -> None:
        if self._contributes and self._shared.can_write and (data := read_entry(file, FORMAT)):
            with self._shared.if_possible(writing=True):
                wheels = [name for name in data.get("wheels", {}) if (file.parent / name).exists()]
                self._shared.put_build(file.parent, wheels)
                self._shared.write(f"builds/{file.parent.name}/{file.name}", data)


@functools.lru_cache(maxsize=4)
def shared_cache(services: Services) -> SharedCache | None:
    """Return the shared cache, if one is configured. All jobs of a run get the same object."""
    setting = configured(services.workspace)
    return SharedCache(setting, services.report) if setting else None


def build_store(services: Services, *, contributes: bool) -> BuildStore:
    """Return the build cache, backed by the shared one if there is one. `contributes` allows uploads."""
    if shared := shared_cache(services):
        return SharedBuildStore(services, shared, contributes=contributes)
    return BuildStore(services.cache)
