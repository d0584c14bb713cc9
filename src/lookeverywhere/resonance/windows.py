"""The mass windows of a scan, each with its sidebands and the bands beyond them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lookeverywhere.errors import InputError, check_positive

MOST_WINDOWS = 1000


@dataclass(frozen=True)
class Bands:
    """Six rising edges: outer band, sideband, window, sideband, outer band."""

    edges: tuple[float, ...]

    @property
    def low(self) -> float:
        return self.edges[2]

    @property
    def high(self) -> float:
        return self.edges[3]

    def __str__(self) -> str:
        return f"{self.low:.12g} to {self.high:.12g}"


def plan_windows(
    span: Sequence[float], width: float, step: float | None, sideband: float | None, relative: bool
) -> list[Bands]:
    """With `relative`, the lengths are fractions: an edge is 1 + length times the one below."""
    try:
        low, high = map(float, span)
    except (TypeError, ValueError):
        raise InputError(f"range takes the lowest and the highest mass, not {span!r}.") from None
    if not (0 if relative else -math.inf) < low < high < math.inf:
        above = ", above 0" if relative else ""
        raise InputError(f"range must be finite and rising{above}, not {low:g} to {high:g}.")

    def length(name: str, value: float) -> float:
        return math.log1p(check_positive(name, value)) if relative else check_positive(name, value)

    start, stop = (math.log(low), math.log(high)) if relative else (low, high)
    width = length("width", width)
    step = width / 2 if step is None else length("step", step)
    side = width / 2 if sideband is None else length("sideband", sideband)
    steps = (stop - start - width) / step + 1e-6
    if steps < 0:
        raise InputError(f"No window fits between {low:g} and {high:g}. Lower the width.")
    if steps >= MOST_WINDOWS:
        raise InputError(f"That makes more than {MOST_WINDOWS:,} windows. Raise the step.")
    offsets = np.array([-2 * side, -side, 0, width, width + side, width + 2 * side])
    edges = start + step * np.arange(int(steps) + 1)[:, None] + offsets
    # Rounded, so that 2.7 + 3 * 0.2 is 3.3.
    return [
        Bands(tuple(float(f"{edge:.12g}") for edge in row))
        for row in (np.exp(edges) if relative else edges)
    ]
