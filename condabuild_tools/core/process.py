"""Runs programs so that none outlives us, however we end."""

import contextlib
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from condabuild_tools.core.errors import RecipesError

Log = Callable[[str], None]

# The shell's standard input is a pipe from us. It closes even on `kill -9`, and the group then ends itself.
_LIFELINE = 'exec 3<&0 </dev/null; (read _ <&3; kill -9 0) >/dev/null 2>&1 & exec "$@" 3<&-'
_MAX_LINE = 1 << 16

_groups: set[int] = set()
_stopping = threading.Event()


class Interrupted(BaseException):
    """Unwinds a worker thread after Ctrl-C. Not an Exception, so that nothing records it as a failure."""


def check_not_stopping() -> None:
    if _stopping.is_set():
        raise Interrupted


def stop_all() -> None:
    _stopping.set()
    for pid in list(_groups):
        _kill_group(pid)


@contextlib.contextmanager
def supervised(pid: int) -> Iterator[None]:
    """End the process group that `pid` leads when the block ends or `stop_all` is called."""
    _groups.add(pid)
    try:
        check_not_stopping()
        yield
    finally:
        _kill_group(pid)
        _groups.discard(pid)
        check_not_stopping()


def _kill_group(pid: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def start(command: Sequence[str | Path], **options: Any) -> "subprocess.Popen[bytes]":
    """Start a process in a group of its own. Not a session of its own: that would escape `nice`."""
    check_not_stopping()
    if sys.platform != "win32":
        options["process_group"] = 0
    return subprocess.Popen([str(part) for part in command], **options)


def copy_lines(stream: IO[bytes], log: Log) -> threading.Thread:
    def copy() -> None:
        with stream:
            for line in iter(lambda: stream.readline(_MAX_LINE), b""):
                # Keep draining on a full disk, or the writer would block for ever.
                with contextlib.suppress(OSError, ValueError):
                    log(line.decode(errors="replace").rstrip("\r\n"))

    thread = threading.Thread(target=copy, daemon=True)
    thread.start()
    return thread


@contextlib.contextmanager
def in_background(
    command: Sequence[str | Path], *, env: Mapping[str, str], cwd: Path, log: Log
) -> Iterator["subprocess.Popen[bytes]"]:
    """The process, and all that it started, ends with the block. Each line of its output goes to `log`."""
    guarded = command if sys.platform == "win32" else ["/bin/sh", "-c", _LIFELINE, "sh", *command]
    pipe = subprocess.PIPE
    process = start(guarded, env=env, cwd=cwd, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT)
    assert process.stdin and process.stdout
    reader = copy_lines(process.stdout, log)
    with process.stdin, supervised(process.pid):
        yield process
    process.wait()
    reader.join(timeout=5)


def run(command: Sequence[str | Path], *, env: Mapping[str, str], cwd: Path, log: Log) -> int:
    with in_background(command, env=env, cwd=cwd, log=log) as process:
        return process.wait()


def capture(
    command: Sequence[str | Path], *, env: Mapping[str, str], cwd: Path
) -> "subprocess.CompletedProcess[str]":
    """Run a command that prints data, and so cannot share the log."""
    pipe = subprocess.PIPE
    process = start(command, env=env, cwd=cwd, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe)
    with process, supervised(process.pid):
        out, err = (text.decode(errors="replace") for text in process.communicate())
    return subprocess.CompletedProcess(command, process.returncode, out, err)


def output_of(
    command: Sequence[str | Path], *, cwd: Path | None = None, timeout: float = 120, or_stderr: bool = False
) -> str:
    """Run a short, trusted command such as `nvcc --version`, and return what it prints."""
    words = [str(part) for part in command]
    try:
        done = subprocess.run(words, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RecipesError(f"`{words[0]}` could not be run: {error}") from error
    if done.returncode:
        raise RecipesError(f"`{' '.join(words)}` failed: {done.stderr.decode(errors='replace').strip()}")
    return (done.stdout or (done.stderr if or_stderr else b"")).decode(errors="replace")
