"""Starts tasks in the driver, each in a process of its own, and answers their calls.

conda-build takes over a second to import and cannot be used twice in one process, so a server imports it
once and forks for each task. A task's standard input and output carry JSON lines; its errors are the log.
"""

import contextlib
import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

from condabuild_tools.core import process
from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.events import Report
from condabuild_tools.toolchain import script_environment
from condabuild_tools.toolchain.driver.messages import (
    PROTOCOL,
    WITH_CONDA_BUILD,
    WITHOUT_CONDA_BUILD,
    Failure,
    TaskRequest,
)
from condabuild_tools.toolchain.environments import CONDA_BUILD, program_in, provision
from condabuild_tools.toolchain.sandbox import Sandbox
from condabuild_tools.workspace.cache import Cache

_HERE = Path(__file__).parent
_BOOT = "import sys; sys.path.append(sys.argv.pop(1)); from driver.main import main; main()"

Handlers = Mapping[str, Callable[..., Any]]
Streams = tuple[IO[bytes], IO[bytes], IO[bytes]]


class TaskError(RecipesError):
    """conda-build refused or failed. `kind` is the name of its exception."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure["error"])
        self.kind = failure["kind"]
        self.failure = failure


class Task:
    """The pipes to a running task. While we wait for it, `handlers` answer its calls."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes], handlers: Handlers) -> None:
        self._requests = requests
        self._replies = replies
        self._handlers = handlers

    def run_until(self, call: str) -> Any:
        """Run the task up to that call, and return its arguments. The task then waits for an `answer`."""
        return self._next(stop_at=call)["arguments"]

    def run_to_end(self) -> Any:
        """Run the task to its end, and return its result."""
        return self._next(stop_at=None)["result"]

    def answer(self, value: object) -> None:
        self.send({"answer": value})

    def send(self, message: object) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._requests.write(json.dumps(message, default=str).encode() + b"\n")
            self._requests.flush()

    def close(self) -> None:
        with contextlib.suppress(OSError):
            self._requests.close()
        self._replies.close()

    def _next(self, stop_at: str | None) -> Any:
        for line in self._replies:
            message = json.loads(line)
            if "error" in message:
                raise TaskError(message)
            if message.get("call") == stop_at:
                return message
            self.answer(self._handlers[message["call"]](**message["arguments"]))
        raise TaskError(
            {"error": "conda-build ended without a result; it may have run out of memory", "kind": ""}
        )


class Driver:
    def __init__(self, cache: Cache, report: Report, mirror: str | None = None) -> None:
        self._cache = cache
        self._report = report
        self._mirror = mirror
        self._lock = threading.RLock()
        self._control: socket.socket | None = None
        self._children: list[subprocess.Popen[bytes]] = []

    @property
    def prefix(self) -> Path:
        return provision(CONDA_BUILD, self._cache, self._report, self._mirror)

    def close(self) -> None:
        with self._lock:
            while self._children:
                child = self._children.pop()
                # Leaving the block closes its pipes and waits for it.
                with contextlib.suppress(BrokenPipeError), child:
                    child.kill()
            if self._control:
                self._control.close()
            self._control = None

    def start(self, mode: str, *arguments: str, **options: Any) -> "subprocess.Popen[bytes]":
        """Start a long-lived process of the driver, which `close` ends."""
        home = self._cache.toolchain / "home"
        command = [*self._command(mode), *arguments]
        child = process.start(command, env=script_environment.for_conda(home, {}), cwd=self.prefix, **options)
        # Not under the lock, which is held while the server imports conda-build.
        self._children.append(child)
        return child

    @contextlib.contextmanager
    def task(
        self,
        name: str,
        arguments: Mapping[str, object],
        *,
        folder: Path,
        variables: Mapping[str, str],
        log: process.Log,
        handlers: Handlers,
        sandbox: Sandbox | None = None,
        needs_conda_build: bool = True,
    ) -> Iterator[Task]:
        """Start a task in `folder`. It ends with the block, and so does all that it started."""
        home = folder / "home"
        home.mkdir(parents=True, exist_ok=True)
        env = script_environment.for_conda(home, variables)
        request = TaskRequest(protocol=PROTOCOL, task=name, arguments=arguments, env=env, cwd=str(folder))
        with (
            contextlib.ExitStack() as afterwards,
            self._task_process(folder, env, sandbox, needs_conda_build) as (requests, replies, output),
            contextlib.closing(Task(requests, replies, handlers)) as task,
        ):
            # The log ends only once the process has.
            afterwards.callback(process.copy_lines(output, log).join, timeout=5)
            task.send(request)
            yield task

    def _command(self, mode: str) -> list[str | Path]:
        return [program_in(self.prefix, "python"), "-P", "-c", _BOOT, _HERE, mode]

    @contextlib.contextmanager
    def _task_process(
        self, folder: Path, env: Mapping[str, str], sandbox: Sandbox | None, needs_conda_build: bool
    ) -> Iterator[Streams]:
        # Forking a process that has loaded system frameworks is safe only on Linux.
        if sandbox or sys.platform != "linux":
            command = sandbox.wrap(self._command("task"), folder) if sandbox else self._command("task")
            pipe = subprocess.PIPE
            child = process.start(command, env=env, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe)
            assert child.stdin and child.stdout and child.stderr
            try:
                with process.supervised(child.pid):
                    yield child.stdin, child.stdout, child.stderr
            finally:
                child.wait()
            return
        pid, streams = self._fork(needs_conda_build)
        with process.supervised(pid, is_reaper=True):
            yield streams

    def warm_up(self) -> None:
        """Start importing conda-build, so that it is ready when a task comes."""
        if sys.platform == "linux":
            with self._lock, contextlib.suppress(OSError):
                self._server().send(WITH_CONDA_BUILD)

    def _server(self) -> socket.socket:
        if self._control is None:
            ours, theirs = socket.socketpair()
            with theirs:
                silent, number = subprocess.DEVNULL, theirs.fileno()
                self.start(
                    "serve", str(number), str(process.REAPER), pass_fds=[number], stdin=silent, stdout=silent
                )
            self._control = ours
        return self._control

    def _fork(self, needs_conda_build: bool) -> tuple[int, Streams]:
        with self._lock:
            server = self._server()
            their_in, our_out = os.pipe()
            our_in, their_out = os.pipe()
            log_in, their_log = os.pipe()
            theirs = [their_in, their_out, their_log]
            try:
                socket.send_fds(
                    server, [WITH_CONDA_BUILD if needs_conda_build else WITHOUT_CONDA_BUILD], theirs
                )
                answer = server.recv(32)
            except OSError:
                answer = b""
            for number in theirs:
                os.close(number)
        streams = os.fdopen(our_out, "wb"), os.fdopen(our_in, "rb"), os.fdopen(log_in, "rb")
        if not answer:
            for stream in streams:
                stream.close()
            process.check_not_stopping()
            self.close()
            hint = (
                "Run `recipes clean --only toolchain --all` to have it installed afresh. If you chose its "
                "version, choose another with `recipes toolchain update`."
            )
            raise RecipesError("conda-build could not be started", hint=hint)
        return int(answer), streams
