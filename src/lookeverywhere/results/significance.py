"""The result of `significance`. H0 is the background alone, and H1 the alternative with signal."""

import math
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

from lookeverywhere.arrays import Floats
from lookeverywhere.results.base import Result, Summary, _report
from lookeverywhere.results.limit import Limit
from lookeverywhere.results.prediction import Pull, Stack
from lookeverywhere.results.pvalue import HasPValue
from lookeverywhere.results.templates import Templates

CLOSED_GAP = 0.95  # the share of the significance that enough simulation keeps


@dataclass(frozen=True, kw_only=True)
class Llr:
    """The log-likelihood ratio (LLR) test of H0 against H1, with both templates taken as known.

    Attributes
    ----------
    expected, median : float
        The significance of the median LLR under H1, and that LLR.
    symmetric, symmetric_threshold : float
        The significance at which both kinds of error are equally likely, and the LLR there.
    observed, raw_log_pvalue : float or None
        The observed LLR, and the logarithm of its tail under H0 without any nuisance.
    """

    expected: float
    symmetric: float
    median: float
    symmetric_threshold: float
    observed: float | None
    raw_log_pvalue: float | None


@dataclass(frozen=True, kw_only=True)
class Fit:
    """The profile-likelihood fit of the signal strength, with all nuisances.

    Attributes
    ----------
    strength : float
        The best signal strength: 0 or more, and 1 for the signal as it was given.
    interval : tuple of float
        The two strengths at which -2 ln L has risen by 1.
    q0 : float
        -2 ln L at a strength of 0, less that at the best strength.
    asymptotic_significance : float
        sqrt(q0), which is too large at low counts.
    """

    derived: ClassVar[tuple[str, ...]] = ("asymptotic_significance",)

    strength: float
    interval: tuple[float, ...]
    q0: float

    @property
    def asymptotic_significance(self) -> float:
        return math.sqrt(self.q0)


@dataclass(frozen=True, kw_only=True)
class Limits(Limit):
    """The limits to quote, in `observed` and `expected`, and how they were obtained.

    Attributes
    ----------
    kind : {"exact", "asymptotic"}
        ``exact`` if there are no nuisances and CLs comes from the distribution of the counts.
    confidence_level : float
        One minus the CLs at the limit.
    asymptotic : Limit
        The limits from the asymptotic formulae, as pyhf gives them at any count.
    """

    kind: Literal["exact", "asymptotic"]
    confidence_level: float
    asymptotic: Limit


@dataclass(frozen=True, kw_only=True)
class Coupling:
    """The fit and the limits, as values of the coupling.

    Attributes
    ----------
    simulated : float
        The coupling of the signal sample.
    fitted, interval : float and tuple of float, or None
        The best value and its 68 % interval, if events were observed.
    observed_limit, expected_limit : float and tuple of float, or None
        The values at the observed limit and at the five expected ones.
    """

    simulated: float
    fitted: float | None
    interval: tuple[float, ...] | None
    observed_limit: float | None
    expected_limit: tuple[float, ...] | None


@dataclass(frozen=True, kw_only=True, eq=False)
class Toys:
    """Pseudo-experiments, as a cross-check of the computed tails.

    Attributes
    ----------
    null, alternative : ndarray
        The LLR of each toy under H0 and under H1, with the templates taken as known.
    expected : float
        The significance of the median toy of H1.
    limited_by_toys : bool
        Whether no toy of H0 reached that median, so that `expected` is a lower bound.
    gaussian_expected, gaussian_symmetric : float
        The two significances of `Llr` from the toys' means and spreads alone. They can overstate.
    q0_pvalue : float or None
        The p-value of the observed q0, from toys with all nuisances.
    """

    null: Floats
    alternative: Floats
    expected: float
    limited_by_toys: bool
    gaussian_expected: float
    gaussian_symmetric: float
    q0_pvalue: float | None


@dataclass(frozen=True, kw_only=True)
class Cost:
    """What the result would be without one allowance. These figures are not valid results.

    Attributes
    ----------
    sample : str
        The role of the sample of which more should be simulated; empty if that would not help.
    expected_significance : float
        The median significance under H1.
    raw_log_pvalue : float or None
        The logarithm of the p-value, if the allowance enters it.
    expected_limit : float or None
        The median upper limit under H0, if the allowance enters it.
    """

    sample: str
    expected_significance: float
    raw_log_pvalue: float | None = None
    expected_limit: float | None = None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SignificanceResult(HasPValue, Result):
    """What `significance` returns.

    Attributes
    ----------
    expected_significance : float
        The median significance under H1, with all nuisances; never below 0.
    pvalue, log_pvalue, significance : float or None
        The chance under H0 of data at least as signal-like as those observed, with all nuisances;
        its natural logarithm; and the same in sigma. None without observed events.
    kind : {"exact", "bound", "asymptotic"} or None
        How the p-value was obtained.
    asimov_significance : float
        sqrt(q0) of the Asimov data of H1, with all nuisances, as pyhf gives it.
    llr : Llr
        The test without any nuisance.
    baselines : dict of float
        ``s/sqrt(b)``, ``s/sqrt(s+b)``, ``counting_asimov`` and ``binned_asimov``.
    what_if : dict of float
        `llr.expected` if the background were known to differ by ``-30%`` to ``+30%``.
    luminosity : float or None
        As it was given, in 1/fb.
    luminosity_factors : dict of float
        The multiple of the luminosity at which the Asimov value reaches ``3`` and ``5`` sigma,
        with the same simulation. Infinite if none does.
    simulation_factor : float or None
        The multiple of the simulation at which its statistics cost 5 %. None if they cost less.
    fit : Fit or None
        The signal strength, if events were observed.
    limit : Limits or None
        The upper limits, with ``limit=True``.
    coupling : Coupling or None
        The fit and the limits in a coupling, if one was given.
    toys : Toys or None
        The pseudo-experiments, if any were asked for.
    cut : float or None
        The cut on the score.
    templates : Templates
        The edges, yields and variances of the bins.
    costs : dict of Cost
        The result without the allowance for ``missed_events``, ``signal_statistics`` or
        ``large_pulls``. Each is there only if it makes a difference.
    pulls : tuple of Pull
        The named nuisances, fitted with a free signal strength; to the Asimov data of H1 if no
        events were observed. A `cost` is in sqrt(q0) of the same data.
    stacks : tuple of Stack
        For each channel, the backgrounds at those pulls and the uncertainty of their sum.
    sources : dict of tuple of str
        The files of each role. Samples in memory are not listed.
    background_yield, signal_yield : float
        The events that H0 expects and the excess of H1 over them, after the cut.
    notes : tuple of str
        What was changed in the input, and what may be wrong with it.
    provenance : Provenance
        The options, the seed, the versions and a hash of the input.
    """

    verb: ClassVar[str] = "significance"
    derived: ClassVar[tuple[str, ...]] = (*HasPValue.derived, "background_yield", "signal_yield")

    expected_significance: float
    asimov_significance: float
    llr: Llr
    baselines: dict[str, float]
    what_if: dict[str, float]
    luminosity: float | None
    luminosity_factors: dict[str, float]
    simulation_factor: float | None
    fit: Fit | None
    limit: Limits | None
    coupling: Coupling | None = None
    toys: Toys | None
    cut: float | None = None
    templates: Templates
    costs: dict[str, Cost] = field(default_factory=dict)
    pulls: tuple[Pull, ...] = ()
    stacks: tuple[Stack, ...] = ()
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def background_yield(self) -> float:
        return float(self.templates.background.sum())

    @property
    def signal_yield(self) -> float:
        return float(self.templates.signal.sum())

    def to_pyhf(self) -> dict[str, Any]:
        """The model as a pyhf workspace. Without observed events, it holds H1's Asimov data."""
        return _report().to_pyhf(self)

    def to_histograms(self) -> dict[str, Any]:
        """UHI histograms by role, which `significance` takes and uproot can write."""
        return _report().to_histograms(self)

    def summary(self) -> Summary:
        return _report().summarise_significance(self)
