"""Find an excess that is spread over many features: along one direction, or far from the centre.

Both work on the normal scores, decorrelated by the symmetric (ZCA) whitening of the pooled events.
"""

import math
from itertools import combinations_with_replacement

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.methods.kernel.family import Setting
from lookeverywhere.methods.kernel.monomials import inverse_root
from lookeverywhere.methods.kernel.profiles import BOX_RESOLUTIONS
from lookeverywhere.methods.kernel.regions import View
from lookeverywhere.methods.kernel.screening import squared_significance
from lookeverywhere.methods.kernel.wording import direction_difference, distance_difference
from lookeverywhere.results.region import Combination, Term

_EVENTS_PER_FEATURE = 8000  # the outermost ones, on which a direction is sought
_MOST_EVENTS = 200_000
_LEAST_VARIANCE = 2e-5  # of a direction; the steps of the normal scores alone give about this
_BLOCK = 65_536
_RAMP_STARTS = (1.0, 2.2)  # in standard deviations along a direction
_STEPS = 8
_OUTLIER_STARTS = 4
_LARGEST_ENTRIES = (1, 2, 4)  # of the whole-number vectors that a direction is rounded to


class Outskirts:
    """The events that lie farthest from the centre, outermost first."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self.count = setting, len(setting.names)
        self.tables = [coordinate.normal_scores for coordinate in setting.grid.coordinates]
        sample = self._scores(setting.sample)
        values, vectors = inverse_root(np.cov(sample), _LEAST_VARIANCE)
        self.whitening = ((vectors * values) @ vectors.T).astype(np.float32)
        events = len(setting.grid)
        blocks = (slice(start, start + _BLOCK) for start in range(0, events, _BLOCK))
        squares = np.concatenate(setting.runner.map(self._squared_distances, blocks))
        kept = min(events, _MOST_EVENTS, _EVENTS_PER_FEATURE * self.count)
        rows = np.argpartition(squares, -kept)[-kept:]
        rows = rows[np.argsort(-squares[rows])]
        self.points = self.whitening @ self._scores(rows)  # (feature, event)
        self.residuals = (setting.pool.is_data[rows] - setting.data_share).astype(np.float32)

    def _scores(self, rows: Ints | slice) -> Floats:
        codes = self.setting.grid.codes[:, rows]
        return np.array([table.take(row) for table, row in zip(self.tables, codes, strict=True)])

    def _squared_distances(self, rows: slice) -> Floats:
        return np.square(self.whitening @ self._scores(rows)).sum(axis=0)

    def distance(self) -> View:
        """The squared Mahalanobis distance."""
        names, metric = self.setting.names, self.whitening @ self.whitening
        terms = tuple(
            Term(float(metric[i, j]) * (1 if i == j else 2), (names[i], names[j]))
            for i, j in combinations_with_replacement(range(self.count), 2)
        )
        excess = np.cumsum(self.residuals)
        events = np.arange(1, len(excess) + 1, dtype=np.float32)
        peak = float(squared_significance(excess, events, self.setting.data_share).max())
        distance = self._combination("squared distance from the centre", terms)
        return View("outliers", (distance,), (BOX_RESOLUTIONS[1],), 0.0, peak, distance_difference)

    def direction(self) -> View | None:
        """The best direction, rounded to small whole numbers so that all can be counted."""
        fitted = self._climb(self._starts())
        best = fitted[np.argsort(-self._peaks(fitted), kind="stable")[:2]]
        vectors = np.unique([each for direction in best for each in _roundings(direction)], axis=0)
        vectors = vectors[np.count_nonzero(vectors, axis=1) > 1]
        if not len(vectors):
            return None
        peaks = self._peaks(_unit(vectors))
        log_priors = np.array([_log_prior(vector) for vector in vectors])
        winner = np.argmax(peaks / 2 + log_priors)
        coefficients = (self.whitening @ _unit(vectors)[winner]).tolist()
        terms = tuple(
            Term(x, (name,)) for x, name in zip(coefficients, self.setting.names, strict=True)
        )
        return View(
            "a direction",
            (self._combination("distance along the direction", terms),),
            (BOX_RESOLUTIONS[1],),
            float(log_priors[winner]),
            float(peaks[winner]),
            direction_difference,
        )

    def _combination(self, label: str, terms: tuple[Term, ...]) -> Combination:
        scales = {name: self.setting.scale(i) for i, name in enumerate(self.setting.names)}
        return Combination(label, terms, scales)

    def _starts(self) -> Floats:
        """The excess's mean, its longest axes both ways, and the outermost data events."""
        weighted = self.points * self.residuals
        longest = np.linalg.eigh(weighted @ self.points.T)[1][:, -2:].T
        outliers = self.points[:, np.flatnonzero(self.residuals > 0)[:_OUTLIER_STARTS]].T
        return _unit(np.vstack([weighted.sum(axis=1), longest, -longest, outliers]))

    def _climb(self, starts: Floats) -> Floats:
        """Turn each direction again and again towards the mean of the excess far along it."""
        directions = np.tile(starts, (len(_RAMP_STARTS), 1))
        ramp_starts = np.repeat(np.array(_RAMP_STARTS, np.float32), len(starts))[:, None]
        weighted = (self.points * self.residuals).T
        for _ in range(_STEPS):
            mean = _ramp(directions @ self.points, ramp_starts) @ weighted
            # Part of the old direction is kept, which damps the noise.
            directions = _unit(_unit(mean) + 0.3 * directions)
        return directions

    def _peaks(self, directions: Floats) -> Floats:
        along, peaks = directions @ self.points, []
        for start in (-1.0, 0.5, 1.5, 2.5):
            weights = _ramp(along.copy(), start)
            sums = weights @ self.residuals, np.einsum("ij,ij->i", weights, weights)
            peaks.append(squared_significance(*sums, self.setting.data_share))
        return np.max(peaks, axis=0)


def _ramp(along: Floats, start: Floats | float) -> Floats:
    """In place: from 0 at `start` to 1 at two standard deviations beyond it."""
    along -= start
    along *= 0.5
    return np.clip(along, 0, 1, out=along)


def _unit(vectors: Floats) -> Floats:
    return (vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-20)).astype(np.float32)


def _roundings(direction: Floats) -> list[Floats]:
    """Vectors of small whole numbers near `direction`."""
    sizes = np.abs(direction)
    limits = np.quantile(sizes, np.linspace(0, 0.9, 10), method="lower")
    signs = [np.sign(direction) * (sizes >= limit) for limit in limits]
    scaled = direction / (sizes.max() + 1e-20)
    return [*signs, *(np.round(largest * scaled) for largest in (1.6, 2, 2.4, 3.2, 4.4))]


def _log_prior(vector: Floats) -> float:
    """Equal parts for each largest entry, each number of entries, and each such vector.

    A vector and its negative are one view, since an axis has regions at both ends.
    """
    count, entries = len(vector), np.count_nonzero(vector)
    largest = next(each for each in _LARGEST_ENTRIES if np.abs(vector).max() <= each)
    vectors = math.comb(count, entries) * (2 * largest) ** int(entries) // 2
    return -math.log(len(_LARGEST_ENTRIES) * (count - 1) * vectors)
