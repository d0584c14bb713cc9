"""Deal events into data and template by their mass alone, so that both have the same moments.

If the features' density is a polynomial in mass of the degree that is balanced, the two samples
have the same distribution of features, whatever the spectrum. Any search then applies unchanged.
"""

import numpy as np
from scipy import optimize, special

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.resonance.slices import Slices

_PEAK_WIDTH = 0.3  # in widths: the Gaussian for which the sidebands are laid out
_RATIOS = (1.0, 1.5, 2.25)  # template events per data event
_TYPICAL_EXCESS = 2.0  # signal over background in a region, at which the ratios are compared


def balanced_shares(slices: Slices, degree: int) -> tuple[Floats, Floats]:
    """Each slice's shares of data and of template. No slice may be empty."""
    events = slices.events / slices.events[slices.in_window].sum()
    signal = np.exp(-0.5 * (slices.places / _PEAK_WIDTH) ** 2)
    signal /= signal.sum()
    moments = (events[:, None] * slices.moments(degree)).T
    moments /= np.abs(moments).sum(axis=1, keepdims=True)
    each_once = np.tile(np.eye(len(events)), 2)

    def solve(ratio: float, price: float) -> tuple[float, Floats, Floats]:
        """The most signal in the data and least in the template, at a price per data event."""
        solution = optimize.linprog(
            np.concatenate([price * events - signal, signal / ratio]),
            each_once,
            np.ones(len(events)),
            np.hstack([moments, -moments / ratio]),
            np.zeros(degree + 1),
        )
        data, template = np.split(np.clip(solution.x, 0, 1), 2)
        background = events @ data
        on = background + _TYPICAL_EXCESS * signal @ data
        off = ratio * background + _TYPICAL_EXCESS * signal @ template
        return float(counting_deviance(on, off, 1 / (1 + ratio))), data, template

    def best_at(ratio: float) -> tuple[float, Floats, Floats]:
        # Signal over the root of background is greatest at a price of half the gain per event.
        first = _, data, template = solve(ratio, 0.2)
        if not data.any():
            return first
        price = signal @ (data - template / ratio) / (2 * events @ data)
        return max(first, solve(ratio, price), key=lambda outcome: outcome[0])

    return max(map(best_at, _RATIOS), key=lambda outcome: outcome[0])[1:]


def counting_deviance(data: Array, template: Array, data_share: float) -> Floats:
    """The square of Li and Ma's significance, or 0 for a deficit."""
    total = data + template
    terms = special.rel_entr(data, data_share * total)
    terms = terms + special.rel_entr(template, (1 - data_share) * total)
    return np.where(data > data_share * total, 2 * terms, 0.0)


def deal(
    slices: Slices, data: Floats, template: Floats, rng: np.random.Generator
) -> tuple[Ints, Ints, Ints]:
    """The data, the template and the rest, as indices into the slices' events."""
    # Each slice's events get evenly spaced numbers in random order: its shares are met exactly.
    draws = np.concatenate([(rng.permutation(n) + rng.random()) / n for n in slices.events])
    is_data, is_template = draws < data[slices.slice_of], draws >= 1 - template[slices.slice_of]
    is_template &= ~is_data
    rest = ~is_data & ~is_template
    return np.flatnonzero(is_data), np.flatnonzero(is_template), np.flatnonzero(rest)
