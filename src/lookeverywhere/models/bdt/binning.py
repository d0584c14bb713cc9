"""Turn each feature into one byte an event, at quantiles that ignore labels and row order."""

from dataclasses import dataclass

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.errors import InputError
from lookeverywhere.stats.quantiles import bin_numbers

BINS = 255


@dataclass(frozen=True, eq=False)
class BinnedFeatures:
    """Events as bin numbers.

    Attributes
    ----------
    codes : uint8 array of shape (features, events)
        How many of the feature's edges lie below the event's value.
    edges : array of shape (features, 255)
        Rising edges, filled up with infinity.
    """

    codes: Array
    edges: Floats

    def __len__(self) -> int:
        return self.codes.shape[1]

    def encode(self, features: Floats) -> "BinnedFeatures":
        """Other events, of shape (events, features), in the same bins."""
        return encode(features, self.edges)

    def check_rows(self, rows: Ints) -> Ints:
        """`rows` as the kernels need them, which do not check bounds."""
        rows = np.asarray(rows)
        if len(rows) and (rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= len(self)):
            raise InputError(f"rows must be whole numbers from 0 to {len(self) - 1:,}.")
        return np.ascontiguousarray(rows, dtype=np.intp)


def bin_features(features: Floats) -> BinnedFeatures:
    """Put finite `features`, of shape (events, features), in up to 255 equally filled bins each."""
    features = _as_finite(features)
    edges = np.full((features.shape[1], BINS), np.inf)
    for feature, values in enumerate(features.T):
        found = _find_edges(np.sort(values))
        edges[feature, : len(found)] = found
    return encode(features, edges)


def encode(features: Floats, edges: Floats) -> BinnedFeatures:
    """Put finite `features`, of shape (events, features), in the bins between `edges`."""
    features = _as_finite(features)
    if features.shape[1] != len(edges):
        raise InputError(f"Expected {len(edges)} features an event, not {features.shape[1]}.")
    codes = np.empty(features.shape[::-1], dtype=np.uint8)
    # A value on an edge goes to the bin below, as in scikit-learn.
    for row, limits, values in zip(codes, np.nextafter(edges, np.inf), features.T, strict=True):
        row[:] = bin_numbers(limits, values)
    return BinnedFeatures(codes, edges)


def _as_finite(features: Floats) -> Floats:
    features = np.asarray(features, dtype=np.float32)
    if features.ndim != 2 or features.shape[1] == 0 or not np.isfinite(features).all():
        raise InputError("A BDT needs finite features, in an array of shape (events, features).")
    return features


def _find_edges(ordered: Floats) -> Floats:
    """Edges halfway between neighbours: all distinct ones if they fit, else those at quantiles."""
    rises = ordered[1:] != ordered[:-1]
    if np.count_nonzero(rises) < BINS:
        below = np.flatnonzero(rises)
    else:
        below = np.arange(1, BINS) * len(ordered) // BINS - 1
    return np.unique((ordered[below].astype(np.float64) + ordered[below + 1]) / 2)
