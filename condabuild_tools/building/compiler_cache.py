"""Puts ccache or sccache behind a build's compilers, without the recipe or its flags changing."""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from condabuild_tools.building import compiler_wrappers
from condabuild_tools.building.options import BuildOptions
from condabuild_tools.core import process
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Notice
from condabuild_tools.core.files import confined
from condabuild_tools.core.job import Job
from condabuild_tools.solving.services import Services
from condabuild_tools.toolchain.environments import CCACHE, SCCACHE, program_in, provision

MAX_SIZE = "20G"
_SLOPPINESS = "include_file_ctime,include_file_mtime,locale"
_COMPILER_PACKAGE = re.compile(r"(gcc|gxx|clang|clangxx|cuda-nvcc|nvcc)[_ -]|(c|cxx)-compiler")


class CompilerCache:
    def __init__(self, program: Path, folder: Path, storage: Path) -> None:
        self._program = program
        self._folder = folder
        self._is_sccache = program.stem == "sccache"
        self._storage = storage / "sccache" if self._is_sccache else storage
        self._statistics = folder / "compiler-cache.log"

    @classmethod
    def for_job(
        cls, job: Job, options: BuildOptions, folder: Path, services: Services
    ) -> "CompilerCache | None":
        """Open the job's cache. There is none if nothing is compiled, and none in the sandbox."""
        choice = options.compiler_cache
        compiles = any(_COMPILER_PACKAGE.match(f"{spec} ") for spec in job.specs("build"))
        if choice == "none" or services.sandboxed or os.name == "nt" or not compiles:
            return None
        tool = SCCACHE if choice == "sccache" else CCACHE
        try:
            prefix = provision(tool, services.cache, services.report, services.toolchain_channel)
        except RecipesError as error:
            services.report(Notice(f"building without a compiler cache: {error}", warning=True))
            return None
        storage = services.cache.compiler if options.reuses_compilations else folder / "compiler-cache"
        return cls(program_in(prefix, tool.name), folder, storage)

    def variables(self, given: Mapping[str, str] | None = None) -> dict[str, str]:
        """Return the variables that configure the cache. A CCACHE_SLOPPINESS in `given` adds to ours."""
        sloppiness = [_SLOPPINESS, (given or {}).get("CCACHE_SLOPPINESS")]
        # A nvcc cannot be wrapped, because build systems find the toolkit from its path.
        launcher = {
            "CMAKE_CUDA_COMPILER_LAUNCHER": str(self._program),
            "COMPILER_LAUNCHER": str(self._program),
        }
        if self._is_sccache:
            return {
                **launcher,
                "SCCACHE_DIR": str(self._storage),
                "SCCACHE_BASEDIRS": str(self._folder),
                "SCCACHE_CACHE_SIZE": os.environ.get("SCCACHE_CACHE_SIZE", MAX_SIZE),
                "SCCACHE_SERVER_UDS": str(self._folder / "sccache.socket"),
                "SCCACHE_IDLE_TIMEOUT": "0",
            }
        return {
            **launcher,
            "CCACHE_DIR": str(self._storage),
            "CCACHE_MAXSIZE": os.environ.get("CCACHE_MAXSIZE", MAX_SIZE),
            "CCACHE_STATSLOG": str(self._statistics),
            # Every job's folder has the same length and layout, so paths relative to it are the same in all.
            "CCACHE_BASEDIR": str(self._folder),
            # The folder is hashed through -fdebug-prefix-map, which holds the package's version.
            "CCACHE_NOHASHDIR": "1",
            # Compilers and headers are linked anew for each job, so their times say nothing.
            "CCACHE_COMPILERCHECK": "%compiler% --version",
            "CCACHE_SLOPPINESS": ",".join(filter(None, sloppiness)),
        }

    def wrap_compilers(self, prefix: Path) -> None:
        confined(prefix / compiler_wrappers.REAL_COMPILERS, self._folder)
        compiler_wrappers.wrap_compilers(self._program, prefix)

    @property
    def wrapping_command(self) -> str:
        """Shell text that does as `wrap_compilers` for the prefix that follows it."""
        return shlex.join([sys.executable, "-I", "-S", compiler_wrappers.__file__, str(self._program)])

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Run sccache's server during the block, in the foreground so that it ends with the job."""
        if not self._is_sccache:
            yield
            return
        env = {**self.variables(), "PATH": os.defpath, "SCCACHE_START_SERVER": "1", "SCCACHE_NO_DAEMON": "1"}
        with process.in_background([self._program], env=env, cwd=self._folder, log=lambda _: None) as server:
            while server.poll() is None and not Path(env["SCCACHE_SERVER_UDS"]).exists():
                time.sleep(0.02)
            yield

    def statistics(self) -> dict[str, int]:
        if self._is_sccache:
            command = [str(self._program), "--show-stats", "--stats-format=json"]
            done = subprocess.run(command, env=self.variables(), capture_output=True, check=False)
            stats = json.loads(done.stdout)["stats"] if done.returncode == 0 else {}
            hits, misses = (
                sum(stats.get(key, {}).get("counts", {}).values()) for key in ("cache_hits", "cache_misses")
            )
        else:
            lines = self._statistics.read_text().splitlines() if self._statistics.exists() else []
            hits = lines.count("direct_cache_hit") + lines.count("preprocessed_cache_hit")
            misses = lines.count("cache_miss")
        return {"hits": hits, "misses": misses} if hits or misses else {}
