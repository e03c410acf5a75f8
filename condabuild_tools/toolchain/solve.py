"""Solves the toolchain's environments. It uses py-rattler, because libmamba is in one of them."""

import os
from collections.abc import Iterable, Sequence

import rattler
from rattler.exceptions import SolverError

from condabuild_tools.core import platforms, specs
from condabuild_tools.core.concurrency import run_async, with_retries
from condabuild_tools.core.errors import InputError, RecipesError
from condabuild_tools.core.package import Package
from condabuild_tools.toolchain.tool_lock import CHANNEL
from condabuild_tools.workspace.cache import Cache

NETWORK_HINT = f"It comes from {CHANNEL}: check the network, or name a mirror in CONDA_CHANNEL_ALIAS."
#: A lock must install on other machines than the one that solved it, so it may assume only this much.
_OLDEST_SYSTEMS = {
    "linux": {"__unix": "0", "__linux": "3.10", "__glibc": "2.17"},
    "osx": {"__unix": "0", "__osx": "11.0"},
    "win": {"__win": "10"},
}
_VERSIONS_SHOWN = 8


class ToolchainChannel:
    """The channel that the toolchain comes from, at the workspace's mirror if it has one."""

    def __init__(self, cache: Cache, mirror: str | None) -> None:
        alias = os.environ.get("CONDA_CHANNEL_ALIAS", "").rstrip("/")
        self._channel = rattler.Channel(mirror or (f"{alias}/{CHANNEL}" if alias else CHANNEL))
        self.client = rattler.Client.default_client()
        self._gateway = rattler.Gateway(cache.indexes / "toolchain", client=self.client)

    def url_of(self, package: Package) -> str:
        return f"{self._channel.base_url.rstrip('/')}/{package.subdir}/{package.filename}"

    def solve_here(self, wanted: Sequence[str]) -> tuple[Package, ...]:
        """Solve for this very machine."""
        present = [each.into_generic() for each in rattler.VirtualPackage.detect()]
        return self._solve(wanted, platforms.native(), present)

    def solve_for(self, wanted: Sequence[str], subdir: str) -> tuple[Package, ...]:
        """Solve for the oldest system of a platform. Raises SolverError where there is no solution."""
        present = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in _OLDEST_SYSTEMS[platforms.system_of(subdir)].items()
        ]
        return self._solve(wanted, subdir, present)

    def newest_version(self, name: str, wanted: str) -> str:
        """Find the newest version of a package that begins with `wanted`; `latest` stands for any."""
        subdirs = [rattler.Subdir(platforms.native()), rattler.Subdir("noarch")]
        try:
            found = with_retries(
                lambda: run_async(self._gateway.query([self._channel], subdirs, [specs.parse(name)], False)),
                lambda _: False,
            )
        except Exception as error:
            raise RecipesError(f"cannot list the versions of {name}: {error}", hint=NETWORK_HINT) from error
        offered = {str(record.version) for records in found for record in records}
        versions = sorted(offered, key=rattler.Version, reverse=True)
        for version in versions:
            if wanted == "latest" or f"{version}.".startswith(f"{wanted}."):
                return version
        hint = f"Its newest are {', '.join(versions[:_VERSIONS_SHOWN])}." if versions else NETWORK_HINT
        raise InputError(f"{CHANNEL} has no {name} {wanted}", hint=hint)

    def _solve(
        self, wanted: Sequence[str], subdir: str, present: Iterable[rattler.GenericVirtualPackage]
    ) -> tuple[Package, ...]:
        def solve() -> list[rattler.RepoDataRecord]:
            return run_async(
                rattler.solve(
                    [self._channel],
                    [specs.parse(spec) for spec in wanted],
                    gateway=self._gateway,
                    platforms=[rattler.Subdir(subdir), rattler.Subdir("noarch")],
                    virtual_packages=list(present),
                )
            )

        records = with_retries(solve, lambda error: isinstance(error, SolverError))
        return tuple(
            Package(CHANNEL, record.subdir, record.file_name, (record.sha256 or record.md5 or b"").hex())
            for record in records
        )
