"""A task's line to the `recipes` process."""

import json
import os
import queue
import signal
import sys
import threading
from typing import Any


class Link:
    """Takes over standard input and output, so that whatever is printed goes to the log instead."""

    def __init__(self) -> None:
        self._incoming = os.fdopen(os.dup(0), "rb")
        self._outgoing = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._messages: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def receive(self) -> dict[str, Any]:
        return self._messages.get()

    def send(self, message: object) -> None:
        self._outgoing.write(json.dumps(message, default=_plain).encode() + b"\n")
        self._outgoing.flush()

    def call(self, name: str, **arguments: object) -> Any:
        self.send({"call": name, "arguments": arguments})
        return self.receive()["answer"]

    def _listen(self) -> None:
        for line in self._incoming:
            self._messages.put(json.loads(line))
        # The other end is gone, perhaps by `kill -9`: take the build's processes with us.
        if sys.platform != "win32":
            os.killpg(0, signal.SIGKILL)
        os._exit(1)


def _plain(value: object) -> object:
    return sorted(value) if isinstance(value, set | frozenset) else str(value)
