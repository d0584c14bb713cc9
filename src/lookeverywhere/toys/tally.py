"""The books of one run: which toys are done, which come next, and where the run ends."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from lookeverywhere.arrays import Bools, Floats
from lookeverywhere.errors import InputError
from lookeverywhere.toys.chunks import Chunk, Series


@dataclass(frozen=True)
class StopAfter:
    """End a run with the toy, in index order, that is number `hits` to pass `is_hit`."""

    hits: int
    is_hit: Callable[[Floats], Bools]  # from the values of several toys, one truth value each


class Tally:
    """Takes chunks in any order, and decides as if the toys had come one by one.

    So neither the toy that ends a run early nor the failure that is reported depends on timing.
    """

    def __init__(self, series: Series, count: int, stop: StopAfter | None) -> None:
        self.series = series
        self.end = count  # no toy from here on is needed
        self.done = 0
        self._count = count
        self._stop = stop
        self._hits = 0
        self._error: Exception | None = None  # of toy `end`
        self._values = np.empty(0)
        self._ready = 0  # all toys before this one are done
        self._ahead: dict[int, int] = {}  # start: stop, of what is done beyond a gap
        self._open: list[tuple[int, int]] = []  # a heap of (start, stop), yet to be handed out

    @property
    def is_complete(self) -> bool:
        return self._ready >= self.end

    @property
    def bytes_per_toy(self) -> int:
        return self._values[:1].nbytes

    def store(self, start: int, values: Floats) -> None:
        values = values[: max(0, self.end - start)]
        if not len(values):
            return
        if not self.done:
            self._allocate(values.shape[1:])
        if values.shape[1:] != self._values.shape[1:]:
            shapes = f"{values.shape[1:]}, and others {self._values.shape[1:]}"
            raise self.series.failure(start, f"it gave numbers of shape {shapes}")
        self._values[start : start + len(values)] = values
        self.done += len(values)
        self._ahead[start] = start + len(values)
        while self._ready in self._ahead and not self.is_complete:
            self._advance(self._ahead.pop(self._ready))

    def open_gaps(self) -> None:
        """Make every toy that is not stored by now available to `take`."""
        starts = sorted(self._ahead)
        gap_starts = [self._ready, *(self._ahead[start] for start in starts)]
        gaps = zip(gap_starts, [*starts, self.end], strict=True)
        self._open = [(start, stop) for start, stop in gaps if start < stop]

    def take(self, most: int, chunks_in_flight: int) -> range:
        """Up to `most` toys to compute next. Empty if more work now would likely be wasted."""
        horizon = self._horizon(chunks_in_flight)
        if not self._open or self._open[0][0] >= horizon:
            return range(0)
        start, stop = heapq.heappop(self._open)
        # Chunks shrink towards the end, so that all workers finish together.
        size = min(most, stop - start, max(1, (horizon - start) // chunks_in_flight))
        self._reopen(start + size, stop)
        return range(start, start + size)

    def record(self, chunk: Chunk) -> None:
        after = chunk.asked.start + len(chunk.values)
        if chunk.error is None:
            self._reopen(after, chunk.asked.stop)
        elif after < self.end:
            self.end, self._error = after, chunk.error
        self.store(chunk.asked.start, chunk.values)

    def values(self) -> Floats:
        if self._error is not None:
            raise self._error
        return self._values if self.end == self._count else self._values[: self.end].copy()

    def _allocate(self, shape: tuple[int, ...]) -> None:
        try:
            self._values = np.empty((self._count, *shape))
        except (MemoryError, ValueError):
            raise InputError(
                f"The values of {self._count:,} {self.series.name} do not fit in memory. "
                "Ask for fewer."
            ) from None

    def _advance(self, stop: int) -> None:
        start, self._ready = self._ready, min(stop, self.end)
        if self._stop is not None:
            hits = np.flatnonzero(self._stop.is_hit(self._values[start : self._ready]))
            needed = self._stop.hits - self._hits
            self._hits += len(hits)
            if len(hits) >= needed:
                self.end, self._error = start + int(hits[needed - 1]) + 1, None

    def _horizon(self, chunks_in_flight: int) -> int:
        if self._stop is None:
            return self.end
        # The run needs a toy for each missing hit for sure, and probably many more.
        needed = self._stop.hits - self._hits
        likely = needed * self._ready // (self._hits + 1)
        return min(self.end, self._ready + max(needed, likely // 4, chunks_in_flight))

    def _reopen(self, start: int, stop: int) -> None:
        if start < stop:
            heapq.heappush(self._open, (start, stop))
