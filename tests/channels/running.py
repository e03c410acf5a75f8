"""Runs `recipes` in a process of its own. It is forked with the imports done, so a run is cheap."""

import errno
import json
import multiprocessing
import os
import signal
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        *("boto3", "filelock", "jinja2", "rattler", "requests"),
        *("condabuild_tools.cli.main", "condabuild_tools.channels.publishing"),
        *("condabuild_tools.cli.channel", "condabuild_tools.release.verify"),
    ]
)
_CHANGES = ("os.rename", "os.remove", "os.rmdir")


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


class Running:
    """`disk_fault` is `("kill" or "full", N)`: it strikes at the Nth change to a file under `folder`."""

    def __init__(self, folder, *arguments, disk_fault=None):
        self._output = tempfile.TemporaryDirectory()
        settings = (
            str(folder),
            [str(each) for each in arguments],
            dict(os.environ),
            self._output.name,
            disk_fault,
        )
        self.process = _PROCESSES.Process(target=_child, args=settings)
        self.process.start()

    def wait(self):
        self.process.join()
        with self._output as folder:
            return Finished(self.process.exitcode, *(Path(folder, name).read_text() for name in ("1", "2")))


def recipes(folder, *arguments, status=0, **settings):
    """`status=None` accepts any."""
    finished = Running(folder, *arguments, **settings).wait()
    assert status in (None, finished.status), f"exit {finished.status}\n{finished.stdout}{finished.stderr}"
    return finished


def _child(folder, arguments, environment, output, disk_fault):
    from condabuild_tools.channels.stores import s3, s3_lease
    from condabuild_tools.cli.main import main
    from condabuild_tools.core import http

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    for number in (1, 2):
        os.dup2(os.open(Path(output, str(number)), os.O_WRONLY | os.O_CREAT), number)
    http.RETRIES, http.BACKOFF_FACTOR = 2, 0
    if "SHORT_WAITS" in environment:
        s3.ATTEMPTS, s3_lease.LEASE_SECONDS = 2, 2.0
    if disk_fault:
        sys.addaudithook(_strike_at(*disk_fault, folder))
    sys.argv = ["recipes", *arguments]
    main()


def _strike_at(kind, step, folder):
    seen = 0

    def hook(event, arguments):
        nonlocal seen
        is_write = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (is_write or event in _CHANGES) and str(arguments[0]).startswith(folder):
            seen += 1
            if kind == "kill" and seen == step:
                os.kill(os.getpid(), signal.SIGKILL)
            if kind == "full" and seen >= step and is_write:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    return hook
