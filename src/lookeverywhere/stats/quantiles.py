"""Bin edges at quantiles that never cut through tied values."""

import numpy as np

from lookeverywhere.arrays import Floats, Ints

# Values this close, relative to their size, are one value stored at two precisions.
_SAME_VALUE = 2.5e-7


def quantile_edges(ordered: Floats, quantiles: Floats) -> Floats:
    """Inner edges for the sorted values `ordered`. A value on an edge belongs to the bin above.

    A quantile inside a run of ties moves to the run's nearer end, so a common value, such as a
    multiplicity or -999, gets a bin to itself.
    """
    wanted = (quantiles * len(ordered)).astype(int)
    values = ordered[wanted]
    margin = np.abs(values) * _SAME_VALUE
    start = np.searchsorted(ordered, values - margin, side="left")
    end = np.searchsorted(ordered, values + margin, side="right")
    places = np.where(wanted - start <= end - wanted, start, end)
    return np.unique(ordered[places[(places > 0) & (places < len(ordered))]])


def bin_numbers(edges: Floats, values: Floats) -> Ints:
    return np.searchsorted(edges, values, side="right").astype(np.uint16)
