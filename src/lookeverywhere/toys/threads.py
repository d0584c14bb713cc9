"""Worker threads that Ctrl-C need not wait for, each with BLAS and OpenMP on one thread."""

import ctypes
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from queue import Empty, SimpleQueue
from typing import Any, Self

from threadpoolctl import ThreadpoolController

from lookeverywhere.errors import check_count

MOST_JOBS = 4096
POLL_SECONDS = 0.1
UNWIND_SECONDS = 1.0  # how long Ctrl-C waits for a call into compiled code to return
# A library reads these as it loads, so they reach one that a toy is the first to import.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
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
            for thread in self._threads:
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
            _limit.hold_new_thread()
            with working_for(self):
                while (arguments := self._tasks.get()) and not self.closed:
                    self._outcomes.put(self._function(*arguments))
        except BaseException as error:
            self._outcomes.put(error)


class _Limit:
    """Holds the process's libraries to one thread for as long as anybody needs it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0
        self._undo = ExitStack()

    @contextmanager
    def hold(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._undo.enter_context(_limit_process())
                self._openmp = _libraries(len(sys.modules)).select(user_api="openmp")
            self._holders += 1
        try:
            with self._openmp.limit(limits=1):
                yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._undo.close()

    def hold_new_thread(self) -> None:
        """OpenMP keeps its limit per thread, and a new thread does not inherit it."""
        self._openmp.limit(limits=1)


@contextmanager
def _limit_process() -> Iterator[None]:
    variables = {name: os.environ[name] for name in _THREAD_VARIABLES if name in os.environ}
    loaded = _libraries(len(sys.modules))
    os.environ.update(dict.fromkeys(_THREAD_VARIABLES, "1"))
    try:
        with loaded.select(user_api="blas").limit(limits=1):
            yield
    finally:
        for name in _THREAD_VARIABLES:
            del os.environ[name]
        os.environ.update(variables)
        if not variables:  # libraries that loaded meanwhile get the threads they would have had
            known = {library.filepath for library in loaded.lib_controllers}
            for library in _libraries(len(sys.modules)).lib_controllers:
                if library.filepath not in known:
                    library.set_num_threads(available_cores())


@lru_cache(maxsize=1)
def _libraries(module_count: int) -> Any:
    """The search takes milliseconds, and can find something new only after an import."""
    return ThreadpoolController()


_limit = _Limit()
one_thread = _limit.hold


def check_jobs(jobs: int | None) -> int:
    return available_cores() if jobs is None else check_count("jobs", jobs, most=MOST_JOBS)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
