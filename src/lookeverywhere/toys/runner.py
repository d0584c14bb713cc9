"""Run pseudo-experiments so that the outcome depends on the seed alone."""

import os
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Bools, Floats
from lookeverywhere.errors import ToyError

# Takes the toy's index and its own random stream; gives numbers of one shape for all toys.
Toy = Callable[[int, np.random.Generator], ArrayLike]


@dataclass(frozen=True)
class StopAfter:
    """End a run with the toy, in index order, that is number `hits` to pass `is_hit`."""

    hits: int
    is_hit: Callable[[Floats], Bools]  # from the values of several toys, one truth value each


@dataclass(frozen=True)
class Runner:
    seed: int
    jobs: int = 1

    @classmethod
    def within_toy(cls, rng: np.random.Generator) -> "Runner":
        """A silent runner on the calling thread, for a toy that needs toys of its own."""
        return cls(int(rng.integers(2**63)))

    def stream(self, name: str, index: int = 0) -> np.random.Generator:
        """The random stream that belongs to `name` and `index`."""
        return np.random.default_rng([self.seed, zlib.crc32(name.encode()), index])

    def map(self, function: Callable[[Any], Any], items: Any) -> list[Any]:
        """Apply `function` to `items` on this machine's threads: set-up work, never saved."""
        if self.jobs == 1:
            return [function(item) for item in items]
        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(function, items))

    def run(self, name: str, toy: Toy, count: int, *, stop: StopAfter | None = None) -> Floats:
        """The values of toys 0 to `count` - 1, stacked. `name` is unique within a run."""
        values: list[Any] = []
        step = count if stop is None else 2 * self.jobs
        for start in range(0, count, step):
            indices = range(start, min(count, start + step))
            values += self.map(lambda index: toy(index, self.stream(name, index)), indices)
            if np.isnan(values).any():
                raise ToyError(f"A pseudo-experiment of '{name}' gave NaN.")
            if stop is not None:
                hits = np.flatnonzero(stop.is_hit(np.array(values, dtype=float)))
                if len(hits) >= stop.hits:
                    return np.array(values[: hits[stop.hits - 1] + 1], dtype=float)
        return np.array(values, dtype=float)


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
