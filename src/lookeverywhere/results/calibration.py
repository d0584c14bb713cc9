"""The result of `calibrate`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError
from lookeverywhere.results.base import Result, Summary, Table
from lookeverywhere.runner.provenance import as_json
from lookeverywhere.stats.correction import Correction

GLOBAL = "global"


@dataclass(frozen=True)
class Rate:
    """How often a p-value was at or under `level`, with a 95 % interval."""

    level: float
    rate: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class CalibrationCurve:
    """One p-value of the procedure, over all pseudo-experiments.

    Attributes
    ----------
    name : str
        Which p-value: a raw (uncorrected) one, or ``"global"``.
    verdict : {"too small", "calibrated", "conservative"}
        Whether it is at or under a level more often than it should be, as often, or less often.
    rates : tuple of Rate
        For each ``level`` that the toys reach: the ``rate`` of p-values at or under it, and that
        rate's 95 % interval from ``low`` to ``high``.
    evidence : Rate
        Of the `rates` that show the verdict, the one at the smallest level.
    factor : float
        The rate of `evidence` over its level: 1 for an exact p-value.
    correction : callable
        The fitted map from the logarithm of this p-value to that of its true rate.
    """

    derived: ClassVar[tuple[str, ...]] = ("factor",)

    name: str
    verdict: str
    evidence: Rate
    rates: tuple[Rate, ...]
    correction: Correction

    @property
    def factor(self) -> float:
        """How many times as often as it should be, the p-value is at or under `evidence.level`."""
        return self.evidence.rate / self.evidence.level

    def in_words(self) -> str:
        level, low, high = self.evidence.level, self.evidence.low, self.evidence.high
        return (
            f"{self.verdict}: p <= {level:g} comes {self.factor:.3g} times as often as it should "
            f"(95 % interval {low / level:.3g} to {high / level:.3g})"
        )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Calibration(Result):
    """The p-values of a procedure on background alone.

    Attributes
    ----------
    curves : tuple of CalibrationCurve
        The verdict and the rates of each p-value. The smallest raw p-value comes first, then each
        cut's if there are several, then the global one if it needs no toys of its own.
    log_pvalues : array of shape (toys, curves)
        The natural logarithm of each p-value in each pseudo-experiment.
    statistics : array of shape (toys,)
        Minus the first column of `log_pvalues`: the null distribution that `search` counts in.
    procedure : str
        The method and the split, in words.
    settings : dict
        The method's options. A search that uses this calibration must have the same.
    features : tuple of str or None
        The columns searched. None for the Gaussian toy.
    data_events, template_events : int
        The sizes of each pseudo-experiment. There are no template events if the bins'
        probabilities are known, or in a scan.
    pool_ratio : float or None
        The size of the background sample over that of one pseudo-experiment's data and template
        together. None for the Gaussian toy.
    toys : int
        The number of pseudo-experiments.
    notes, provenance
        As for every `Result`.

    References
    ----------
    .. [1] Hein, Nachman and Shih, arXiv:2512.13787, appendix C.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> calibration = le.calibrate("gaussian", events=1000, method="binned", split="all", rng=0)
    >>> calibration.curves[0].verdict
    'too small'
    >>> calibration.log_pvalues.shape
    (1000, 1)
    """

    verb: ClassVar[str] = "calibrate"

    procedure: str
    settings: dict[str, Any]
    features: tuple[str, ...] | None
    data_events: int
    template_events: int
    pool_ratio: float | None
    toys: int
    curves: tuple[CalibrationCurve, ...]
    log_pvalues: Floats

    @property
    def statistics(self) -> Floats:
        """Each toy's value of the statistic that permutations would use."""
        return -self.log_pvalues[:, 0]

    def correct(self, log_raw_pvalue: Floats | float) -> Floats:
        """Turn the logarithm of a raw p-value into that of its rate on background, by a fit."""
        return self.curves[0].correction(log_raw_pvalue)

    def check_fits(
        self, settings: Mapping[str, Any], features: tuple[str, ...], data: int, template: int
    ) -> None:
        """Refuse a search whose null distribution may be another."""

        def described(settings: Mapping[str, Any], data: int, template: int) -> dict[str, Any]:
            return {
                **as_json(settings),
                "toys": None,
                "data events": data,
                "template events": template,
            }

        mine = described(self.settings, self.data_events, self.template_events)
        theirs = described(settings, data, template)
        if self.features is None or all(name == f"x{i}" for i, name in enumerate(features)):
            mine["features"], theirs["features"] = len(self.features or "xy"), len(features)
        else:
            mine["features"] = sorted(name.casefold() for name in self.features)
            theirs["features"] = sorted(name.casefold() for name in features)
        differences = [
            f"{name} {mine.get(name)}, not {theirs.get(name)}"
            for name in mine | theirs
            if mine.get(name) != theirs.get(name)
        ]
        if differences:
            raise InputError(
                f"The calibration was made with {'; '.join(differences)}. Calibrate again with "
                "the settings and sizes of this search."
            )

    def summary(self) -> Summary:
        raw, last = self.curves[0], self.curves[-1]
        verdict = f"The uncorrected p-value of {self.procedure} is {raw.verdict}"
        verdict += f", and the global one is {last.verdict}" if last.name == GLOBAL else ""
        verdict += (
            f", as far as {self.toys:,} toys can tell." if last.verdict == "calibrated" else "."
        )
        against = "their sidebands" if "mass" in self.settings else "known bins"
        if self.template_events:
            against = f"{self.template_events:,} template events"
        facts = {curve.name.capitalize(): curve.in_words() for curve in self.curves}
        facts |= {
            "Toys": f"{self.toys:,} of {self.data_events:,} data events against {against}",
            "Background": "a two-dimensional Gaussian"
            if self.pool_ratio is None
            else f"a pool {self.pool_ratio:.3g} times the size of data and template together",
            "Reach": f"down to p = {1 / self.toys:.2g}, and a tenth of that by the fit",
        }
        if self.features is not None:
            facts["Features"] = ", ".join(self.features)
        header = ("p-value", *(f"at {rate.level:g}" for rate in raw.rates))
        rows = [
            (curve.name, *(f"{rate.rate:.3g}" for rate in curve.rates)) for curve in self.curves
        ]
        return Summary(verdict, facts, [Table("Share of toys at or under a p-value", header, rows)])
