"""Sharing things between threads and processes."""

import contextlib
import functools
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.process import check_not_stopping

if TYPE_CHECKING:
    import asyncio

Result = TypeVar("Result")

RETRY_DELAYS = (0.5, 2.0, 6.0)
_starting_loop = threading.Lock()


@contextlib.contextmanager
def locked(path: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Hold a lock on `path` across threads and processes. The system frees it if the holder is killed."""
    from filelock import FileLock, Timeout

    path.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{path}.lock")
    has_waited = False
    while not lock.is_locked:
        try:
            lock.acquire(timeout=0.5, poll_interval=0.02)
        except Timeout:
            check_not_stopping()
            if not has_waited:
                has_waited = True
                on_wait()
    try:
        yield
    finally:
        lock.release()


class Once(Generic[Result]):
    """Computes a value once for each key, however many threads ask. A RecipesError is remembered too."""

    def __init__(self) -> None:
        self._locks: dict[object, threading.Lock] = {}
        self._outcomes: dict[object, Result | RecipesError] = {}

    def get(self, key: object, compute: Callable[[], Result]) -> Result:
        with self._locks.setdefault(key, threading.Lock()):
            if key not in self._outcomes:
                try:
                    self._outcomes[key] = compute()
                except RecipesError as error:
                    self._outcomes[key] = error
        outcome = self._outcomes[key]
        if isinstance(outcome, RecipesError):
            raise outcome
        return outcome


@functools.cache
def _loop() -> "asyncio.AbstractEventLoop":
    import asyncio

    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def run_async(coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Wait for one of py-rattler's coroutines. All share a loop that never closes under its threads."""
    import asyncio
    from concurrent.futures import wait

    with _starting_loop:
        future = asyncio.run_coroutine_threadsafe(coroutine, _loop())
    try:
        while not wait([future], timeout=0.2).done:
            check_not_stopping()
        return future.result()
    finally:
        future.cancel()


def with_retries(action: Callable[[], Result], is_final: Callable[[Exception], bool]) -> Result:
    """Try again with back-off, except after an error that waiting cannot fix."""
    for delay in RETRY_DELAYS:
        try:
            return action()
        except Exception as error:
            if is_final(error):
                raise
        time.sleep(delay)
        check_not_stopping()
    return action()
