"""Worker threads that Ctrl-C need not wait for."""

import ctypes
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from queue import Empty, SimpleQueue
from typing import Any, Self

from lookeverywhere.runner.cores import hold_new_thread

POLL_SECONDS = 0.1
UNWIND_SECONDS = 1.0  # how long Ctrl-C waits for a call into compiled code to return
_this_thread = threading.local()


class Abandoned(BaseException):
    """Unwinds a worker thread whose results nobody waits for any more."""


@contextmanager
def working_for(owner: Any) -> Iterator[None]:
    """Make `stop_if_abandoned` raise in this thread once `owner.closed` is true."""
    _this_thread.owner = owner
    try:
        yield
    finally:
        del _this_thread.owner


def stop_if_abandoned() -> None:
    if hasattr(_this_thread, "owner") and _this_thread.owner.closed:
        raise Abandoned


class Threads:
    """Call `function` on threads, and collect what it returns in the order of finishing.

    The threads are daemons. Those of `concurrent.futures` are joined when Python exits, which
    would make Ctrl-C wait for a toy that takes minutes.
    """

    chunk_seconds = 0.1

    def __init__(self, function: Callable[..., Any], slots: int) -> None:
        self.slots = slots
        self.closed = False
        self._function = function
        self._tasks: SimpleQueue[tuple[Any, ...]] = SimpleQueue()
        self._outcomes: SimpleQueue[Any] = SimpleQueue()
        self._threads: list[threading.Thread] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        self.closed = True
        for _thread in self._threads:
            self._tasks.put(())  # wakes a thread that waits for work
        if error_type is KeyboardInterrupt:
            self._interrupt()
        else:
            for thread in filter(threading.Thread.is_alive, self._threads):
                thread.join()

    def submit(self, *arguments: Any) -> None:
        self._tasks.put(arguments)
        if len(self._threads) < self.slots:
            self._threads.append(threading.Thread(target=self._work, daemon=True))
            self._threads[-1].start()

    def collect(self) -> Any:
        """The next outcome, or None if there is none within a moment."""
        try:
            outcome = self._outcomes.get(timeout=POLL_SECONDS)
        except Empty:
            return None
        if isinstance(outcome, BaseException):
            raise outcome
        return outcome

    def _interrupt(self) -> None:
        """Pass Ctrl-C on, since Python aborts if it exits while a thread is busy in JAX."""
        for thread in self._threads:
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(thread.ident or 0), ctypes.py_object(SystemExit)
            )
        deadline = time.monotonic() + UNWIND_SECONDS
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join(deadline - time.monotonic())

    def _work(self) -> None:
        try:
            hold_new_thread()
            with working_for(self):
                while (arguments := self._tasks.get()) and not self.closed:
                    self._outcomes.put(self._function(*arguments))
        except BaseException as error:
            self._outcomes.put(error)
