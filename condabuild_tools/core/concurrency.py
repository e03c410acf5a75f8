"""Sharing things between threads and processes."""

import contextlib
import contextvars
import functools
import threading
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from condabuild_tools.core.errors import RecipesError
from condabuild_tools.core.process import check_not_stopping

if TYPE_CHECKING:
    import asyncio

Item = TypeVar("Item")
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


@contextlib.contextmanager
def taking_turn(lock: threading.Lock) -> Iterator[None]:
    """Hold a lock whose holder may be slow. The wait for it ends with Ctrl-C or a time limit."""
    while not lock.acquire(timeout=0.2):
        check_not_stopping()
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
        with taking_turn(self._locks.setdefault(key, threading.Lock())):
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

    with _starting_loop:
        future = asyncio.run_coroutine_threadsafe(coroutine, _loop())
    return outcome_of(future)


def interruptible(action: Callable[[], Result]) -> Result:
    """Run a call that may block for long on a thread of its own, which Ctrl-C need not wait for."""
    return outcome_of(in_thread(action))


def in_thread(action: Callable[[], Result]) -> Future[Result]:
    future: Future[Result] = Future()

    def run() -> None:
        try:
            future.set_result(action())
        except BaseException as error:
            future.set_exception(error)

    future.set_running_or_notify_cancel()
    threading.Thread(target=contextvars.copy_context().run, args=[run], daemon=True).start()
    return future


def outcome_of(future: Future[Result]) -> Result:
    try:
        while not wait([future], timeout=0.2).done:
            check_not_stopping()
        return future.result()
    finally:
        future.cancel()


def in_parallel(action: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Yield the results in order. After a failure no more items are started, as each might stall as well."""
    failures: list[BaseException] = []
    # It carries the job's time limit.
    context = contextvars.copy_context()

    def attempt(item: Item) -> Result:
        if failures:
            raise failures[0]
        try:
            return context.copy().run(action, item)
        except BaseException as error:
            failures.append(error)
            raise

    with ThreadPoolExecutor(threads) as pool:
        yield from pool.map(attempt, items)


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
