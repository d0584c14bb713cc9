"""The family of smooth distortions of the whole sample: means, widths, correlations and shapes."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.methods.kernel.alternatives import log_sum
from lookeverywhere.methods.kernel.family import Family, Setting
from lookeverywhere.methods.kernel.moments import MomentMixture
from lookeverywhere.methods.kernel.wording import shape_difference
from lookeverywhere.results.difference import Difference
from lookeverywhere.results.region import Combination, Cut, Region, Scale, Term
from lookeverywhere.results.scorers import Distortion
from lookeverywhere.stats.montecarlo import PValue
from lookeverywhere.stats.tails import log_pvalue_of

_GROUPS_WITH_TOLERANCE = 8  # the best ones; leaving out the others can only lower T
_MOST_TEMPLATE_EVENTS = 200_000  # that stand for all in the worst case of a tolerance
_COUNT_MARGIN = 3.0  # standard deviations of the number of events that a tolerance allows


class Smooth(Family):
    def __init__(
        self, setting: Setting, log_share: float, mixture: MomentMixture, name: str
    ) -> None:
        self.name = name
        self.setting, self.log_share, self.mixture = setting, log_share, mixture
        # Marks with a fixed total have N / (N - 1) times the variance of independent ones.
        self.sums = mixture.sums(setting.pool.is_data) * math.sqrt(1 - 1 / len(setting.pool))
        self.chi_squares = mixture.chi_squares(self.sums)
        self.ranked = self._ranked(self.chi_squares)
        allowed = self._chi_squares_at(setting.tolerance)
        self.observed = float(mixture.log_statistic(allowed))
        self.leading = int(self._ranked(allowed)[0])
        self.leading_chi_square = float(allowed[self.leading])

    @cached_property
    def sampler(self) -> MomentMixture:
        return self.mixture.in_gaussian_limit() if self.mixture.is_near_limit else self.mixture

    @property
    def pvalue(self) -> PValue:
        pvalue = super().pvalue
        return replace(pvalue, kind="asymptotic") if self.mixture.is_near_limit else pvalue

    def _ranked(self, chi_squares: Floats) -> Ints:
        evidence = log_sum(self.mixture.log_terms(chi_squares), axis=1)
        return np.argsort(-evidence, kind="stable")

    def log_weight(self) -> float:
        if self.setting.tolerance:
            return -self.observed
        rng = self.setting.runner.stream(f"smooth coefficients{self.setting.label}")
        return self.sampler.log_weight(self.setting.pool.is_data, self.sums, rng)

    def observed_at(self, tolerance: float) -> float:
        return float(self.mixture.log_statistic(self._chi_squares_at(tolerance)))

    def _chi_squares_at(self, tolerance: float) -> Floats:
        """What is left of them in the worst case.

        If the data nowhere exceed the template by more than t, then the template is a sample like
        the data, of which a share t / (1 + t) was replaced by anything. So take out that many of
        the template events that add most to the difference.
        """
        if not tolerance:
            return self.chi_squares
        pool, left = self.setting.pool, np.zeros_like(self.chi_squares)
        foreign = pool.template_events * tolerance / (1 + tolerance)
        removed = (foreign + _COUNT_MARGIN * math.sqrt(foreign)) / pool.template_events
        if removed >= 1:
            return left
        shares = np.linspace(0, 1, self._lowest_sums.shape[1])
        for group, lowest in zip(self.ranked, self._lowest_sums, strict=False):
            bias = -np.interp(removed, shares, lowest) / (1 - removed)
            significance = math.sqrt(self.chi_squares[group]) - bias
            # A smaller template makes the difference of the means less precise.
            variance = 1 + pool.data_share * removed / (1 - removed)
            left[group] = max(0.0, significance) ** 2 / variance
        return left

    @cached_property
    def _lowest_sums(self) -> Floats:
        """By group, the part of |v| that is due to its 0, 1, 2, ... lowest template events."""
        pool = self.setting.pool
        step = 1 + pool.template_events // _MOST_TEMPLATE_EVENTS
        codes = np.ascontiguousarray(self.mixture.codes[:, pool.data_events :: step])
        fits = np.array([self._fit(group) for group in self.ranked[:_GROUPS_WITH_TOLERANCE]])
        values = np.sort(self.mixture.monomials.polynomials(codes, fits), axis=1).astype(float)
        centred = np.pad(values - values.mean(axis=1, keepdims=True), [(0, 0), (1, 0)])
        scale = pool.data_share * pool.template_events / codes.shape[1]
        return scale * np.cumsum(centred, axis=1)

    def _fit(self, group: int) -> Floats:
        """The coefficients of the group's best polynomial, whose sum has unit variance."""
        whitening = self.mixture.whitening[self.mixture.rows_of(group)]
        return whitening @ self.sums @ whitening / math.sqrt(self.chi_squares[group] + 1e-30)

    @property
    def local_freedom(self) -> int:
        return int(np.diff(self.mixture.starts)[self.leading])

    @property
    def local_log_pvalue(self) -> float:
        """The leading group's chi-square test."""
        terms, value = self.local_freedom, self.leading_chi_square
        if (pvalue := special.chdtrc(terms, value)) > 0:
            return math.log(pvalue)
        # Where that underflows: the signed root of the deviance.
        return float(log_pvalue_of(math.sqrt(value - terms - terms * math.log(value / terms))))

    @property
    def log_leading_prior(self) -> float:
        return float(log_sum(self.mixture.log_priors[self.leading]))

    @cached_property
    def _coefficients(self) -> Floats:
        """Of the leading group's best polynomial, scaled to unit variance among the events."""
        share = self.mixture.data_share
        return self._fit(self.leading) * math.sqrt(len(self.setting.pool) * share * (1 - share))

    @cached_property
    def scorer(self) -> Distortion:
        names, monomials = self.setting.names, self.mixture.monomials
        used = np.flatnonzero(self._coefficients)
        terms = tuple(
            Term(float(self._coefficients[i]), tuple(names[x] for x in monomials.factors[i]))
            for i in used
        )
        offset = Term(-float(self._coefficients @ self.mixture.means), ())
        scales = {}
        for feature in sorted({x for i in used for x in monomials.factors[i]}):
            edges = self.setting.grid.coordinates[feature].edges
            scales[names[feature]] = Scale(edges, monomials.scores[feature, : len(edges) + 1])
        return Distortion(Combination("the fitted distortion", (*terms, offset), scales))

    @cached_property
    def region(self) -> Region | None:
        """Where the fitted ratio of data to template is above its mean."""
        if not self.leading_chi_square:
            return None
        return Region(cuts=(Cut(self.scorer.polynomial, 0.0, math.inf),))

    def difference(self) -> Difference | None:
        if (region := self.region) is None:
            return None
        mixture, names = self.mixture, self.setting.names
        signed = mixture.whitening @ self.sums
        sigmas = {
            tuple(names[feature] for feature in group[0]): float(
                signed[start] * np.sign(mixture.whitening[start].sum())
            )
            for group, start in zip(mixture.groups, mixture.starts, strict=False)
            if len(group) == 1 and len(group[0]) <= 2 and group[0] in mixture.groups[self.leading]
        }
        return shape_difference(self.setting.pool, region, sigmas, self.leading_chi_square)
