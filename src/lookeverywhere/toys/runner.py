"""Run pseudo-experiments so that the outcome depends on the seed alone."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.toys.chunks import Series, Toy, stream
from lookeverywhere.toys.progress import Progress
from lookeverywhere.toys.tally import StopAfter, Tally
from lookeverywhere.toys.threads import Threads, available_cores, one_thread, stop_if_abandoned

__all__ = ["Runner", "StopAfter", "Toy", "available_cores"]

CHUNK_BYTES = 2**21
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Runner:
    seed: int
    jobs: int = 1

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
        tally.open_gaps()
        with (
            one_thread(),
            Threads(tally.series.compute, self.jobs) as workers,
            Progress(name, count, may_stop_early=stop is not None) as progress,
        ):
            _complete(tally, workers, progress)
        return tally.values()


class _InlineRunner(Runner):
    def map(self, function: Callable[[Any], Outcome], items: Iterable[Any]) -> list[Outcome]:
        stop_if_abandoned()
        return [function(item) for item in items]

    def run(self, name: str, toy: Toy, count: int, *, stop: StopAfter | None = None) -> Floats:
        tally = Tally(Series(name, toy, self.seed), count, stop)
        tally.open_gaps()
        while not tally.is_complete:
            tally.record(tally.series.compute(tally.take(_fitting_in_memory(tally), 1), math.inf))
        return tally.values()


def _complete(tally: Tally, workers: Threads, progress: Progress) -> None:
    in_flight = 0
    while not tally.is_complete:
        capacity = 2 * workers.slots  # a worker finds its next chunk waiting
        fitting_in_time = int(workers.chunk_seconds / (progress.seconds_per_toy or math.inf))
        size = max(1, min(fitting_in_time, _fitting_in_memory(tally)))
        while in_flight < capacity and (asked := tally.take(size, capacity)):
            # The time limit cuts a chunk short whose toys cost far more than earlier ones.
            workers.submit(asked, 3 * workers.chunk_seconds)
            in_flight += 1
        if chunk := workers.collect():
            in_flight -= 1
            tally.record(chunk)
            progress.time(chunk)
        progress.show(tally.done, workers.slots)


def _fitting_in_memory(tally: Tally) -> int:
    return max(1, CHUNK_BYTES // (tally.bytes_per_toy or CHUNK_BYTES))
