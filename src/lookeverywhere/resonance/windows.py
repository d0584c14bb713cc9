"""What a scan is asked to do: its windows, its masks and the range that it must not see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError, check_positive

MOST_WINDOWS = 1000

Interval = tuple[float, float]


@dataclass(frozen=True)
class Plan:
    """Intervals are in mass. `reach` is in position: mass, or if `relative` its logarithm."""

    windows: tuple[Interval, ...]
    masks: tuple[Interval, ...]
    reach: float | None  # of each sideband; None leaves it to the data
    relative: bool
    blind: bool
    blind_range: Interval | None  # also among the masks
    settings: dict[str, Any]  # the options, as a result records them

    @classmethod
    def of(
        cls,
        span: Sequence[float],
        width: float | Sequence[float],
        step: float | None = None,
        sideband: float | None = None,
        relative: bool = False,
        mask: Any = None,
        blind: bool = False,
        blind_range: Any = None,
    ) -> "Plan":
        """With `relative`, the lengths are fractions: an edge is 1 + length times the one below."""
        low, high = checked_interval("range", span)
        if not (0 if relative else -math.inf) < low < high < math.inf:
            above = ", above 0" if relative else ""
            raise InputError(f"range must be finite and rising{above}, not {low:g} to {high:g}.")

        def length(name: str, value: Any) -> float:
            checked = check_positive(name, value)
            return math.log1p(checked) if relative else checked

        start, stop = (math.log(low), math.log(high)) if relative else (low, high)
        asked: Any = width if np.iterable(width) and not isinstance(width, str) else [width]
        widths = sorted({length("width", one) for one in asked})
        if not widths:
            raise InputError("width is empty. Give at least one.")
        windows: list[Interval] = []
        for one in widths:
            stride = one / 2 if step is None else length("step", step)
            steps = (stop - start - one) / stride + 1e-6
            if steps < 0:
                raise InputError(f"No window fits between {low:g} and {high:g}. Lower the width.")
            if len(windows) + steps >= MOST_WINDOWS:
                raise InputError(f"That makes more than {MOST_WINDOWS:,} windows. Raise the step.")
            # The last window ends where the range does.
            offsets = np.minimum(
                stride * np.arange(math.ceil(steps - 2e-6) + 1), stop - start - one
            )
            edges = start + offsets[:, None] + [0, one]
            # Rounded, so that 2.7 + 3 * 0.2 is 3.3.
            masses = np.exp(edges) if relative else edges
            windows += [(float(f"{lower:.12g}"), float(f"{upper:.12g}")) for lower, upper in masses]
        # A band for the template, and one as wide beyond it for the balance and the closure.
        reach = None if sideband is None else 2 * length("sideband", sideband)
        hidden = None if blind_range is None else checked_interval("blind_range", blind_range)
        masks, sizes = _checked_masks(mask), sorted(set(map(float, asked)))
        settings = {
            "range": [low, high],
            "width": sizes if sizes[1:] else sizes[0],
            "step": step,
            "sideband": sideband,
            "relative": relative,
            "mask": masks or None,
            "blind": blind,
            "blind_range": hidden,
        }
        every = (*masks, *filter(None, [hidden]))
        return cls(tuple(windows), every, reach, relative, blind, hidden, settings)

    def extent(self, widths: float) -> Interval:
        """The masses up to so many of the largest widths beyond the windows."""
        ends = position_of(np.array(self.windows), self.relative)
        margin = widths * np.ptp(ends, axis=1).max()
        return float(self.mass_at(ends.min() - margin)), float(self.mass_at(ends.max() + margin))

    def positions(self, masses: Interval) -> Interval:
        low, high = position_of(np.array(masses), self.relative).tolist()
        return low, high

    def widened(self, masses: Interval, share: float) -> Interval:
        """By that share of its length at each end."""
        low, high = self.positions(masses)
        margin = share * (high - low)
        return float(self.mass_at(low - margin)), float(self.mass_at(high + margin))

    def mass_at(self, position: Any) -> Any:
        return np.exp(position) if self.relative else position


def position_of(mass: Floats, relative: bool) -> Floats:
    return np.log(np.maximum(mass, np.finfo(float).tiny)) if relative else mass


def checked_interval(name: str, interval: Any) -> Interval:
    try:
        low, high = np.asarray(interval, float).tolist()
        if low < high:
            return float(low), float(high)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"{name} takes two rising masses, the lowest and the highest, not {interval!r}."
    )


def _checked_masks(mask: Any) -> list[Interval]:
    """From pairs, or from their ends in one flat list."""
    try:
        pairs = np.reshape(np.asarray([] if mask is None else mask, float), (-1, 2)).tolist()
    except (TypeError, ValueError):
        raise InputError(f"mask takes pairs of masses, as in [(2.9, 3.3)], not {mask!r}.") from None
    return [checked_interval("mask", pair) for pair in pairs]
