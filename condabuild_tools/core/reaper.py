"""On Linux, a parent that adopts all of a program's orphans, and kills them when the program ends.

A daemon leaves its process group, but cannot leave this parent. The file runs as a script before each
command and is loaded by the driver, so it imports little, and nothing of ours.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` adds enums, and 3 ms to each command.
import ctypes
import os
import sys

_PR_SET_CHILD_SUBREAPER = 36


def fork_under_reaper() -> None:
    """Return only in a new child. This process stays as its parent, until it ends or SIGTERM comes."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    awaited = {signal.SIGTERM, signal.SIGCHLD}
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    if not (child := os.fork()):
        os.setpgid(0, 0)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return
    status = None
    while status is None:
        status = -signal.SIGTERM if signal.sigwait(awaited) == signal.SIGTERM else _reap(child)
    # The children of those that are killed become ours in turn.
    while killed := [pid for pid in _children() if _kill(pid)]:
        for pid in killed:
            os.waitpid(pid, 0)
    os._exit(128 - status if status < 0 else status)


def _reap(child: int) -> int | None:
    """Collect those that have ended, and return the child's exit status if it is among them."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == child:
            return os.waitstatus_to_exitcode(ended[1])
    return None


def _children() -> list[int]:
    found = []
    for name in filter(str.isdecimal, os.listdir("/proc")):  # noqa: PTH208
        try:
            os.waitid(os.P_PID, int(name), os.WEXITED | os.WNOHANG | os.WNOWAIT)
        except ChildProcessError:
            continue
        found.append(int(name))
    return found


def _kill(pid: int) -> bool:
    try:
        os.kill(pid, signal.SIGKILL)
    except PermissionError:
        return False
    return True


if __name__ == "__main__":
    fork_under_reaper()
    # Python ignores these, which the command would inherit.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    # The command gets the variables whose names start with this prefix, without it.
    prefix, *command = sys.argv[1:]
    env = {name.removeprefix(prefix): value for name, value in os.environ.items() if name.startswith(prefix)}
    os.execve(command[0], command, env)
