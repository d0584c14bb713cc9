"""Find the events that two samples share, as when a signal is the background reweighted."""

import numpy as np
from scipy.spatial import KDTree

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.events import Events
from lookeverywhere.samples.copies import row_keys

_SAME = 1e-4  # in standard deviations: room for a file that kept fewer digits
_DIRECTIONS = 8  # onto which more features than that are projected


def twins_of(signal: Events, background: Events) -> Ints:
    """For each signal event, the background event with the same features, or -1."""
    own, others = (one.matrix().reshape(len(one), -1) for one in (signal, background))
    count = others.shape[1]
    directions = np.eye(count)
    if count > _DIRECTIONS:
        directions = np.random.default_rng(0).normal(0, count**-0.5, (count, _DIRECTIONS))
    spread = others.std(axis=0, dtype=float)
    directions /= np.where(spread > 0, spread, 1)[:, None]
    points = [np.column_stack([one @ directions, _occurrence(one)]) for one in (own, others)]
    tree = KDTree(points[1], balanced_tree=False)
    distances, nearest = tree.query(points[0], p=np.inf, distance_upper_bound=_SAME)
    return np.where(np.isfinite(distances), nearest, -1)


def _occurrence(rows: Floats) -> Ints:
    """How many earlier rows equal each, so that discrete features pair off one to one."""
    keys = row_keys(rows.T)
    order = np.argsort(keys, kind="stable")
    earlier = np.empty(len(rows), int)
    earlier[order] = np.arange(len(rows)) - keys[order].searchsorted(keys[order])
    return earlier
