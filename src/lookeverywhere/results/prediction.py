"""What a search learned about its prediction: pulls, the rate, and the processes' shapes."""

import math
from dataclasses import dataclass

from lookeverywhere.arrays import Floats
from lookeverywhere.results.base import Table
from lookeverywhere.results.pvalue import format_pvalue, format_sigma

LARGE_PULL = 3.0


@dataclass(frozen=True)
class Pull:
    """One nuisance after the fit, in standard deviations of its constraint.

    Attributes
    ----------
    name : str
    value, error : float
        The fitted value and its uncertainty, which were 0 and 1 before the fit.
    cost : float
        The significance that fixing it at that value would bring back.
    """

    name: str
    value: float
    error: float
    cost: float


@dataclass(frozen=True)
class RateTest:
    """The number of data events against the prediction's total.

    Attributes
    ----------
    observed : int
    expected : float
    uncertainty : float
        Of `expected`, as a fraction: from the nuisances and the simulation's size.
    log_pvalue : float
        Of this test alone.
    """

    observed: int
    expected: float
    uncertainty: float
    log_pvalue: float


@dataclass(frozen=True, eq=False)
class Stack:
    """One feature's histograms: the data, each fitted process, and the error of their sum."""

    feature: str
    edges: Floats
    data: Floats
    processes: dict[str, Floats]
    errors: Floats


@dataclass(frozen=True, eq=False)
class FittedPrediction:
    """The prediction that a search compared the data with.

    Attributes
    ----------
    yields : dict
        Each process's events at the pulls. Without `rate`, they are scaled to the data.
    pulls : tuple of Pull
    nominal_significance : float or None
        What the search of shapes gives if there are nuisances, but all are fixed at 0.
    rate : RateTest or None
    stacks : tuple of Stack
        What the report shows.
    """

    yields: dict[str, float]
    pulls: tuple[Pull, ...]
    nominal_significance: float | None
    rate: RateTest | None
    stacks: tuple[Stack, ...]

    def facts(self) -> dict[str, str]:
        facts = {
            "Processes": ", ".join(f"{name} {events:,.1f}" for name, events in self.yields.items())
        }
        if (rate := self.rate) is not None:
            facts["Rate"] = (
                f"{rate.observed:,} observed, {rate.expected:,.1f} expected to within "
                f"{100 * rate.uncertainty:.2g} %: {format_pvalue(rate.log_pvalue)} alone"
            )
        if self.nominal_significance is not None:
            facts["Without nuisances"] = (
                f"the shapes would give {format_sigma(self.nominal_significance)}"
            )
        return facts | large_pulls(self.pulls)

    def tables(self) -> list[Table]:
        return [pull_table(self.pulls)] if self.pulls else []


def large_pulls(pulls: tuple[Pull, ...]) -> dict[str, str]:
    if not (large := [pull.name for pull in pulls if abs(pull.value) > LARGE_PULL]):
        return {}
    return {
        "Large pulls": f"{', '.join(large)}. Either the stated variation is too small, or it has "
        "absorbed a signal that looks like it."
    }


def pull_table(pulls: tuple[Pull, ...]) -> Table:
    rows = [
        (
            pull.name,
            f"{pull.value:+.2f} +- {pull.error:.2f}",
            f"{pull.cost:.2f}" if math.isfinite(pull.cost) else "-",
        )
        for pull in pulls
    ]
    return Table("Nuisances", ("name", "pull", "cost in sigma"), rows)
