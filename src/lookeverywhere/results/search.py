"""The result of `search`."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats, Ints
from lookeverywhere.errors import InputError
from lookeverywhere.results.base import Result, Summary
from lookeverywhere.results.difference import Difference
from lookeverywhere.results.excess import Excess, FeatureHistograms
from lookeverywhere.results.limit import HasLimits
from lookeverywhere.results.prediction import FittedPrediction
from lookeverywhere.results.pvalue import HasPValue, exp_or_none
from lookeverywhere.results.reading import Reading
from lookeverywhere.results.region import Region
from lookeverywhere.results.scorers import BinScores, ClassifierMean, Scorer
from lookeverywhere.results.search_summary import summary_of
from lookeverywhere.stats.tails import significance_of

if TYPE_CHECKING:
    from lookeverywhere.files.sources import Source


@dataclass(frozen=True)
class CutCount:
    """The events that pass one cut on the score, and the paper's uncorrected p-value."""

    derived: ClassVar[tuple[str, ...]] = ("raw_pvalue",)

    efficiency: float | None  # of the template; None for the binned method's chosen bin
    observed: int
    template: int | None
    expected: float
    log_raw_pvalue: float

    @property
    def raw_pvalue(self) -> float:
        return math.exp(self.log_raw_pvalue)


@dataclass(frozen=True, eq=False)
class NullCurve:
    """The chance that background alone reaches each value of the search's statistic."""

    statistic: str
    observed: float
    values: Floats
    log_tail: Floats


@dataclass(frozen=True)
class TopEvent:
    row: int
    score: float
    values: dict[str, float]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SearchResult(HasPValue, HasLimits, Result):
    """The global p-value of a search, and where its excess lies.

    Attributes
    ----------
    pvalue, log_pvalue, significance : float
        The global result. The logarithm stays finite where the p-value underflows.
    kind : str
        How it was obtained: "exact", "sampled", "bound" or "asymptotic".
    pvalue_interval, log_pvalue_interval : tuple of float or None
        The 95 % interval from the finite number of toys.
    toys : int
        The toys that were used.
    limited_by_toys : bool
        Whether none was as extreme as the data, so that the p-value could be smaller.
    raw_pvalue, log_raw_pvalue, raw_significance : float
        Of the best region or cut, uncorrected. They are not valid.
    trials_factor : float
        `pvalue` over `raw_pvalue`.
    extrapolated_pvalue, calibrated_pvalue : float or None
        From a fit to the search's own toys, or to a saved calibration.
    breakdown_tolerance : float or None
        Above 3 sigma, the tolerance at which the excess falls to 3 sigma.
    difference : Difference or None
        The kind of difference that the kernel scan found, also in words.
    region : Region or None
        The kernel scan's best region, which `select` applies.
    excess : Excess or None
        The counts in the best region, and the ranges that its events cover.
    cuts : tuple of CutCount
        A learned method's counts after each cut on the score.
    scores : ndarray
        One per data event, in the input's order.
    rows : ndarray or None
        Those events' rows in the input, if a selection dropped some.
    prediction : FittedPrediction or None
        With processes or `rate`, the yields, pulls and the test of the rate.
    log_shapes_pvalue : float or None
        Where the rate leads, the global result of the shapes.
    rate_leads : bool
        Whether the p-value is that of the rate, not of the shapes. There is then no region.
    reading, scorer
        How `select` and `score` read events, and the numbers from which they score them.
    limits : tuple of SignalLimit
        With ``limit=True``, one for each signal. `limit` is the only one.
    top_events, histograms, null_curve
        What the report shows.
    null, method, split, features, data_events, template_events
        What was tested.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> data = le.datasets.dijets(5000, signal_events=100, rng=1)
    >>> result = le.search(data, le.datasets.dijets(5000, rng=2), rng=0)
    >>> int(result.select(data).sum()) == result.excess.observed
    True
    >>> result.score(le.datasets.dijets(10, rng=3)).shape
    (10,)
    """

    verb: ClassVar[str] = "search"
    derived: ClassVar[tuple[str, ...]] = (
        *HasPValue.derived,
        "pvalue_interval",
        "raw_pvalue",
        "raw_significance",
        "trials_factor",
        "extrapolated_pvalue",
        "calibrated_pvalue",
    )

    log_pvalue: float
    log_pvalue_interval: tuple[float, float] | None
    toys: int
    limited_by_toys: bool
    log_raw_pvalue: float
    log_extrapolated_pvalue: float | None
    log_calibrated_pvalue: float | None
    breakdown_tolerance: float | None
    null: str
    method: str
    split: str | None
    features: tuple[str, ...]
    data_events: int
    template_events: int
    excess: Excess | None
    cuts: tuple[CutCount, ...]
    top_events: tuple[TopEvent, ...]
    scores: Floats
    rows: Ints | None
    histograms: tuple[FeatureHistograms, ...]
    null_curve: NullCurve
    prediction: FittedPrediction | None = None
    region: Region | None = None
    difference: Difference | None = None
    rate_leads: bool = False
    log_shapes_pvalue: float | None = None
    reading: Reading | None = None
    scorer: Scorer | None = None

    @property
    def pvalue_interval(self) -> tuple[float, ...] | None:
        return self.log_pvalue_interval and tuple(map(math.exp, self.log_pvalue_interval))

    @property
    def raw_pvalue(self) -> float:
        return math.exp(self.log_raw_pvalue)

    @property
    def raw_significance(self) -> float:
        return float(significance_of(self.log_raw_pvalue))

    @property
    def trials_factor(self) -> float:
        log_factor = self.log_pvalue - self.log_raw_pvalue
        return math.exp(log_factor) if log_factor < 700 else math.inf

    @property
    def extrapolated_pvalue(self) -> float | None:
        return exp_or_none(self.log_extrapolated_pvalue)

    @property
    def calibrated_pvalue(self) -> float | None:
        return exp_or_none(self.log_calibrated_pvalue)

    def select(self, events: "Source") -> Bools:
        """Which events lie in the best region.

        Parameters
        ----------
        events : path, array or table
            With the columns that the search read. Its features and `where` are evaluated again.

        Returns
        -------
        array of bool
            One per event of the input. False where `where` fails or a feature is missing.

        Notes
        -----
        For the kernel scan this is `region`, in which ``excess.observed`` of the data lie. For a
        classifier it is a cut on `score`, at the mean of the models' thresholds for the best cut.
        For `binned` it is the bin that most models chose. A learned method counted each event with
        one model, so its counts differ from these. If the rate leads, all events are selected, and
        if there is no `excess`, none.
        """
        reading, scorer = self._for_other_events()

        def passes(columns: dict[str, Array]) -> Bools:
            if self.region is not None:
                return self.region.contains(columns)
            if self.excess is not None and isinstance(scorer, BinScores | ClassifierMean):
                return scorer.passes(columns)
            return np.full(len(columns[self.features[0]]), self.rate_leads and self.excess is None)

        return reading.apply(passes, events, False)

    def score(self, events: "Source") -> Floats:
        """How much each event resembles the excess. Higher is more.

        Parameters
        ----------
        events : path, array or table
            With the columns that the search read. Its features and `where` are evaluated again.

        Returns
        -------
        array of float
            One per event of the input. NaN where `where` fails or a feature is missing.

        Notes
        -----
        For the kernel scan, the data get `scores` again. A learned method gives the mean of its
        models, which trained on the searched events, whereas `scores` are held out.
        """
        reading, scorer = self._for_other_events()
        return reading.apply(scorer, events, math.nan)

    def _for_other_events(self) -> tuple[Reading, Scorer]:
        if self.reading is None or self.scorer is None:
            raise InputError(
                "This result cannot select or score events, since release 0.1.0 saved it without "
                "its region and models. Run the search again."
            )
        return self.reading, self.scorer

    def summary(self) -> Summary:
        return summary_of(self)
