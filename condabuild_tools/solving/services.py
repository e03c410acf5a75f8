"""What the jobs of one run share. Each part starts on first use, so a run with nothing to do starts none."""

import threading
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

from condabuild_tools.channels.sources import Source, rattler_client, resolve_sources
from condabuild_tools.core.events import Report
from condabuild_tools.toolchain.environments import CHANNEL
from condabuild_tools.workspace.workspace import Workspace

if TYPE_CHECKING:
    from rattler import Client

    from condabuild_tools.solving.index import Index
    from condabuild_tools.solving.solver import Solver
    from condabuild_tools.toolchain.driver_client import Driver
    from condabuild_tools.toolchain.packages import PackageStore
    from condabuild_tools.toolchain.sandbox import Sandbox

Part = TypeVar("Part")


class Services:
    def __init__(
        self, workspace: Workspace, report: Report, *, channels: Sequence[str] = (), sandboxed: bool = False
    ) -> None:
        """`channels` go before the workspace's sources. With `sandboxed`, recipes are not trusted."""
        self.workspace = workspace
        self.cache = workspace.cache
        self.report = report
        self.sandboxed = sandboxed
        self.channels = channels
        self._parts: dict[str, Any] = {}
        self._lock = threading.RLock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "driver" in self._parts:
            self.driver.close()

    def _once(self, name: str, make: Callable[[], Part]) -> Part:
        with self._lock:
            if name not in self._parts:
                self._parts[name] = make()
            part: Part = self._parts[name]
        return part

    @property
    def sources(self) -> list[Source]:
        return self._once("sources", lambda: resolve_sources(self.workspace, self.channels))

    @property
    def toolchain_channel(self) -> str | None:
        """The workspace's mirror of the channel that the toolchain comes from, if it names one."""
        channels = self.workspace.channels
        return channels.mirrors.get(CHANNEL) or (
            channels.channel_alias and f"{channels.channel_alias}/{CHANNEL}"
        )

    @property
    def client(self) -> "Client":
        return self._once("client", lambda: rattler_client(self.sources))

    @property
    def driver(self) -> "Driver":
        from condabuild_tools.toolchain.driver_client import Driver

        return self._once("driver", lambda: Driver(self.cache, self.report, self.toolchain_channel))

    @property
    def packages(self) -> "PackageStore":
        from condabuild_tools.toolchain.packages import PackageStore

        return self._once("packages", lambda: PackageStore(self.cache, self.client, self.report))

    @property
    def index(self) -> "Index":
        from condabuild_tools.solving.index import Index

        return self._once("index", lambda: Index(self.sources, self.client, self.cache, self.report))

    @property
    def solver(self) -> "Solver":
        from condabuild_tools.solving.solver import Solver

        return self._once("solver", lambda: Solver(self.index, self.driver))

    @property
    def sandbox(self) -> "Sandbox | None":
        if not self.sandboxed:
            return None
        from condabuild_tools.toolchain.sandbox import Sandbox

        return self._once("sandbox", lambda: Sandbox.open(self.cache, self.report))
