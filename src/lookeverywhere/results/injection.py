"""The result of `inject`."""

from dataclasses import dataclass
from typing import ClassVar

from lookeverywhere.arrays import Floats
from lookeverywhere.results.base import Result, Summary, Table


@dataclass(frozen=True)
class Band:
    """Per injection, the median over the repeats and the range that holds 68 % of them."""

    median: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class InjectionCurve:
    """What one procedure finds, against the injected signal.

    Attributes
    ----------
    procedure : str
        The method and the split, in words.
    significance, raw_significance : Band
        The global and the uncorrected significance: the ``median`` over the repeats, and the 68 %
        range from ``low`` to ``high``, each with one value per injection. Values under -3 count
        as -3.
    max_sic : Band or None
        The largest significance improvement, the signal's efficiency over the square root of the
        background's. None if too few events were left over to measure it.
    significance_limit : float or None
        The largest significance that the toys can show. None if the p-value needs no shared toys.
    signal_for_3_sigma, signal_for_5_sigma : float or None
        The signal events at which the median reaches that significance, interpolated between
        injections. None if it does not.
    log_pvalues, log_raw_pvalues : array of shape (injections, repeats)
        The natural logarithms of the global and the uncorrected p-values.
    """

    procedure: str
    significance: Band
    raw_significance: Band
    max_sic: Band | None
    significance_limit: float | None
    signal_for_3_sigma: float | None
    signal_for_5_sigma: float | None
    log_pvalues: Floats
    log_raw_pvalues: Floats

    def reach_in_words(self) -> str:
        def reach(sigma: int, events: float | None) -> str:
            if events is not None:
                return f"{sigma} sigma at {events:,.0f} signal events"
            if self.significance_limit is not None and self.significance_limit < sigma:
                return f"{sigma} sigma needs more toys"
            return f"{sigma} sigma not reached"

        return f"{reach(3, self.signal_for_3_sigma)}; {reach(5, self.signal_for_5_sigma)}"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class InjectionResult(Result):
    """The significance against injected signal, for each procedure.

    Attributes
    ----------
    curves : tuple of InjectionCurve
        One for each method and split, all from the same pseudo-experiments.
    signal_events : tuple of int
        The injections, in rising order: how many of the data events were signal.
    repeats : int
        The pseudo-experiments at each injection.
    features : tuple of str
        The columns searched.
    data_events, template_events : int
        The sizes of each pseudo-experiment. The data include the signal. A scan has no template.
    notes, provenance
        As for every `Result`.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> background = le.datasets.dijets(5000, rng=1)
    >>> signal = le.datasets.dijets(500, signal_events=500, rng=2)
    >>> study = le.inject(background, signal, events=1000, signal_events=[0, 100], repeats=3, rng=0)
    >>> without_signal, with_signal = study.curves[0].significance.median
    >>> without_signal < 3 < with_signal
    True
    """

    verb: ClassVar[str] = "inject"

    signal_events: tuple[int, ...]
    repeats: int
    features: tuple[str, ...]
    data_events: int
    template_events: int
    curves: tuple[InjectionCurve, ...]

    def summary(self) -> Summary:
        reaching = [curve for curve in self.curves if curve.signal_for_3_sigma is not None]
        verdict = (
            f"Up to {self.signal_events[-1]:,} signal events do not reach 3 sigma in the median."
        )
        if reaching:
            best = min(reaching, key=lambda curve: curve.signal_for_3_sigma or 0)
            first = best.signal_for_3_sigma == self.signal_events[0]
            verdict = (
                f"A median global significance of 3 sigma takes {'at most' if first else 'about'} "
                f"{best.signal_for_3_sigma:,.0f} signal events, with {best.procedure}."
            )
        facts = {curve.procedure: curve.reach_in_words() for curve in self.curves} | {
            "Toys": f"{self.repeats:,} per injection, of {self.data_events:,} data"
            + f" and {self.template_events:,} template" * bool(self.template_events)
            + " events",
            "Features": ", ".join(self.features),
        }
        header = ("procedure", "signal", "global Z (68 %)", "uncorrected Z", "maximum SIC")
        rows = [
            (
                curve.procedure,
                f"{signal:,}",
                _cell(curve.significance, index, curve.significance_limit),
                _cell(curve.raw_significance, index),
                _cell(curve.max_sic, index),
            )
            for curve in self.curves
            for index, signal in enumerate(self.signal_events)
        ]
        return Summary(verdict, facts, [Table("Medians over the repeats", header, rows)])


def _cell(band: Band | None, index: int, limit: float | None = None) -> str:
    if band is None:
        return "-"
    at_least = ">= " if limit is not None and band.median[index] >= limit - 1e-9 else ""
    return f"{at_least}{band.median[index]:.1f} ({band.low[index]:.1f} to {band.high[index]:.1f})"
