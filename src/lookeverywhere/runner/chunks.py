"""What a worker does: compute consecutive toys, each from its own random stream."""

import time
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError, ToyError
from lookeverywhere.runner.threads import stop_if_abandoned

# Takes the toy's index and its own random stream; gives numbers of one shape for all toys.
Toy = Callable[[int, np.random.Generator], ArrayLike]


def stream(seed: int, name: str, index: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(name.encode()), index])


@dataclass(frozen=True)
class Chunk:
    """The values of the first toys of `asked`: of all, unless time ran out or one failed."""

    asked: range
    values: Floats
    seconds: float
    error: Exception | None  # of the toy after the last value


@dataclass(frozen=True)
class Series:
    """The toys of one name and seed."""

    name: str
    toy: Toy
    seed: int

    def compute(self, asked: range, time_limit: float) -> Chunk:
        values, done, error = np.empty(0), 0, None
        start = time.perf_counter()
        for index in asked:
            stop_if_abandoned()
            try:
                value = np.asarray(self.toy(index, stream(self.seed, self.name, index)), float)
            except Exception as cause:
                error = self._raised(index, cause)
                break
            if not done:
                values = np.empty((len(asked), *value.shape))
            elif value.shape != values.shape[1:]:
                break  # the next chunk starts with this toy, and shapes are compared by chunk
            values[done] = value
            done += 1
            if time.perf_counter() - start > time_limit:
                break
        is_nan = np.isnan(values[:done])
        if is_nan.any():
            done = int(np.nonzero(is_nan)[0][0])
            error = self.failure(asked[done], "it gave NaN")
        return Chunk(asked, values[:done], time.perf_counter() - start, error)

    def failure(self, index: int, cause: str) -> ToyError:
        return ToyError(
            f"Toy {index} of the {self.name} failed: {cause.rstrip('.')}. "
            "The run stops, because leaving a toy out would bias the result."
        )

    def _raised(self, index: int, cause: Exception) -> Exception:
        if isinstance(cause, InputError | MemoryError):
            cause.add_note(f"Raised by toy {index} of the {self.name}.")
            return cause
        if isinstance(cause, ToyError):  # from the toy's own toys
            error = ToyError(f"In toy {index} of the {self.name}: {cause}")
        else:
            error = self.failure(index, f"{type(cause).__name__}: {cause}")
        error.__cause__ = cause
        return error
