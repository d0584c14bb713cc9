"""Choose one subset among too many to scan jointly, holding one at a time in memory.

The choice may use the marks in any way, because the winner's p-value is then divided by its
share of a prior that counts all subsets.
"""

import math
from itertools import combinations

import numpy as np
from numba import njit

from lookeverywhere.arrays import Bools, Floats
from lookeverywhere.methods.kernel.grid import MAX_AXES, Grid, weighted_sums
from lookeverywhere.methods.kernel.mixture import Mixture
from lookeverywhere.methods.kernel.regions import count_cells, size_share
from lookeverywhere.runner.runner import Runner

Features = tuple[int, ...]

# By size, the number of subsets up to which all are tried: any pairs, triples of 32 features.
_AFFORDABLE = {1: math.inf, 2: math.inf, 3: 5000, 4: 250}
_EXTENDED = {3: 50, 4: 8}  # past that, how many of the best smaller subsets gain a feature
_FINALISTS = 3  # per size


def best_subset(
    grid: Grid, is_data: Bools, data_share: float, runner: Runner
) -> tuple[Features, float]:
    """The subset with the largest likelihood ratio times prior share, and that share."""
    count = len(grid.axes)
    ranked: list[Features] = []
    finalists: list[Features] = []
    for size in range(1, MAX_AXES + 1):
        if math.comb(count, size) <= _AFFORDABLE[size]:
            candidates = list(combinations(range(count), size))
        else:
            parents = ranked[: _EXTENDED[size]]
            grown = {tuple(sorted({*parent, new})) for parent in parents for new in range(count)}
            candidates = sorted(subset for subset in grown if len(subset) == size)
        peaks = runner.map(lambda subset: _peak(grid, subset, is_data, data_share), candidates)
        ranked = [candidates[index] for index in np.argsort(np.negative(peaks), kind="stable")]
        finalists += ranked[:_FINALISTS]

    def share(subset: Features) -> float:
        return size_share(len(subset), count, MAX_AXES)

    def evidence(subset: Features) -> float:
        mixture = Mixture.build(grid, {subset: 1.0}, data_share, runner)
        return mixture.log_statistic(is_data) + math.log(share(subset))

    winner = max(finalists, key=evidence)
    return winner, share(winner)


def _peak(grid: Grid, features: Features, is_data: Bools, data_share: float) -> float:
    """About the largest local z^2 in a subset, at a tenth of the cost of its likelihood ratio."""
    axes = grid.axes_of(features)
    events, data = (counts.astype(np.float32) for counts in count_cells(grid, axes, is_data))
    excess = weighted_sums(data - np.float32(data_share) * events, [axis.profiles for axis in axes])
    squares = weighted_sums(events, [axis.profiles**2 for axis in axes])
    return _largest_squared_significance(excess, squares, data_share)


@njit(nogil=True, cache=True, fastmath=True, error_model="numpy")
def _largest_squared_significance(excess: Floats, squares: Floats, data_share: float) -> float:
    variance = np.float32(data_share * (1 - data_share))
    skew = np.float32(max(0.0, 1 - 2 * data_share) / 4)  # as in Bernstein's inequality
    largest = np.float32(0)
    for region in range(len(excess)):
        surplus = max(excess[region], np.float32(0))
        spread = variance * (squares[region] + np.float32(2)) + skew * surplus
        largest = max(largest, surplus * surplus / spread)
    return float(largest)
