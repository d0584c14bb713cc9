"""A prior that favours the regions in which the pooled events form a bump.

A narrow signal shows twice: as too many data events beside the template, and as too many events
of both kinds beside a smooth density. The second needs no marks, so it may steer the prior of a
test of the first. A bump of the background itself wastes prior, but cannot fake an excess.
"""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.methods.kernel.grid import Axis, shape_of, weighted_sums

_PLAIN_SHARE = 0.3  # of the prior, which bounds the loss for a signal that is no bump
_EXPECTED_SIGMAS = 2.7  # of the bump of a signal that is just detectable, at equal sample sizes
_MOST_SIGMAS = 3.6  # the cap keeps the background's own bumps from taking the whole prior
_SMOOTHING = 0.65  # the Gaussian width, in square roots of the number of bins
_TINY = np.float32(1e-6)


def favour_bumps(priors: Floats, events: Ints, axes: Sequence[Axis], data_share: float) -> Floats:
    """The regions' `priors`, reweighted and still summing to 1."""
    if len(axes) == 1:
        return priors  # quantile bins have made the density flat
    counts = events.astype(np.float32)
    smooth = _smooth_counts(counts.reshape(shape_of(axes))).ravel()
    sigmas = weighted_sums(counts - smooth, [axis.profiles for axis in axes])
    variances = weighted_sums((counts + smooth) / 2, [axis.profiles**2 for axis in axes])
    sigmas /= np.sqrt(variances + 1)
    # Where the smooth density fits badly, a bump has to stand out from the other misfits.
    median, upper = np.quantile(sigmas[:: 1 + len(sigmas) // 50_000 * 2], [0.5, 0.84])
    sigmas /= max(1.0, float(upper - median))
    # The more of the pool is template, the less of the signal shows in it.
    expected = _EXPECTED_SIGMAS * min(1.2, math.sqrt(data_share / (1 - data_share)))
    favoured = priors * np.exp(expected * np.clip(sigmas, -_MOST_SIGMAS, _MOST_SIGMAS))
    return _PLAIN_SHARE * priors + (1 - _PLAIN_SHARE) / float(favoured.sum()) * favoured


def _smooth_counts(counts: Array) -> Floats:
    """A product of one factor per pair of axes (of two axes, per axis), and a smooth factor.

    The first come from iterative proportional fitting.
    """
    fitted, axes = np.ones_like(counts), list(range(counts.ndim))
    for kept in 2 * [list(pair) for pair in combinations(axes, min(2, counts.ndim - 1))]:
        ratio = np.einsum(counts, axes, kept) / (np.einsum(fitted, axes, kept) + _TINY)
        fitted *= np.expand_dims(ratio, [axis for axis in axes if axis not in kept])
    blurs = [_blur(bins) for bins in counts.shape]
    blurred = weighted_sums(counts, blurs)
    for _ in range(2):
        fitted *= (blurred / (weighted_sums(fitted, blurs) + _TINY)).reshape(counts.shape)
    return fitted


def _blur(bins: int) -> Floats:
    distances = np.subtract.outer(np.arange(bins), np.arange(bins))
    # The floor avoids denormal numbers, which are slow.
    return np.exp(-0.5 * distances**2 / (_SMOOTHING**2 * bins)).astype(np.float32) + _TINY
