"""The densest part of an excess, on which its breakdown tolerance rests."""

import numpy as np

from lookeverywhere.methods.finding import Finding, Selection
from lookeverywhere.results.excess import Core, Excess
from lookeverywhere.samples.pool import Pool
from lookeverywhere.stats.counting import conditional_log_pvalue, with_tolerance

_SHARES = 2.0 ** -np.arange(0, 12, 0.25)  # of the region's events, that are tried as its core


def core_of(
    excess: Excess, finding: Finding, pool: Pool, selection: Selection, breakdown: float
) -> Core | None:
    """The top scores that stand out most at that tolerance, if the whole region cannot explain it.

    A region is drawn wide enough to hold the flanks of a peak, where there is little excess. A
    tolerance holds at every point, so it has to reach the peak's height.
    """
    if not pool.template_events or excess.observed > (1 + 2 * breakdown) * excess.expected:
        return None
    rows = np.flatnonzero(selection.passed)
    scores, roles = finding.scores(rows), pool.roles[rows]
    cuts = np.quantile(scores, 1 - _SHARES, method="lower")
    data, negative, template = (
        len(own) - np.searchsorted(np.sort(own), cuts)
        for own in (scores[roles == role] for role in (1, -1, 0))
    )
    share = float(pool.is_data[selection.counted].mean())
    log_pvalues = conditional_log_pvalue(
        data + negative, template, with_tolerance(share, breakdown)
    )
    best = int(log_pvalues.argmin())
    expected = template[best] * share / (1 - share) - negative[best]
    return Core(int(data[best]), float(expected)) if cuts[best] > cuts[0] else None
