"""Choose a few subsets among too many to scan jointly, holding one at a time in memory.

The choice may use the marks in any way, because the winner's p-value is then divided by its
share of a prior that counts all subsets.
"""

import math
from itertools import combinations
from typing import Any

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.jit import compiled
from lookeverywhere.methods.kernel.family import Setting
from lookeverywhere.methods.kernel.grid import weighted_sums
from lookeverywhere.methods.kernel.profiles import BOX_RESOLUTIONS, MAX_AXES

Features = tuple[int, ...]

# By size, the number of subsets up to which all are tried: any pairs, triples of 32 features.
_AFFORDABLE = {1: math.inf, 2: math.inf, 3: 5000, 4: 250}
_EXTENDED = {3: 50, 4: 8}  # past that, how many of the best smaller subsets gain a feature
_FINALISTS = 4  # per size


def subset_share(size: int, feature_count: int) -> float:
    """Each subset size gets an equal part of the prior, which its subsets split equally."""
    return 1 / (min(feature_count, MAX_AXES) * math.comb(feature_count, size))


def promising_subsets(setting: Setting) -> list[Features]:
    """Of each size, those with the largest local significances."""
    count = len(setting.names)
    ranked: list[Features] = []
    finalists: list[Features] = []
    for size in range(1, MAX_AXES + 1):
        if math.comb(count, size) <= _AFFORDABLE[size]:
            candidates = list(combinations(range(count), size))
        else:
            parents = ranked[: _EXTENDED[size]]
            grown = {tuple(sorted({*parent, new})) for parent in parents for new in range(count)}
            candidates = sorted(subset for subset in grown if len(subset) == size)
        peaks = setting.runner.map(lambda subset: _peak(setting, subset), candidates)
        ranked = [candidates[index] for index in np.argsort(np.negative(peaks), kind="stable")]
        finalists += ranked[:_FINALISTS]
    return finalists


def _peak(setting: Setting, features: Features) -> float:
    """About the largest local z^2 in a subset, at a tenth of the cost of its likelihood ratio."""
    grid, share = setting.grid, setting.data_share
    axes = [grid.axis(feature, BOX_RESOLUTIONS[len(features)]) for feature in features]
    events, data = (counts.astype(np.float32) for counts in grid.count(axes, setting.pool.is_data))
    excess = weighted_sums(data - np.float32(share) * events, [axis.profiles for axis in axes])
    squares = weighted_sums(events, [axis.profiles**2 for axis in axes])
    return float(squared_significance(excess, squares, share).max())


@compiled(fastmath=True, error_model="numpy")
def squared_significance(excess: Floats, squares: Floats, data_share: float) -> Any:
    """A rough local z^2 for each weighted `excess`, whose squared weights sum to `squares`."""
    variance = np.float32(data_share * (1 - data_share))
    skew = np.float32(max(0.0, 1 - 2 * data_share) / 4)  # as in Bernstein's inequality
    merits = np.empty(len(excess), np.float32)
    for region in range(len(excess)):
        surplus = max(excess[region], np.float32(0))
        spread = variance * (squares[region] + np.float32(2)) + skew * surplus
        merits[region] = surplus * surplus / spread
    return merits
