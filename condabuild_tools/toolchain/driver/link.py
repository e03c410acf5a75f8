"""A task's connection to the `recipes` process."""

import json
import os
import queue
import signal
import sys
import threading
from typing import Any

from .messages import TaskRequest


class Link:
    """Takes over standard input and output, so that whatever is printed goes to the log instead."""

    def __init__(self) -> None:
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def receive_request(self) -> TaskRequest:
        request: TaskRequest = json.loads(self._lines.get())
        return request

    def send(self, message: object) -> None:
        self._outgoing.write(json.dumps(message, default=_plain).encode() + b"\n")
        self._outgoing.flush()

    def call(self, name: str, **arguments: object) -> Any:
        """Have the `recipes` process run its handler `name`, and wait for the answer."""
        self.send({"call": name, "arguments": arguments})
        return json.loads(self._lines.get())["answer"]

    def _listen(self) -> None:
        for line in self._incoming:
            self._lines.put(line)
        # The other end is gone, perhaps by `kill -9`: take the build's processes with us.
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)


def _plain(value: object) -> object:
    return sorted(value) if isinstance(value, set | frozenset) else str(value)
