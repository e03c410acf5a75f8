"""What the jobs of one run share. Each part starts on first use, so a run with nothing to do starts none."""

import contextlib
import subprocess
import sys
import threading
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypeVar, cast

from condabuild_tools.channels.sources import outline_sources, resolve_sources
from condabuild_tools.core import platforms
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Report
from condabuild_tools.core.files import remove
from condabuild_tools.core.process import Interrupted
from condabuild_tools.downloading.source import Source
from condabuild_tools.toolchain.environments import CONDA_BUILD, is_whole, mirror_of
from condabuild_tools.workspace.cache_usage import in_use
from condabuild_tools.workspace.workspace import Workspace

if TYPE_CHECKING:
    from condabuild_tools.containers.images import Images
    from condabuild_tools.downloading.client import ChannelClient
    from condabuild_tools.downloading.index import Index
    from condabuild_tools.fetching.git_sources import GitSources
    from condabuild_tools.fetching.mirrors import Mirrors
    from condabuild_tools.solving.solver import Solver
    from condabuild_tools.toolchain.driver_client import Driver
    from condabuild_tools.toolchain.packages import PackageStore
    from condabuild_tools.toolchain.sandbox import Sandbox

Service = TypeVar("Service")
_REMOVERS = 4


class Services:
    def __init__(
        self,
        workspace: Workspace,
        report: Report,
        *,
        channels: Sequence[str] = (),
        sandboxed: bool = False,
        timeout: float | None = None,
    ) -> None:
        """`channels` go before the workspace's sources. With `sandboxed`, recipes are not trusted."""
        self.workspace = workspace
        self.cache = workspace.cache
        self.report = report
        self.sandboxed = sandboxed
        self.channels = channels
        #: The user's --timeout, which bounds a render too.
        self.timeout = timeout
        self._parts: dict[str, object] = {}
        self._lock = threading.RLock()
        self._removals = ThreadPoolExecutor(_REMOVERS)
        self._load_ahead: Callable[[], None] | None = None
        self._claim = contextlib.ExitStack()

    def __enter__(self) -> Self:
        self._claim.enter_context(in_use(self.cache))
        return self

    def __exit__(self, *_: object) -> None:
        if "driver" in self._parts:
            self.driver.close()
        self._removals.shutdown()
        if "scratch" in self._parts:
            remove(self._scratch)
        self._claim.close()

    def discard(self, path: Path) -> None:
        """Remove a folder in the background. A link or a file in its place goes at once."""
        if path.is_symlink() or not path.is_dir():
            remove(path)
            return
        doomed = self._scratch / uuid.uuid4().hex
        try:
            doomed.parent.mkdir(parents=True, exist_ok=True)
            path.rename(doomed)
        except OSError:
            remove(path)
            return
        # Deal the parts out in turn, so that the large environments go to different processes.
        parts = sorted(doomed.iterdir())
        for first in range(min(_REMOVERS, len(parts))):
            self._removals.submit(_remove_aside, parts[first::_REMOVERS])

    def expect_solving(self, load: Callable[[], None]) -> None:
        """Where there turns out to be work to do, read the index and call `load` during the render."""
        self._load_ahead = load

    def _read_ahead(self, load: Callable[[], None]) -> None:
        with contextlib.suppress(RecipesError, OSError, RuntimeError, Interrupted):
            # The render waits for this check, which takes five times as long beside a busy thread.
            is_installed = is_whole(CONDA_BUILD.prefix(self.cache))
            self.index.reachable(["pip"], platforms.native())
            if is_installed:
                # Its process starts.
                _ = self.solver
            load()

    @property
    def _scratch(self) -> Path:
        return self._once("scratch", lambda: self.cache.work / f"run-{uuid.uuid4().hex[:12]}")

    def _once(self, name: str, make: Callable[[], Service]) -> Service:
        with self._lock:
            if name not in self._parts:
                self._parts[name] = make()
            return cast(Service, self._parts[name])

    @property
    def sources(self) -> list[Source]:
        return self._once("sources", lambda: resolve_sources(self.workspace, self.channels))

    @property
    def source_outlines(self) -> list[Source]:
        return self._once("outlines", lambda: outline_sources(self.workspace, self.channels))

    @property
    def toolchain_channel(self) -> str | None:
        return mirror_of(self.workspace)

    @property
    def mirrors(self) -> "Mirrors":
        from condabuild_tools.fetching.mirrors import Mirrors

        return self._once("mirrors", lambda: Mirrors(self.workspace.source_mirrors, self.report))

    @property
    def git(self) -> "GitSources":
        from condabuild_tools.fetching.git_sources import GitSources

        def make() -> GitSources:
            return GitSources(
                self.cache,
                self.mirrors,
                self.report,
                sandboxed=self.sandboxed,
                toolchain_channel=self.toolchain_channel,
            )

        return self._once("git", make)

    @property
    def client(self) -> "ChannelClient":
        from condabuild_tools.downloading.client import ChannelClient

        return self._once("client", lambda: ChannelClient(self.sources))

    @property
    def driver(self) -> "Driver":
        from condabuild_tools.toolchain.driver_client import Driver

        def make() -> Driver:
            if self._load_ahead:
                threading.Thread(target=self._read_ahead, args=[self._load_ahead], daemon=True).start()
            return Driver(self.cache, self.report, self.toolchain_channel)

        return self._once("driver", make)

    @property
    def packages(self) -> "PackageStore":
        from condabuild_tools.toolchain.packages import PackageStore

        return self._once("packages", lambda: PackageStore(self.cache, self.client, self.report))

    @property
    def index(self) -> "Index":
        from condabuild_tools.downloading.index import Index

        return self._once("index", lambda: Index(self.sources, self.client, self.cache, self.report))

    @property
    def solver(self) -> "Solver":
        from condabuild_tools.solving.solver import Solver

        return self._once("solver", lambda: Solver(self.index, self.driver, self._scratch))

    @property
    def images(self) -> "Images":
        from condabuild_tools.containers.images import Images

        return self._once("images", lambda: Images(self.cache, self.report, self.toolchain_channel))

    @property
    def sandbox(self) -> "Sandbox | None":
        if not self.sandboxed:
            return None
        from condabuild_tools.toolchain.sandbox import Sandbox

        return self._once("sandbox", lambda: Sandbox.open(self.cache, self.report, self.toolchain_channel))


def _remove_aside(paths: Sequence[Path]) -> None:
    """In a process of its own, as a thread would compete with the jobs for Python's lock at every file."""
    if sys.platform != "win32":
        with contextlib.suppress(OSError):
            subprocess.run(["rm", "-rf", *paths], stderr=subprocess.DEVNULL, check=False)
    for path in paths:
        remove(path)
