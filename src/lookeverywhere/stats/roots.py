"""Bisection, for whole arrays of equations at once."""

from collections.abc import Callable
from typing import Any

import numpy as np


def bisect(rising: Callable[[Any], Any], low: Any, high: Any, steps: int = 32) -> Any:
    """Where `rising` passes 0, or else the nearer end. It may have jumps and infinities."""
    for _ in range(steps):
        middle = (low + high) / 2
        is_past = rising(middle) > 0
        low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
    return (low + high) / 2
