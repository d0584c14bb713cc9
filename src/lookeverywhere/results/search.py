"""The result of `search`."""

import math
from dataclasses import dataclass
from typing import ClassVar

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.results.base import Result, Summary, Table
from lookeverywhere.results.difference import Difference
from lookeverywhere.results.excess import Excess, FeatureHistograms
from lookeverywhere.results.limit import HasLimits
from lookeverywhere.results.prediction import FittedPrediction
from lookeverywhere.results.pvalue import (
    HasPValue,
    exp_or_none,
    format_exp,
    format_pvalue,
    format_sigma,
    headline,
)
from lookeverywhere.results.region import Region
from lookeverywhere.stats.tails import significance_of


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
        The kernel scan's best region. `region.contains(events)` applies it.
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
    limits : tuple of SignalLimit
        With ``limit=True``, one for each signal. `limit` is the only one.
    top_events, histograms, null_curve
        What the report shows.
    null, method, split, features, data_events, template_events
        What was tested.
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

    def summary(self) -> Summary:
        is_shape = self.difference is not None and self.difference.kind == "shape"
        chosen = "cut" if self.split else "fit" if is_shape else "region"
        facts = {
            "Global": f"{format_pvalue(self.log_pvalue)}, {self._how_obtained()}",
            "Local": f"{format_pvalue(self.log_raw_pvalue)} for the best {chosen}, uncorrected: "
            "do not quote it",
        }
        if self.log_pvalue > self.log_raw_pvalue:
            bound = "at most " if self.limited_by_toys else ""
            facts["Trials factor"] = bound + format_exp(self.log_pvalue - self.log_raw_pvalue)
        if self.log_extrapolated_pvalue is not None:
            facts["Extrapolated"] = f"{format_pvalue(self.log_extrapolated_pvalue)}, from a fit"
        if self.log_calibrated_pvalue is not None:
            facts["Calibrated"] = f"{format_pvalue(self.log_calibrated_pvalue)}, from a saved fit"
        facts |= self._what_was_found() | self.limit_facts()
        if self.prediction is not None:
            facts |= self.prediction.facts()
        against = f"{self.template_events:,} template events" if self.template_events else "known"
        facts |= {
            "Compared": f"{self.data_events:,} data events with {against}"
            + ("" if self.template_events else " bin probabilities"),
            "Features": ", ".join(self.features),
            "Method": self.method + (f", split {self.split}" if self.split else " scan"),
            "Null": self.null,
        }
        return Summary(headline(self.log_pvalue, "", self.limited_by_toys), facts, self._tables())

    def _what_was_found(self) -> dict[str, str]:
        if self.excess is None:
            return {}
        facts = self.excess.facts(self.breakdown_tolerance)
        if self.difference is None:
            return facts
        if self.difference.kind == "shape":
            del facts["Best region"], facts["Events there"]
        else:
            facts["Best region"] = str(self.region)
        name = "Difference" if significance_of(self.log_pvalue) >= 3 else "Largest difference"
        return {name: self.difference.text} | facts

    def _how_obtained(self) -> str:
        if self.limited_by_toys:
            return f"the smallest that {self.toys:,} toys can show"
        how = "an upper bound on p" if self.kind == "bound" else str(self.kind)
        if self.log_pvalue_interval is None:
            return how
        high, low = significance_of(self.log_pvalue_interval)
        upper = "sigma or more" if math.isinf(high) else f"to {format_sigma(high)}"
        spread = f" (95 % interval {low:.1f} {upper})" if low > 0 else ""
        return f"{how} from {self.toys:,} toys{spread}"

    def _tables(self) -> list[Table]:
        tables = self.limit_tables() + (self.prediction.tables() if self.prediction else [])
        if self.cuts:
            rows = [
                (
                    cut_label(cut.efficiency),
                    f"{cut.observed:,}",
                    f"{cut.expected:,.1f}",
                    format_pvalue(cut.log_raw_pvalue),
                )
                for cut in self.cuts
            ]
            tables.append(
                Table("Cuts on the score", ("cut", "data", "expected", "uncorrected"), rows)
            )
        if self.top_events:
            header = ("row", "score", *self.top_events[0].values)
            top = [
                (str(event.row), f"{event.score:.3f}", *(f"{x:.5g}" for x in event.values.values()))
                for event in self.top_events
            ]
            tables.append(Table("Data events with the highest scores", header, top, False))
        return tables


def cut_label(efficiency: float | None) -> str:
    return "best bin" if efficiency is None else f"top {100 * efficiency:g} %"
