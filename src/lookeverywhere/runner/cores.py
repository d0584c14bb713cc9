"""Count the cores, and hold BLAS and OpenMP to one thread, since each core runs its own toy."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from threadpoolctl import ThreadpoolController

from lookeverywhere.errors import check_count

MOST_JOBS = 4096
# A library reads these as it loads, so they reach one that a toy is the first to import.
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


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
one_thread, hold_new_thread = _limit.hold, _limit.hold_new_thread


def check_jobs(jobs: int | None) -> int:
    return available_cores() if jobs is None else check_count("jobs", jobs, most=MOST_JOBS)


def available_cores() -> int:
    """The cores that this process may use, given its affinity and its container's CPU quota."""
    import joblib

    return joblib.cpu_count()
