"""Score tests of many regions at once: does a region's share leave a polynomial in mass?

The regions are the intervals of one feature, or the boxes in two.
"""

import math
from functools import lru_cache

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.resonance.slices import Slices
from lookeverywhere.stats.quantiles import bin_numbers, quantile_edges

Binned = tuple[Ints, int]  # each event's bin, and the number of bins
MOST_PAIRED_FEATURES = 8
# Misfits of this relative size do not count, or the broadest regions of a large sample would
# shorten the sidebands for all. The checks of a candidate deal with them.
_FLOOR = 0.02
_TAILS = np.array([1 / 4096, 1 / 1024, 1 / 256, 1 / 128])
_SINGLE_LEVELS = np.concatenate([_TAILS, np.arange(1, 64) / 64, 1 - _TAILS[::-1]])
_PAIR_LEVELS = np.array([0.02, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.98])
_SAMPLE_FOR_QUANTILES = 30_000


def binned(values: Floats, for_pairs: bool = False) -> Binned:
    some = np.sort(values[:: 1 + len(values) // _SAMPLE_FOR_QUANTILES])
    edges = quantile_edges(some, _PAIR_LEVELS if for_pairs else _SINGLE_LEVELS)
    return bin_numbers(edges, values), len(edges) + 1


def higher_terms(slices: Slices, degree: int, count: int) -> Floats:
    """The polynomials above `degree` that are orthogonal over the events, as (term, slice)."""
    root = np.sqrt(slices.events)
    return np.linalg.qr(root[:, None] * slices.moments(degree + count))[0][:, degree + 1 :].T / root


class MisfitTest:
    """For each of `shapes`, as (shape, slice), beyond a polynomial. No slice may be empty."""

    def __init__(self, slices: Slices, degree: int, shapes: Floats) -> None:
        root = np.sqrt(slices.events)
        basis = np.linalg.qr(root[:, None] * slices.moments(degree))[0]
        left = shapes * root - shapes * root @ basis @ basis.T
        # Weights per slice that cancel the polynomial, and whose squares add up to 1 over events.
        weights = left / (np.linalg.norm(left, axis=1, keepdims=True) + 1e-9) / root
        every = np.ones_like(weights) / slices.events.sum()
        self.slices, self.shapes = slices, len(shapes)
        self.weights = np.concatenate([weights, weights**2, np.abs(weights) / 2, every])

    def sigmas(self, *axes: Binned) -> Floats:
        """|Z| as (shape, region)."""
        cells, shape = self.slices.slice_of, [bins for _, bins in axes]
        for codes, bins in axes:
            cells = cells * bins + codes
        counts = np.bincount(cells, minlength=len(self.slices.events) * math.prod(shape))
        sums = (self.weights @ counts.reshape(len(self.slices.events), -1)).reshape(-1, *shape)
        for bins in shape:
            sums = np.tensordot(sums, _intervals(bins), (1, 1))
        misfit, squares, size, share = sums.reshape(4, self.shapes, -1)
        # In a rare region either estimate of the variance alone can be far too small.
        variance = np.maximum(squares, share) * np.abs(1 - share) + (_FLOOR * size) ** 2
        return np.abs(misfit) / np.sqrt(variance + 1e-12)


@lru_cache(maxsize=128)
def _intervals(bins: int) -> Floats:
    """Runs of 1, 2, 4, ... bins that overlap by half, as (interval, bin)."""
    place, runs, length = np.arange(bins), [], 1
    while length == 1 or length <= bins / 2:
        starts = np.linspace(0, bins - length, 1 + (bins - length) // max(1, length // 2)).round()
        runs.append((place >= starts[:, None]) & (place < starts[:, None] + length))
        length *= 2
    return np.vstack(runs).astype(float)
