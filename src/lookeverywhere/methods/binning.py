"""The bins of the binned method."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError, check_count
from lookeverywhere.stats.quantiles import MOST_EDGES, quantile_edges

# A number of equally filled bins per feature; or edges, for all features or as a list for each.
Bins: TypeAlias = int | list[float] | list[list[float]]
MOST_BINS = 1_000_000


def checked_bins(bins: ArrayLike | Sequence[ArrayLike]) -> Bins:
    if isinstance(bins, Integral):
        return check_count("bins", bins, least=2, most=MOST_EDGES)
    try:
        per_feature = [np.asarray(edges, float) for edges in bins]  # type: ignore[union-attr]
        shared = np.ndim(per_feature[0]) == 0
        rising = [np.array(per_feature)] if shared else per_feature
        if all(
            edges.ndim == 1 and 1 < len(edges) <= MOST_EDGES and (np.diff(edges) > 0).all()
            for edges in rising
        ):
            return [edges.tolist() for edges in per_feature]
    except (TypeError, ValueError, IndexError):
        pass
    raise InputError(
        f"bins takes a number of bins, 2 to {MOST_EDGES:,} rising edges, or such edges per feature."
    )


def edges_for(bins: Bins, columns: Sequence[Array]) -> list[Floats]:
    if isinstance(bins, int):
        quantiles = np.arange(1, bins) / bins
        inner = (quantile_edges(np.sort(column), quantiles) for column in columns)
        edges = [np.array([-np.inf, *one, np.inf]) for one in inner]
    elif isinstance(bins[0], float):
        edges = [np.array(bins)] * len(columns)
    elif len(bins) == len(columns):
        edges = [np.array(one) for one in bins]
    else:
        raise InputError(f"bins has edges for {len(bins)} features, but there are {len(columns)}.")
    if math.prod(len(one) - 1 for one in edges) > MOST_BINS:
        raise InputError(
            f"These bins in {len(columns)} features make more than {MOST_BINS:,} cells. "
            "Use fewer bins or features, or the kernel scan."
        )
    for feature_edges, column in zip(edges, columns, strict=True):
        if len(column) and (column.max() < feature_edges[0] or column.min() > feature_edges[-1]):
            raise InputError(
                f"The bins from {feature_edges[0]:g} to {feature_edges[-1]:g} miss a feature that "
                f"runs from {column.min():.4g} to {column.max():.4g}. Check their units."
            )
    return edges
