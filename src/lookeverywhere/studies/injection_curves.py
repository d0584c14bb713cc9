"""Sum up an injection study: medians, bands and the signal that a discovery takes."""

import math
from collections.abc import Sequence

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.results.injection import Band, InjectionCurve
from lookeverywhere.stats.montecarlo import counted_pvalue
from lookeverywhere.stats.tails import log_pvalue_of, significance_of

_LOWEST_SIGNIFICANCE = -3.0  # stands in for the minus infinity of p = 1


def injection_curve(
    procedure: str,
    levels: Sequence[int],
    log_raw_pvalues: Floats,
    log_pvalues: Floats,
    sics: Floats,
    *,
    null: Floats | None,
) -> InjectionCurve:
    """The arrays are (injection, repeat). With a shared `null`, that gives the global p-values."""
    if null is not None:
        pvalues = (
            counted_pvalue(null, -float(raw), stop_early=False) for raw in log_raw_pvalues.flat
        )
        log_pvalues = np.reshape([pvalue.log for pvalue in pvalues], log_raw_pvalues.shape)
    raw, corrected = _band(_significances(log_raw_pvalues)), _band(_significances(log_pvalues))

    def signal_for(sigma: float) -> float | None:
        if null is None:
            return _first_crossing(levels, corrected.median, sigma)
        # The global figure saturates at the number of toys, so interpolate the raw one.
        hits_allowed = math.floor(math.exp(log_pvalue_of(sigma)) * (len(null) + 1)) - 1
        if hits_allowed < 0:
            return None
        return _first_crossing(levels, raw.median, significance_of(np.sort(-null)[hits_allowed]))

    return InjectionCurve(
        procedure=procedure,
        significance=corrected,
        raw_significance=raw,
        max_sic=_band(sics) if sics.all() else None,
        significance_limit=None if null is None else float(significance_of(-np.log1p(len(null)))),
        signal_for_3_sigma=signal_for(3),
        signal_for_5_sigma=signal_for(5),
        log_pvalues=log_pvalues,
        log_raw_pvalues=log_raw_pvalues,
    )


def _significances(log_pvalues: Floats) -> Floats:
    return np.maximum(significance_of(log_pvalues), _LOWEST_SIGNIFICANCE)


def _band(values: Floats) -> Band:
    return Band(*map(tuple, np.quantile(values, [0.5, 0.16, 0.84], axis=1).tolist()))


def _first_crossing(levels: Sequence[int], values: Sequence[float], goal: float) -> float | None:
    for index, value in enumerate(values):
        if value >= goal:
            pair = slice(max(0, index - 1), index + 1)
            return float(np.interp(goal, values[pair], levels[pair]))
    return None
