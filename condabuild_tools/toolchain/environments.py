"""The conda environments that the tool itself runs, each installed on first need."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.core import platforms
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import digest, remove
from condabuild_tools.workspace.cache import Cache

CHANNEL = "conda-forge"
_COMPLETE = ".complete"


@dataclass(frozen=True)
class Tool:
    name: str
    purpose: str
    specs: tuple[str, ...]

    def prefix(self, cache: Cache) -> Path:
        """Named after its specs, so that releases with other pins can share a cache."""
        return cache.toolchain / f"{self.name}-{digest([platforms.native(), self.specs])[:8]}"

    def is_installed(self, cache: Cache) -> bool:
        return (self.prefix(cache) / _COMPLETE).exists()


CONDA_BUILD = Tool(
    "conda-build",
    "renders and builds meta.yaml; holds libmamba and rattler-build",
    ("python 3.12.*", "conda-build 26.3.0", "conda 26.7.3", "libmambapy 2.5.0", "rattler-build 0.63.0"),
)
BOA = Tool("boa", "--engine boa", ("python 3.12.*", "boa 0.17.0", "conda-build 24.5.1", "conda 24.11.3"))
CCACHE = Tool("ccache", "the compiler cache", ("ccache >=4.10,<5",))
SCCACHE = Tool("sccache", "--compiler-cache sccache", ("sccache",))
BUBBLEWRAP = Tool("bubblewrap", "--sandbox, where the machine has no bwrap", ("bubblewrap",))
GIT_LFS = Tool("git-lfs", "git sources with LFS files, where the machine has none", ("git-lfs",))
PINNING = Tool("conda-forge-pinning", "tells conda-forge's selectors from typos", ("conda-forge-pinning",))
CONDA_SMITHY = Tool("conda-smithy", "lint and export", ("python 3.11.*", "conda-smithy 3.57.0"))
# grayskull imports pkg_resources, which later setuptools lack.
GRAYSKULL = Tool(
    "grayskull", "reads Python projects for `new`", ("python 3.12.*", "grayskull 2.7.6", "setuptools <81")
)
AUDITWHEEL = Tool(
    "auditwheel", "repairs wheels", ("python 3.12.*", "auditwheel 6.6.*", "patchelf >=0.17.2,!=0.18.0")
)
TOOLS = [CONDA_BUILD, CCACHE, SCCACHE, BOA, BUBBLEWRAP, GIT_LFS, AUDITWHEEL, PINNING, CONDA_SMITHY, GRAYSKULL]


def program_in(prefix: Path, name: str) -> Path:
    if sys.platform != "win32":
        return prefix / "bin" / name
    places = [prefix / folder / f"{name}.exe" for folder in ("", "Scripts", "Library/bin")]
    return next((place for place in places if place.exists()), places[0])


def provision(tool: Tool, cache: Cache, report: Report, channel_url: str | None = None) -> Path:
    """The tool's prefix. An install counts only once marked complete, so a killed one starts afresh."""
    prefix = tool.prefix(cache)
    if not tool.is_installed(cache):
        with locked(prefix, lambda: report(Notice(f"Waiting for another run to install {tool.name}"))):
            if not tool.is_installed(cache):
                remove(prefix)
                _install(tool, prefix, cache, report, channel_url or _default_channel_url())
                (prefix / _COMPLETE).touch()
    # Paths are baked into an environment, so it must always go by the same one.
    return prefix.resolve()


def _default_channel_url() -> str:
    mirror = os.environ.get("CONDA_CHANNEL_ALIAS")
    return f"{mirror.rstrip('/')}/{CHANNEL}" if mirror else CHANNEL


def _install(tool: Tool, prefix: Path, cache: Cache, report: Report, channel_url: str) -> None:
    import rattler
    from rattler.exceptions import SolverError

    from condabuild_tools.core import specs
    from condabuild_tools.core.concurrency import run_async, with_retries
    from condabuild_tools.core.package import Package
    from condabuild_tools.toolchain.packages import PackageStore, link

    report(Notice(f"Installing {tool.name} into {prefix} (first use only)"))
    client = rattler.Client.default_client()

    def solve() -> list[rattler.RepoDataRecord]:
        return run_async(
            rattler.solve(
                [channel_url],
                [specs.parse(spec) for spec in tool.specs],
                gateway=rattler.Gateway(cache.indexes / "toolchain", client=client),
                virtual_packages=rattler.VirtualPackage.detect(),
            )
        )

    try:
        records = with_retries(solve, lambda error: isinstance(error, SolverError))
    except Exception as error:
        hint = f"It comes from {CHANNEL}: check the network, or name a mirror in CONDA_CHANNEL_ALIAS."
        raise RecipesError(f"cannot install {tool.name}: {error}", hint=hint) from error
    urls = {
        Package(
            CHANNEL, record.subdir, record.file_name, (record.sha256 or record.md5 or b"").hex()
        ): record.url
        for record in records
    }
    folders = PackageStore(cache, client, report).unpacked(urls, f"Downloading {tool.name}")
    prefix.mkdir(parents=True)
    link(folders, prefix.resolve(), platforms.native())
