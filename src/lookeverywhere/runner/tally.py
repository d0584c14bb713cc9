"""The state of one run: which toys are done, which come next, and where the run ends."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from lookeverywhere.arrays import Bools, Floats, Ints
from lookeverywhere.errors import InputError
from lookeverywhere.runner.chunks import Chunk, Series

CHUNK_BYTES = 2**21


@dataclass(frozen=True)
class StopAfter:
    """End a run with the toy, in index order, that brings the number of hits to `hits`."""

    hits: int
    is_hit: Callable[[Floats], Bools | Ints]  # from several toys' values, the hits of each


class Tally:
    """Takes chunks in any order, and decides as if the toys had come one by one.

    So neither the toy that ends a run early nor the failure that is reported depends on timing.
    """

    def __init__(self, series: Series, count: int, stop: StopAfter | None) -> None:
        self.series = series
        self.end = count  # no toy from here on is needed
        self.done = 0
        self.count = count
        self.stop = stop
        self._hits = 0
        self._error: Exception | None = None  # of toy `end`
        self._values = np.empty(0)
        self._ready = 0  # all toys before this one are done
        self._is_done = np.empty(0, bool)
        self._open = [(0, count)]  # a heap of (start, stop), yet to be handed out

    @property
    def is_complete(self) -> bool:
        return self._ready >= self.end

    def restore(self, saved: Iterable[tuple[int, Floats]]) -> None:
        """Take up an earlier run's chunks, each a first index and values, before any `take`."""
        for start, values in saved:
            self._store(start, values)
        if self.done:
            edges = np.flatnonzero(np.diff(self._is_done[: self.end], prepend=True, append=True))
            self._open = [(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]

    def take(self, chunks_in_flight: int, *, most: int) -> range:
        """The next toys, up to `most` but at least one. Empty if they would likely be wasted."""
        horizon = self._horizon(chunks_in_flight)
        if not self._open or self._open[0][0] >= horizon:
            return range(0)
        start, stop = heapq.heappop(self._open)
        # Chunks shrink towards the end, so that all workers finish together.
        share = (horizon - start) // chunks_in_flight
        in_memory = CHUNK_BYTES // (self._values[:1].nbytes or CHUNK_BYTES)
        size = max(1, min(most, share, in_memory, stop - start))
        self._reopen(start + size, stop)
        return range(start, start + size)

    def record(self, chunk: Chunk) -> None:
        after = chunk.asked.start + len(chunk.values)
        if chunk.error is None:
            self._reopen(after, chunk.asked.stop)
        elif after < self.end:
            self.end, self._error = after, chunk.error
        self._store(chunk.asked.start, chunk.values)

    def values(self) -> Floats:
        if self._error is not None:
            raise self._error
        return self._values if self.end == self.count else self._values[: self.end].copy()

    def _store(self, start: int, values: Floats) -> None:
        values = values[: max(0, self.end - start)]
        if not len(values):
            return
        if not self.done:
            self._allocate(values.shape[1:])
        if values.shape[1:] != self._values.shape[1:]:
            shapes = f"{values.shape[1:]}, and others {self._values.shape[1:]}"
            raise self.series.failure(start, f"it gave numbers of shape {shapes}")
        self._values[start : start + len(values)] = values
        self._is_done[start : start + len(values)] = True
        self.done += len(values)
        if self._is_done[self._ready] and not self.is_complete:
            self._advance(self._ready + int(np.argmin(self._is_done[self._ready :])))

    def _allocate(self, shape: tuple[int, ...]) -> None:
        try:
            self._values = np.empty((self.count, *shape))
            self._is_done = np.zeros(self.count + 1, bool)  # the last stays false, for argmin
        except (MemoryError, ValueError):
            raise InputError(
                f"The values of {self.count:,} {self.series.name} do not fit in memory. "
                "Ask for fewer."
            ) from None

    def _advance(self, stop: int) -> None:
        start, self._ready = self._ready, min(stop, self.end)
        if self.stop is not None:
            hits = self._hits + np.cumsum(self.stop.is_hit(self._values[start : self._ready]))
            self._hits = int(hits[-1])
            if self._hits >= self.stop.hits:
                self.end = start + int(np.searchsorted(hits, self.stop.hits)) + 1
                self._error = None

    def _horizon(self, chunks_in_flight: int) -> int:
        if self.stop is None:
            return self.end
        # Toys past the last hit needed are wasted. So estimate how many more toys the missing hits
        # will take, from their rate so far, and hand out only a quarter of those.
        likely = (self.stop.hits - self._hits) * self._ready // (self._hits + 1)
        return min(self.end, self._ready + max(likely // 4, chunks_in_flight))

    def _reopen(self, start: int, stop: int) -> None:
        if start < stop:
            heapq.heappush(self._open, (start, stop))
