"""Roots of many increasing functions at once.

SciPy's vectorised root finders need a bracket and spend milliseconds a call, which is more than
a whole fit takes here.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Floats

_MOST_STEPS = 200


def solve(
    increasing: Callable[[Floats], Floats],
    start: ArrayLike,
    *,
    slope: Floats | float = 1.0,
    low: ArrayLike = -np.inf,
    high: ArrayLike = np.inf,
    tolerance: float = 1e-8,
) -> Floats:
    """Where `increasing` crosses zero, or else the nearer of `low` and `high`.

    Secant steps from a guess of the slope, with bisection where they stall. The function and its
    argument should be in units in which 1 is a large change.
    """
    point = np.asarray(start, dtype=float)
    stalled = np.zeros((), bool)
    with np.errstate(all="ignore"):
        value = increasing(point)
        for _ in range(_MOST_STEPS):
            below = value < 0
            low, high = np.where(below, point, low), np.where(below, high, point)
            width, size = high - low, 1 + np.abs(point)
            done = (np.abs(value) <= tolerance) | (width <= tolerance * np.abs(point))
            if done.all():
                break
            secant = point - value / slope
            trusted = (low < secant) & (secant < high) & (np.abs(secant - point) < 10 * size)
            bracketed = width < 20 * size
            fallback = np.where(bracketed, (low + high) / 2, point + np.where(below, size, -size))
            guess = np.where(trusted & ~(stalled & bracketed), secant, fallback)
            guess = np.where(done, point, guess)
            new_value = increasing(guess)
            slope = (new_value - value) / (guess - point)
            stalled = np.abs(new_value) > 0.7 * np.abs(value)
            point, value = guess, new_value
    return point
