"""Run pseudo-experiments so that the outcome depends on the seed alone."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.runner.checkpoints import Checkpoints
from lookeverywhere.runner.chunks import Series, Toy, stream
from lookeverywhere.runner.cores import available_cores, one_thread
from lookeverywhere.runner.progress import Progress, tell
from lookeverywhere.runner.tally import StopAfter, Tally
from lookeverywhere.runner.threads import Threads, stop_if_abandoned

if TYPE_CHECKING:
    from lookeverywhere.runner.cluster import DaskWorkers

__all__ = ["Runner", "StopAfter", "Toy", "available_cores"]

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Runner:
    seed: int
    jobs: int = 1
    client: Any = None  # of Dask, whose workers then take the place of threads in `run`
    checkpoints: Checkpoints | None = None

    @staticmethod
    def within_toy(rng: np.random.Generator) -> "Runner":
        """A silent runner on the calling thread, for a toy that needs toys of its own."""
        return _InlineRunner(int(rng.integers(2**63)))

    def stream(self, name: str, index: int = 0) -> np.random.Generator:
        """The random stream that belongs to `name` and `index`."""
        return stream(self.seed, name, index)

    def map(self, function: Callable[[Any], Outcome], items: Iterable[Any]) -> list[Outcome]:
        """Apply `function` to `items` on this machine's threads: set-up work, never saved."""
        items = list(items)
        outcomes: dict[int, Outcome] = {}
        with one_thread(), Threads(lambda i: {i: function(items[i])}, self.jobs) as threads:
            for index in range(len(items)):
                threads.submit(index)
            while len(outcomes) < len(items):
                outcomes.update(threads.collect() or {})
        return [outcomes[index] for index in range(len(items))]

    def run(self, name: str, toy: Toy, count: int, *, stop: StopAfter | None = None) -> Floats:
        """The values of toys 0 to `count` - 1, stacked.

        `name` is a plural for users to read, and unique within a verb. Checkpoints are kept under
        it, so a toy's value must not depend on `count`, or on any option that can extend a run.
        """
        tally = Tally(Series(name, toy, self.seed), count, stop)
        with self._advice_on_interrupt():
            if self.checkpoints is None:
                self._complete(tally, keep=lambda start, values: None)
            else:
                with self.checkpoints.open(name) as checkpoint:
                    tally.restore(checkpoint.saved())
                    self._complete(tally, keep=checkpoint.append)
        return tally.values()

    def _complete(self, tally: Tally, keep: Callable[[int, Floats], None]) -> None:
        if tally.is_complete:
            return
        in_flight = 0
        with one_thread(), self._workers(tally.series) as workers, Progress(tally) as progress:
            while not tally.is_complete:
                capacity = 2 * workers.slots  # a worker finds its next chunk waiting
                in_time = int(workers.chunk_seconds / (progress.seconds_per_toy or math.inf))
                while in_flight < capacity and (asked := tally.take(capacity, most=in_time)):
                    # The time limit cuts a chunk short whose toys cost far more than earlier ones.
                    workers.submit(asked, 3 * workers.chunk_seconds)
                    in_flight += 1
                if chunk := workers.collect():
                    in_flight -= 1
                    tally.record(chunk)
                    progress.time(chunk)
                    if len(chunk.values):
                        keep(chunk.asked.start, chunk.values)
                progress.show(workers.slots)

    def _workers(self, series: Series) -> "Threads | DaskWorkers":
        if self.client is None:
            return Threads(series.compute, self.jobs)
        from lookeverywhere.runner.cluster import DaskWorkers

        return DaskWorkers(self.client, series)

    @contextmanager
    def _advice_on_interrupt(self) -> Iterator[None]:
        try:
            yield
        except KeyboardInterrupt:
            if self.checkpoints is None:
                tell(
                    "Interrupted. With --out DIR (out=), a run keeps its toys and can go on later."
                )
            elif self.checkpoints.hold_toys:
                tell(
                    f"Interrupted. The finished toys are saved in {str(self.checkpoints.out)!r}. "
                    "To go on, run the same command again, without --overwrite."
                )
            raise


class _InlineRunner(Runner):
    def map(self, function: Callable[[Any], Outcome], items: Iterable[Any]) -> list[Outcome]:
        stop_if_abandoned()
        return [function(item) for item in items]

    def run(self, name: str, toy: Toy, count: int, *, stop: StopAfter | None = None) -> Floats:
        tally = Tally(Series(name, toy, self.seed), count, stop)
        while not tally.is_complete:
            tally.record(tally.series.compute(tally.take(1, most=count), math.inf))
        return tally.values()
