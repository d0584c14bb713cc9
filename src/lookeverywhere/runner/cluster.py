"""Chunks of toys on the workers of a Dask cluster."""

import logging
import pickle
import threading
import time
import traceback
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, Self

from lookeverywhere.errors import InputError, ToyError, require_extra
from lookeverywhere.runner.chunks import Chunk, Series
from lookeverywhere.runner.cores import check_jobs, one_thread
from lookeverywhere.runner.progress import tell
from lookeverywhere.runner.provenance import other_releases, software_versions
from lookeverywhere.runner.threads import POLL_SECONDS, Abandoned, working_for

require_extra("cluster", "Running on Dask")

import cloudpickle  # noqa: E402
import dask  # noqa: E402
import distributed  # noqa: E402

CONNECT_SECONDS = 10
# Dask gives up on a task that has outlived four workers, which a farm can take at one stroke.
ATTEMPTS = 3
_SAME_SOFTWARE = "The cluster needs the same packages, in the same versions, as this process."


@contextmanager
def connect(scheduler: str, jobs: int | None) -> Iterator[distributed.Client]:
    """A client of the scheduler at this address, or of `jobs` new processes for 'local'."""
    # It would log a traceback for a lost connection, which `DaskWorkers` reports in a line.
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        address = stack.enter_context(_local_cluster(jobs)) if scheduler == "local" else scheduler
        try:
            client = _Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {scheduler!r}: {str(error).rstrip('.')}. Give "
                "'local', tcp://HOST:PORT, or tls://HOST:PORT with the keys in Dask's "
                "configuration (docs/long-runs.md)."
            ) from error
        yield stack.enter_context(client)


class _Client(distributed.Client):
    def start(self, **options: Any) -> None:
        try:
            super().start(**options)
        except Exception:
            self.close()  # left to the garbage collector, this can deadlock the next client
            raise

    def is_deserted(self) -> bool:
        """Whether this is a local cluster whose workers will not come back."""
        return self.cluster is not None and all(
            nanny.status.name in ("closed", "failed") for nanny in self.cluster.workers.values()
        )


@contextmanager
def _local_cluster(jobs: int | None) -> Iterator[distributed.LocalCluster]:
    # Dask sets this variable, which makes every large array take fresh, slow pages from the system.
    settings = {"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}
    with (
        dask.config.set(settings),
        distributed.LocalCluster(
            n_workers=check_jobs(jobs),
            threads_per_worker=1,
            memory_limit=0,  # Dask would pause a worker for good at its share of the memory
            security=True,  # or any user of this machine could run code as us
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            worker_dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            silence_logs=logging.CRITICAL,
            # Ctrl-C reaches the whole process group, and is for the main process to answer.
            preload=["import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"],
        ) as cluster,
    ):
        try:
            yield cluster
        except KeyboardInterrupt:
            for nanny in cluster.workers.values():  # it would give a running toy four seconds
                with suppress(TimeoutError):
                    cluster.sync(nanny.close, timeout=0.2)
            raise


class _Shipment(distributed.WorkerPlugin):
    """A series with its events. The scheduler gives it once to each worker, also to a late one."""

    def __init__(self, series: Series) -> None:
        self.name = f"lookeverywhere-{uuid.uuid4().hex}"
        self.closed = False
        self._versions = software_versions()
        self._series: Series | bytes = cloudpickle.dumps(series)

    def setup(self, worker: distributed.Worker) -> None:
        self._lock = threading.Lock()

    def teardown(self, worker: distributed.Worker) -> None:
        self.closed = True

    def unpack(self) -> Series:
        """Called by a task: in `setup`, a slow import would make the worker look dead."""
        with self._lock:
            if isinstance(self._series, bytes):
                self._refuse_other_versions()
                series: Series = pickle.loads(self._series)
                self._series = series
            return self._series

    def _refuse_other_versions(self) -> None:
        asked, found = self._versions, software_versions()
        if names := other_releases(asked, found):
            listed = "; ".join(f"{name} {found[name]}, not {asked.get(name)}" for name in names)
            raise InputError(
                f"A Dask worker has {listed}, so its toys could differ. {_SAME_SOFTWARE}"
            )


class _Recall(distributed.SchedulerPlugin):
    """Frees a shipment when its client is gone, so that a killed run leaves no events behind."""

    def __init__(self, name: str, client_id: str) -> None:
        self.name = name
        self._client_id = client_id

    def remove_client(self, scheduler: distributed.Scheduler, client: str) -> None:
        if client == self._client_id:
            scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self.name)
            scheduler.loop.add_callback(scheduler.remove_plugin, self.name)


def _compute(shipment_name: str, asked: range, time_limit: float) -> Chunk:
    shipment: Any = distributed.get_worker().plugins[shipment_name]
    series = shipment.unpack()
    try:
        with one_thread(), working_for(shipment):
            chunk = series.compute(asked, time_limit)
    except Abandoned:  # the run is over, or this worker is leaving it
        raise distributed.Reschedule from None
    if chunk.error is not None and chunk.error.__cause__ is not None:
        # As text, since not every exception survives pickling.
        chunk.error.add_note("".join(traceback.format_exception(chunk.error.__cause__)))
        chunk.error.__cause__ = chunk.error.__context__ = None
    return chunk


class DaskWorkers:
    """Computes chunks of `series` on a cluster, with the interface of `Threads`."""

    chunk_seconds = 1.0  # a task costs the scheduler some milliseconds

    def __init__(self, client: distributed.Client, series: Series) -> None:
        self.slots = 1
        self._client = client
        self._name = series.name
        try:
            self._shipment = _Shipment(series)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"The {series.name} cannot be sent to Dask workers: {error}. "
                "Use a classifier that can be pickled, or run on threads."
            ) from error
        self._executor = client.get_executor(pure=False)
        self._finished: SimpleQueue[Future[Chunk]] = SimpleQueue()
        self._tasks: dict[Future[Chunk], tuple[range, float, int]] = {}
        self._counted = -float("inf")
        self._has_waited = False

    def __enter__(self) -> Self:
        try:
            with self._connection():
                self._client.register_plugin(_Recall(self._shipment.name, self._client.id))
                self._ship()
                self._count_slots()
        except Exception as error:  # such as that of a worker that cannot import this module
            self.__exit__()
            if isinstance(error, InputError | ToyError):
                raise
            raise self._cannot_run(error) from error
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Exception), self._connection():  # else `_Recall` does this later
            self._executor.shutdown(wait=False)
            self._client.unregister_worker_plugin(self._shipment.name)
            self._client.unregister_scheduler_plugin(self._shipment.name)

    def submit(self, asked: range, time_limit: float, attempt: int = 1) -> None:
        with self._connection():
            task = self._executor.submit(_compute, self._shipment.name, asked, time_limit)
        self._tasks[task] = asked, time_limit, attempt
        task.add_done_callback(self._finished.put)

    def collect(self) -> Chunk | None:
        with self._connection():
            self._count_slots()
            try:
                task = self._finished.get(timeout=POLL_SECONDS)
            except Empty:
                return None
            asked, time_limit, attempt = self._tasks.pop(task)
            error = task.exception()
        if error is None:
            return task.result()
        if isinstance(error, InputError | MemoryError):
            raise error
        # Dask's executor gives a TypeError if a worker dies just after it has sent a result.
        if attempt < ATTEMPTS and isinstance(error, distributed.KilledWorker | TypeError):
            self.submit(asked, time_limit, attempt + 1)
            return None
        if isinstance(error, distributed.KilledWorker):
            raise ToyError(
                f"Every worker that took toys {asked[0]} to {asked[-1]} of the {self._name} died. "
                "Look in the workers' logs for a crash, or for a lack of memory or time."
            ) from error
        raise self._cannot_run(error) from error

    def _cannot_run(self, error: BaseException) -> InputError:
        return InputError(
            f"Dask cannot run the {self._name}: {type(error).__name__}: {error}. {_SAME_SOFTWARE}"
        )

    def _ship(self) -> None:
        for _ in range(ATTEMPTS - 1):
            with suppress(OSError):  # a worker died just then
                self._client.register_plugin(self._shipment)
                return
        self._client.register_plugin(self._shipment)

    def _count_slots(self) -> None:
        """Batch jobs come and go throughout a run."""
        if time.monotonic() - self._counted > self.chunk_seconds:
            threads = sum(self._client.nthreads().values())
            self.slots, self._counted = max(1, threads), time.monotonic()
            if not threads and isinstance(self._client, _Client) and self._client.is_deserted():
                raise ToyError(
                    "The worker processes have died and cannot be restarted. "
                    "Look for a lack of memory, or run on threads."
                )
            if not threads and not self._has_waited:
                self._has_waited = True
                tell("Waiting for Dask workers to join.")

    @contextmanager
    def _connection(self) -> Iterator[None]:
        try:
            if self._client.status != "running":
                raise ConnectionError
            yield
        except (OSError, CancelledError) as error:
            raise InputError(
                "The connection to the Dask scheduler is lost. With --out (out=), the same "
                "command goes on from the toys saved so far."
            ) from error


def check_client(client: object) -> None:
    if not isinstance(client, distributed.Client) or client.asynchronous:
        raise InputError(f"client must be a blocking distributed.Client, not {client!r}.")
