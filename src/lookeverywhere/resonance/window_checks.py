"""Test one mass window: first the blind closure check, then the window itself."""

import math
from dataclasses import replace

import numpy as np

from lookeverywhere.methods.finding import LOG_THREE_SIGMA, TooFewEventsError
from lookeverywhere.methods.method import Method
from lookeverywhere.resonance.band_search import BandSearch, Spectrum
from lookeverywhere.resonance.sidebands import Comparison
from lookeverywhere.resonance.windows import Bands
from lookeverywhere.results.scan import Window
from lookeverywhere.runner.runner import Runner

_FEWEST_PER_BAND = 50


def check_window(
    spectrum: Spectrum, bands: Bands, method: Method, blind: bool, runner: Runner
) -> tuple[Window, BandSearch | None]:
    far_below, below, inside, above, far_above = spectrum.rows_between(bands.edges)
    window = Window(low=bands.low, high=bands.high, events=None if blind else len(inside))
    if min(len(below), len(above)) < _FEWEST_PER_BAND:
        return replace(window, reason=f"a sideband has under {_FEWEST_PER_BAND} events"), None
    closure = None
    try:
        if min(len(far_below), len(far_above)) < _FEWEST_PER_BAND:
            window = replace(window, reason="no room for the bands beyond the sidebands")
        else:
            sides = far_below, np.concatenate([below, above]), far_above
            label = f" for the closure of {bands}"
            window, closure = _with_closure(
                window, BandSearch.run(spectrum, sides, method, runner, label)
            )
        if blind:
            return window, None
        if len(inside) < _FEWEST_PER_BAND:
            reason = f"the window has under {_FEWEST_PER_BAND} events"
            return replace(window, closed=False, reason=reason), None
        test = BandSearch.run(spectrum, (below, inside, above), method, runner, f" for {bands}")
    except TooFewEventsError:
        return replace(window, closed=False, reason="too few events for this method"), None
    test = replace(test, closure=closure)
    pvalue, tolerance = test.finding.pvalue, method.settings["tolerance"]
    log_pvalue = test.checked(pvalue.log, tolerance)
    is_limit = pvalue.limited_by_toys and test.checked(-math.inf, tolerance) < log_pvalue
    if window.closed:
        return replace(window, log_pvalue=log_pvalue, limited_by_toys=is_limit), test
    if log_pvalue <= LOG_THREE_SIGMA:
        window = replace(window, log_unvalidated_pvalue=log_pvalue)
    return window, None


def _with_closure(window: Window, closure: BandSearch) -> tuple[Window, Comparison | None]:
    pvalue = closure.finding.pvalue
    window = replace(window, log_closure_pvalue=pvalue.log)
    # Too few toys to show 3 sigma must not pass for closure.
    if pvalue.log > LOG_THREE_SIGMA and not pvalue.limited_by_toys:
        return replace(window, closed=True), closure.comparison
    excess, _ = closure.describe()
    at_fault = tuple(excess.ranges) if excess else ()
    return replace(window, reason="the sidebands fail closure", features_at_fault=at_fault), None
