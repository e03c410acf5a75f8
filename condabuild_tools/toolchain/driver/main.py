"""The driver's entry point: a server that forks tasks, one task alone, or the solver."""

import functools
import gc
import importlib
import os
import runpy
import signal
import socket
import sys
import traceback
from collections.abc import Callable
from typing import NoReturn

from .link import Link
from .messages import PROTOCOL, WITH_CONDA_BUILD

TASKS = {"render": "rendering", "render_v1": "rendering_v1", "build": "building", "test_variables": "testing"}


def main() -> None:
    mode = sys.argv[1]
    if mode == "solve":
        from .solver import serve_solves

        serve_solves()
    elif mode == "serve":
        _serve(socket.socket(fileno=int(sys.argv[2])), runpy.run_path(sys.argv[3])["fork_under_reaper"])
    else:
        _run_task()


@functools.cache
def _load(message: bytes) -> None:
    """Import what a task needs before the fork, so that later ones have it too."""
    gc.disable()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    if message == WITH_CONDA_BUILD:
        for module in TASKS.values():
            importlib.import_module(f".{module}", __package__)
        importlib.import_module(".patches", __package__).load_builtin_plugins()
        importlib.import_module(".fast_rendering", __package__).warm_up()
    else:
        importlib.import_module(".rendering_v1", __package__)
    # Spares every task the collector's walk over, and so the copying of, all that was imported.
    gc.freeze()
    gc.enable()
    # Nobody waits for a task.
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)


def _serve(control: socket.socket, fork_under_reaper: Callable[[], None]) -> None:
    while True:
        message, streams, _, _ = socket.recv_fds(control, 1, 3)
        if not message:
            return
        _load(message)
        if not streams:
            continue
        pid = os.fork()
        if pid == 0:
            os.setpgid(0, 0)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            control.close()
            for target, stream in enumerate(streams):
                os.dup2(stream, target)
                os.close(stream)
            fork_under_reaper()
            _run_task()
        os.setpgid(pid, pid)
        for stream in streams:
            os.close(stream)
        control.sendall(str(pid).encode())


def _run_task() -> NoReturn:
    link = Link()
    try:
        request = link.receive_request()
        if request["protocol"] != PROTOCOL:
            raise RuntimeError("the driver and the `recipes` command are of different releases")
        os.environ.clear()
        os.environ.update(request["env"])
        os.chdir(request["cwd"])
        module = importlib.import_module(f".{TASKS[request['task']]}", __package__)
        outcome: object = {"result": module.run(link, **request["arguments"])}
    except BaseException as error:  # conda-build's modules call sys.exit.
        from .errors import failure_of

        outcome = failure = failure_of(error)
        if failure["kind"] not in ("BuildScriptException", "SystemExit"):
            traceback.print_exc()
    sys.stdout.flush()
    link.send(outcome)
    os._exit(0)
