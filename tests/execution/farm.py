"""A real scheduler and real workers on 127.0.0.1, each worker with a cache of its own."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.channels.loopback import free_port
from tests.support.waiting import wait_for
from tests.support.workspaces import private_cache

LOOPBACK_ONLY = {
    "PYTHONPATH": str(Path(__file__).with_name("loopback_only")),
    "AWS_EC2_METADATA_DISABLED": "true",
}


class Farm:
    def __init__(self, folder, stack, env, scheme):
        self.folder, self._stack, self._env = folder, stack, {**os.environ, **LOOPBACK_ONLY, **env}
        port = free_port()
        self.address = f"{scheme}://127.0.0.1:{port}"
        options = f"--host 127.0.0.1 --port {port} --no-dashboard --dashboard-address 127.0.0.1:0".split()
        options += ["--protocol", "tls" if scheme == "dask+tls" else "tcp"]
        self.scheduler = self._start("scheduler", ["distributed.cli.dask_scheduler", *options], {})

    def add_workers(self, **variables_by_name):
        """Returns their processes, once all have joined."""
        started = {}
        for name, variables in variables_by_name.items():
            cache = private_cache(self.folder / f"cache-{name}")
            words = ["condabuild_tools", "worker", self.address, "--name", name, "-j", "1"]
            started[name] = self._start(name, words, {"RECIPES_CACHE_DIR": str(cache), **variables})
        for name, process in started.items():
            log = self.folder / f"{name}.log"
            wait_for(
                lambda log=log, process=process: "joined" in log.read_text() or process.poll() is not None
            )
            assert process.poll() is None, log.read_text()
        return started

    def _start(self, name, words, variables):
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / f"{name}.log").open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-m", *words],
                cwd=self.folder,
                env=self._env | variables,
                stdout=log,
                stderr=log,
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process


@contextmanager
def running_farm(folder, env=None, scheme="dask"):
    with ExitStack() as stack:
        yield Farm(folder, stack, env or {}, scheme)
