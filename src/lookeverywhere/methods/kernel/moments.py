"""Neyman's smooth test: polynomials in normal scores or in ranks, and draws from them.

A group of monomials, whitened on the pooled events, has scores v that are about N(0, 1) under the
null. With a prior N(0, a) on their coefficients, its likelihood ratio is about

    (1 + a)^(-k / 2) exp(a |v|^2 / (2 (1 + a))).

T is the prior-weighted sum over groups and a. It is only an approximate likelihood ratio, so each
draw's importance weight is corrected by the exact one of the coefficients that were drawn.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from lookeverywhere.arrays import Bools, Floats, Ints
from lookeverywhere.jit import compiled
from lookeverywhere.methods.kernel.alternatives import log_sum
from lookeverywhere.methods.kernel.grid import Grid
from lookeverywhere.methods.kernel.lanes import LANES
from lookeverywhere.methods.kernel.monomials import (
    Basis,
    Monomial,
    Monomials,
    inverse_root,
)
from lookeverywhere.runner.runner import Runner

# Scores are clipped where two events of the rarer kind lie beyond, within these limits.
_CLIP_LIMITS = (1.5, 3.5)
_EVENTS_PER_MONOMIAL = 8  # of the rarer kind, that a group needs
_EVENTS_PER_KURTOSIS = 60  # likewise, if the kinds are unequal: else its sums are far from Gaussian
_KURTOSIS_SAMPLE = 10_000
_LEAST_VARIANCE = 0.01  # a direction with less is a copy of others, or holds few events
# Each group gets the prior widths at which a difference would show with these significances.
_SIGMAS = np.array([3.5, 5.5, 10.0])
_LOG_WIDTH_PRIORS = np.log([0.5, 0.35, 0.15])
_LEAST_CHANCE = 0.1  # of either mark under an alternative, relative to that under the null
# The sums are drawn from a Gaussian if the events are this many, in all and per unit of kurtosis.
# The first correction to a tail at 5 sigma is then under 3 %.
_EVENTS_FOR_LIMIT = 1_000_000
_EVENTS_PER_KURTOSIS_FOR_LIMIT = 10_000


@dataclass(frozen=True, eq=False)
class MomentMixture:
    """Depends on the marks only through `data_share`, which is what makes the test valid."""

    codes: Ints
    monomials: Monomials
    means: Floats  # of the monomials, over the pool
    data_share: float
    groups: list[tuple[Monomial, ...]]
    whitening: Floats  # (score, monomial): from the sums of (mark - share) * monomial to v
    starts: Ints  # each group's first score, and the number of all
    widths: Floats  # (group, width): a
    log_priors: Floats  # (group, width)
    is_near_limit: bool  # whether the sums are as good as Gaussian
    noise: Floats | None = None  # in that limit, a root of their covariance

    @classmethod
    def build(
        cls, grid: Grid, sample: Ints, data_share: float, basis: Basis
    ) -> "MomentMixture | None":
        """The whitening comes from the events in `sample`. None if the events are too few."""
        events, shares = len(grid), basis.shares(len(grid.codes))
        rarer = events * min(data_share, 1 - data_share)
        # Marks with even chances have no skew, and lighter tails than a Gaussian.
        gaussian_events = rarer / max(1e-6, (1 - 2 * data_share) ** 2)
        largest = float(np.clip(-special.ndtri(min(0.5, 2 / gaussian_events)), *_CLIP_LIMITS))
        monomials = Monomials.of({each for group in shares for each in group}, grid, basis, largest)
        means = monomials.means(grid.codes)
        codes = np.ascontiguousarray(grid.codes[:, sample])
        covariance = monomials.covariance(codes, means)
        few = np.hstack(
            [values for _, values in monomials.blocks(codes[:, :_KURTOSIS_SAMPLE].copy())]
        )
        few -= means[:, None].astype(np.float32)
        place = {each: index for index, each in enumerate(monomials.factors)}
        rows, kurtoses = {}, []
        for group in shares:
            columns = [place[each] for each in group]
            roots, vectors = inverse_root(covariance[np.ix_(columns, columns)], _LEAST_VARIANCE)
            if not 0 < len(roots) <= rarer / _EVENTS_PER_MONOMIAL:
                continue
            whitening = (vectors * roots).T
            kurtosis = _excess_kurtosis(whitening, few[columns])
            if _EVENTS_PER_KURTOSIS * kurtosis <= gaussian_events:
                kurtoses.append(kurtosis)
                rows[group] = np.zeros((len(roots), len(place)))
                rows[group][:, columns] = whitening
        if not rows:
            return None
        whitening = np.vstack([*rows.values()]) / math.sqrt(events * data_share * (1 - data_share))
        sizes = np.array([len(each) for each in rows.values()])[:, None]
        # A chi-square of k terms needs about this non-centrality for a significance Z.
        widths = (_SIGMAS**2 + _SIGMAS * np.sqrt(2 * (sizes - 1))) / sizes
        priors = np.array([shares[group] for group in rows])[:, None]
        log_priors = np.log(priors / priors.sum()) + _LOG_WIDTH_PRIORS
        starts = np.append(0, np.cumsum(sizes))
        is_near_limit = events > _EVENTS_FOR_LIMIT and (
            _EVENTS_PER_KURTOSIS_FOR_LIMIT * max(1.0, *kurtoses) <= gaussian_events
        )
        parts = [*rows], whitening, starts, widths, log_priors
        return cls(grid.codes, monomials, means, data_share, *parts, is_near_limit)

    def in_gaussian_limit(self) -> "MomentMixture":
        """Its draws cost nothing per event. They need the covariance of all events."""
        variance = self.codes.shape[1] * self.data_share * (1 - self.data_share)
        values, vectors = np.linalg.eigh(self.monomials.covariance(self.codes, self.means))
        noise = vectors * np.sqrt(variance * np.maximum(values, 0))
        return replace(self, codes=self.codes[:, :0], noise=noise)

    def rows_of(self, group: int) -> slice:
        return slice(self.starts[group], self.starts[group + 1])

    def sums(self, is_data: Bools) -> Floats:
        """By monomial, the sum over the events of (mark - share) times its centred value."""
        total = np.zeros(len(self.means))
        for rows, values in self.monomials.blocks(self.codes):
            residuals = (is_data[rows] - self.data_share).astype(np.float32)
            total += values @ residuals - self.means * residuals.sum(dtype=float)
        return total

    def chi_squares(self, sums: Floats) -> Floats:
        """|v|^2 as (..., group)."""
        return np.add.reduceat((sums @ self.whitening.T) ** 2, self.starts[:-1], axis=-1)

    def log_terms(self, chi_squares: Floats) -> Floats:
        """As (..., group, width)."""
        gains = chi_squares[..., None] * self.widths / (1 + self.widths)
        return self.log_priors + (gains - np.diff(self.starts)[:, None] * np.log1p(self.widths)) / 2

    def log_statistic(self, chi_squares: Floats) -> Floats:
        return log_sum(self.log_terms(chi_squares), axis=(-2, -1))

    def null_draws(self, _index: int, rng: np.random.Generator) -> Floats:
        sums, _ = self._experiments(np.zeros((LANES, len(self.means))), rng)
        return self.log_statistic(self.chi_squares(sums))

    def signal_draws(
        self, count: int, _ceiling: float, runner: Runner, name: str
    ) -> tuple[Floats, Floats]:
        batches = runner.run(name, self._signal_batch, math.ceil(count / LANES))
        values, log_weights = batches.reshape(-1, 2)[:count].T
        return values, log_weights

    def log_weight(self, is_data: Bools, sums: Floats, rng: np.random.Generator) -> float:
        """The data's, with coefficients drawn from their approximate posterior."""
        log_terms = self.log_terms(self.chi_squares(sums))
        group, width = _choose(log_terms, rng)
        whitening, prior = self.whitening[self.rows_of(group)], self.widths[group, width]
        shrink = prior / (1 + prior)
        strengths = rng.normal(shrink * (whitening @ sums), math.sqrt(shrink))
        coefficients, exact = strengths @ whitening, 0.0
        if self.noise is not None:
            exact = _gaussian_log_ratios(coefficients, sums, self.noise)
        else:
            for rows, values in self.monomials.blocks(self.codes):
                chances = self._chances(coefficients[None], values)
                exact += _log_ratios(chances, is_data[None, rows], self.data_share)[0]
        approximate = coefficients @ sums - strengths @ strengths / 2
        return float(approximate - exact - log_sum(log_terms))

    def _signal_batch(self, _index: int, rng: np.random.Generator) -> Floats:
        coefficients, squares = np.empty((LANES, len(self.means))), np.empty(LANES)
        for lane in range(LANES):
            group, width = _choose(self.log_priors, rng)
            whitening = self.whitening[self.rows_of(group)]
            strengths = rng.normal(0, math.sqrt(self.widths[group, width]), len(whitening))
            coefficients[lane], squares[lane] = strengths @ whitening, strengths @ strengths
        sums, exact = self._experiments(coefficients, rng)
        values = self.log_statistic(self.chi_squares(sums))
        approximate = np.sum(coefficients * sums, axis=1) - squares / 2
        return np.stack([values, approximate - exact - values], axis=1)

    def _experiments(self, coefficients: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """For each lane, the `sums` of random marks and their exact log likelihood ratio."""
        if (noise := self.noise) is not None:
            sums = rng.normal(coefficients @ noise) @ noise.T
            return sums, _gaussian_log_ratios(coefficients, sums, noise)
        sums, log_ratios = np.zeros_like(coefficients), np.zeros(len(coefficients))
        for _, values in self.monomials.blocks(self.codes):
            chances = self._chances(coefficients, values)
            words = rng.bit_generator.random_raw(chances.size // 2).view(np.uint32)
            marks, residuals = _marks(chances, words.reshape(chances.shape), self.data_share)
            sums += residuals @ values.T - np.outer(residuals.sum(axis=1), self.means)
            log_ratios += _log_ratios(chances, marks, self.data_share)
        return sums, log_ratios

    def _chances(self, coefficients: Floats, values: Floats) -> Floats:
        """That each event is data, as (lane, event): linear in the centred polynomial."""
        share = self.data_share
        slopes = share * (1 - share) * coefficients
        chances = slopes.astype(np.float32) @ values
        chances += (share - slopes @ self.means).astype(np.float32)[:, None]
        return chances.clip(_LEAST_CHANCE * share, 1 - _LEAST_CHANCE * (1 - share), out=chances)


def _excess_kurtosis(whitening: Floats, centred: Floats) -> float:
    """Mardia's, per score."""
    squares = np.square(whitening.astype(np.float32) @ centred).sum(axis=0)
    return float(squares.var()) / len(whitening) - 2


def _gaussian_log_ratios(coefficients: Floats, sums: Floats, noise: Floats) -> Any:
    return np.sum(coefficients * sums - (coefficients @ noise) ** 2 / 2, axis=-1)


def _choose(log_weights: Floats, rng: np.random.Generator) -> tuple[int, int]:
    """A row and a column, with chances in proportion to the weights."""
    place = int(np.argmax(log_weights + rng.gumbel(size=log_weights.shape)))
    return divmod(place, log_weights.shape[1])


@compiled
def _marks(chances: Floats, words: Ints, data_share: float) -> tuple[Bools, Floats]:
    """From uniform 32-bit `words`: the marks, and each less the share."""
    marks, residuals = np.empty(chances.shape, np.bool_), np.empty_like(chances)
    for lane in range(len(chances)):
        for event in range(chances.shape[1]):
            mark = words[lane, event] < np.float64(chances[lane, event]) * 2.0**32
            marks[lane, event] = mark
            residuals[lane, event] = np.float32(mark) - np.float32(data_share)
    return marks, residuals


@compiled(fastmath=True)
def _log_ratios(chances: Floats, marks: Bools, data_share: float) -> Floats:
    """By lane. Products of 32 ratios cannot overflow, and save nearly all logarithms."""
    totals = np.zeros(len(chances))
    per_data, per_template = 1 / data_share, 1 / (1 - data_share)
    for lane in range(len(chances)):
        for start in range(0, chances.shape[1], 32):
            some, their_marks, product = chances[lane, start : start + 32], marks[lane, start:], 1.0
            for event in range(len(some)):
                chance = np.float64(some[event])
                product *= chance * per_data if their_marks[event] else (1 - chance) * per_template
            totals[lane] += math.log(product)
    return totals
