"""The conda environments that the tool itself runs, each installed from its lock on first need."""

import functools
import os
import sys
import threading
from dataclasses import dataclass
from pathlib import Path

from condabuild_tools.core import platforms
from condabuild_tools.core.concurrency import locked
from condabuild_tools.core.errors import InputError, RecipesError, place
from condabuild_tools.core.events import Notice, Report
from condabuild_tools.core.files import digest, remove
from condabuild_tools.toolchain.seals import Seal, is_intact
from condabuild_tools.toolchain.tool_lock import CHANNEL, ToolLock, read_tool_lock
from condabuild_tools.workspace.cache import Cache
from condabuild_tools.workspace.workspace import CHANNELS_FILE, Workspace

SHIPPED_LOCKS = Path(__file__).parent / "locks"
WORKSPACE_LOCKS = "toolchain-locks"
LOCKS_VARIABLE = "RECIPES_TOOLCHAIN_LOCKS"
#: Ends a tool's folder name. Raise it when tools are installed in another way.
_LAYOUT = 2
_checked: set[Path] = set()
_checking = threading.Lock()


@dataclass(frozen=True)
class Tool:
    """One environment. Its lock is read once for each process, so cache keys name what really runs."""

    #: Also the name of its main package.
    name: str
    purpose: str
    #: What `recipes toolchain update` solves.
    specs: tuple[str, ...]
    systems: tuple[str, ...] = ("linux", "osx", "win")

    @functools.cached_property
    def lock_file(self) -> Path | None:
        """The user's own lock, or else the shipped one. A tool that was given other specs has neither."""
        if self not in TOOLS:
            return None
        filename, folder = f"{self.name}.json", own_locks()
        if folder and os.environ.get(LOCKS_VARIABLE) and not folder.is_dir():
            hint = "Unset it, or fill that folder with `recipes toolchain update`."
            raise InputError(f"{LOCKS_VARIABLE} names {folder}, which is not a folder", hint=hint)
        if folder and (folder / filename).exists():
            return folder / filename
        return SHIPPED_LOCKS / filename

    @functools.cached_property
    def lock(self) -> ToolLock:
        return read_tool_lock(self.lock_file) if self.lock_file else ToolLock(self.specs, {})

    def version(self, subdir: str) -> str | None:
        """Return the main package's locked version on a platform, if that is locked."""
        packages = self.lock.platforms.get(subdir, ())
        return next((package.version for package in packages if package.name == self.name), None)

    def lock_hash(self, subdir: str) -> str:
        """Hash a platform's locked packages, or the specs where it has none."""
        hashes = sorted(package.hash for package in self.lock.platforms.get(subdir, ()))
        return digest([subdir, hashes or self.lock.specs])[:8]

    def prefix(self, cache: Cache) -> Path:
        """Return its folder, which is named after its lock so that workspaces can share a cache."""
        return cache.toolchain / f"{self.name}-{self.lock_hash(platforms.native())}-{_LAYOUT}"

    def is_installed(self, cache: Cache) -> bool:
        return is_intact(self.prefix(cache))


CONDA_BUILD = Tool(
    "conda-build",
    "renders and builds meta.yaml; holds libmamba and rattler-build",
    ("python 3.12.*", "conda-build 26.3.0", "conda 26.7.3", "libmambapy 2.5.0", "rattler-build 0.63.0"),
)
BOA = Tool("boa", "--engine boa", ("python 3.12.*", "boa 0.17.0", "conda-build 24.5.1", "conda 24.11.3"))
CCACHE = Tool("ccache", "the compiler cache", ("ccache >=4.10,<5",), ("linux", "osx"))
SCCACHE = Tool("sccache", "--compiler-cache sccache", ("sccache",), ("linux", "osx"))
BUBBLEWRAP = Tool(
    "bubblewrap", "--sandbox and --container, where the machine has no bwrap", ("bubblewrap",), ("linux",)
)
CRANE = Tool("crane", "pulls images for --container", ("crane",), ("linux",))
GIT_LFS = Tool("git-lfs", "git sources with LFS files, where the machine has none", ("git-lfs",))
PINNING = Tool("conda-forge-pinning", "tells conda-forge's selectors from typos", ("conda-forge-pinning",))
CONDA_SMITHY = Tool("conda-smithy", "lint and export", ("python 3.11.*", "conda-smithy 3.57.0"))
# grayskull imports pkg_resources, which later setuptools lack.
GRAYSKULL = Tool(
    "grayskull", "reads Python projects for `new`", ("python 3.12.*", "grayskull 2.7.6", "setuptools <81")
)
AUDITWHEEL = Tool(
    "auditwheel",
    "repairs wheels",
    ("python 3.12.*", "auditwheel 6.6.*", "patchelf >=0.17.2,!=0.18.0"),
    ("linux",),
)
TOOLS = [
    CONDA_BUILD,
    CCACHE,
    SCCACHE,
    BOA,
    BUBBLEWRAP,
    CRANE,
    GIT_LFS,
    AUDITWHEEL,
    PINNING,
    CONDA_SMITHY,
    GRAYSKULL,
]


def own_locks() -> Path | None:
    """Return the folder whose locks win over the shipped ones: the variable's, or else the workspace's."""
    if chosen := os.environ.get(LOCKS_VARIABLE):
        return Path(chosen).expanduser().resolve()
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / CHANNELS_FILE).is_file():
            return folder / WORKSPACE_LOCKS
    return None


def mirror_of(workspace: Workspace) -> str | None:
    """Return the workspace's mirror of the channel that the toolchain comes from, if it names one."""
    channels = workspace.channels
    if mirror := channels.mirrors.get(CHANNEL):
        return mirror if "://" in mirror else (workspace.root / Path(mirror).expanduser()).resolve().as_uri()
    return f"{channels.channel_alias.rstrip('/')}/{CHANNEL}" if channels.channel_alias else None


def program_in(prefix: Path, name: str) -> Path:
    if sys.platform != "win32":
        return prefix / "bin" / name
    places = [prefix / folder / f"{name}.exe" for folder in ("", "Scripts", "Library/bin")]
    return next((place for place in places if place.exists()), places[0])


def provision(tool: Tool, cache: Cache, report: Report, mirror: str | None = None) -> Path:
    """Install the tool unless it is there and undamaged, and return its prefix."""
    prefix = tool.prefix(cache)
    if not is_whole(prefix):
        with locked(prefix, lambda: report(Notice(f"Waiting for another run to install {tool.name}"))):
            if not tool.is_installed(cache):
                # An install counts only once it is sealed, so a killed one starts afresh.
                why = "it was damaged or unfinished" if prefix.exists() else "first use only"
                report(Notice(f"Installing {tool.name} into {prefix} ({why})"))
                remove(prefix)
                _install(tool, prefix, cache, report, mirror)
                # Python rewrites its bytecode as it sees fit.
                Seal.make(prefix, without_suffix=(".pyc",))
    _checked.add(prefix)
    # Paths are baked into an environment, so it must always go by the same one.
    return prefix.resolve()


def is_whole(prefix: Path) -> bool:
    """Its files are looked at once for each process, though several threads ask together."""
    with _checking:
        if prefix not in _checked and is_intact(prefix):
            _checked.add(prefix)
    return prefix in _checked and prefix.exists()


def _install(tool: Tool, prefix: Path, cache: Cache, report: Report, mirror: str | None) -> None:
    from condabuild_tools.toolchain.packages import PackageStore, link
    from condabuild_tools.toolchain.solve import NETWORK_HINT, ToolchainChannel

    channel, hint = ToolchainChannel(cache, mirror, report), NETWORK_HINT
    packages = tool.lock.platforms.get(platforms.native())
    if packages and tool.lock_file:
        hint += f" If {place(tool.lock_file)} is out of date, run `recipes toolchain update {tool.name}`."
    else:
        try:
            packages = channel.solve_here(tool.lock.specs)
        except Exception as error:
            raise RecipesError(f"cannot install {tool.name}: {error}", hint=hint) from error
    urls = {package: channel.url_of(package) for package in packages}
    try:
        seals = PackageStore(cache, channel.client, report).unpacked(urls, f"Downloading {tool.name}")
    except RecipesError as error:
        raise RecipesError(f"cannot install {tool.name}: {error}", hint=hint) from error
    prefix.mkdir(parents=True)
    # Copied, or a build with the same Python would have hard links to the files that we run.
    folders = {package: seal.folder for package, seal in seals.items()}
    link(folders, prefix.resolve(), platforms.native(), copy=True)
