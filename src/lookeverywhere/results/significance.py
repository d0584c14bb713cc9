"""The result of `significance`."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.results.base import Result, Summary
from lookeverywhere.results.pvalue import HasPValue
from lookeverywhere.results.templates import Templates

BANDS = (-2, -1, 0, 1, 2)  # of an expected limit, in sigma
CLOSED_GAP = 0.95  # the share of the significance that enough simulation keeps


@dataclass(frozen=True, kw_only=True)
class Llr:
    """The simple test of H0 against H1, with both templates taken as known."""

    expected: float  # the significance of the median LLR under H1
    symmetric: float  # the significance at which alpha = beta
    median: float  # the LLR at which `expected` is taken
    symmetric_threshold: float
    observed: float | None  # the observed LLR
    raw_log_pvalue: float | None  # its tail, without any nuisance


@dataclass(frozen=True, kw_only=True)
class Fit:
    """The profile-likelihood fit of a signal strength that is 0 or more."""

    derived: ClassVar[tuple[str, ...]] = ("asymptotic_significance",)

    strength: float
    interval: tuple[float, ...]  # where -2 ln L has risen by 1
    q0: float

    @property
    def asymptotic_significance(self) -> float:
        return math.sqrt(self.q0)


@dataclass(frozen=True, kw_only=True)
class Limit:
    """Upper limits on the signal strength; infinite where no allowed strength is excluded."""

    observed: float | None
    expected: tuple[float, ...]  # under the background alone, at -2, -1, 0, 1 and 2 sigma


@dataclass(frozen=True, kw_only=True)
class Limits(Limit):
    kind: Literal["exact", "asymptotic"]
    confidence_level: float
    asymptotic: Limit  # as pyhf gives it, at any count


@dataclass(frozen=True, kw_only=True)
class Coupling:
    """The fit and the limits, as values of the coupling."""

    simulated: float
    fitted: float | None
    interval: tuple[float, ...] | None
    observed_limit: float | None
    expected_limit: tuple[float, ...] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Toys:
    null: Floats  # the LLR of each pseudo-experiment, with the templates taken as known
    alternative: Floats
    expected: float
    limited_by_toys: bool  # no toy of H0 reached the median of H1, so `expected` is a lower bound
    gaussian_expected: float  # from the means and spreads alone, which can overstate
    gaussian_symmetric: float
    q0_pvalue: float | None  # of the observed q0, with all nuisances


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SignificanceResult(HasPValue, Result):
    """`expected_significance`, `pvalue` and `limit` include all nuisances; `llr` includes none."""

    verb: ClassVar[str] = "significance"
    derived: ClassVar[tuple[str, ...]] = (*HasPValue.derived, "background_yield", "signal_yield")

    expected_significance: float
    asimov_significance: float  # sqrt(q0) of the Asimov data of H1, as pyhf gives it
    llr: Llr
    baselines: dict[str, float]
    what_if: dict[str, float]  # `llr.expected` if the background were known to differ by this much
    luminosity: float | None
    luminosity_factors: dict[str, float]  # for 3 and 5 sigma; infinite if out of reach
    simulation_factor: float | None  # more simulation that would recover CLOSED_GAP
    fit: Fit | None
    limit: Limits | None
    coupling: Coupling | None = None
    toys: Toys | None
    cut: float | None = None
    templates: Templates

    @property
    def background_yield(self) -> float:
        """After the cut."""
        return float(self.templates.background.sum())

    @property
    def signal_yield(self) -> float:
        """The excess of H1 over H0, after the cut."""
        return float(self.templates.signal.sum())

    def to_pyhf(self) -> dict[str, Any]:
        """The model as a pyhf workspace, with a bound on mu that leaves room for any limit."""
        unit = 1 / self.asimov_significance if self.asimov_significance else 0
        few_events = 3 / (float(np.abs(self.templates.signal).sum()) or self.background_yield)
        best = self.fit.strength if self.fit else 1
        return self.templates.to_pyhf(2 * best + 10 * (unit + few_events))

    def to_histograms(self) -> dict[str, Any]:
        """The templates as UHI histograms, by role."""
        return self.templates.to_histograms()

    def summary(self) -> Summary:
        from lookeverywhere.results.significance_summary import summarise

        return summarise(self)
