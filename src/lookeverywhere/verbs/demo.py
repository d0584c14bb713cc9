"""The `demo` verb."""

from __future__ import annotations  # keeps help() readable

from dataclasses import replace
from typing import TYPE_CHECKING

from lookeverywhere import options as opt
from lookeverywhere.options import documented
from lookeverywhere.verbs.search import search

if TYPE_CHECKING:
    from lookeverywhere.results.search import SearchResult

EVENTS = 50_000
SIGNAL_EVENTS = 200


@documented
def demo(
    *,
    rng: opt.Seed = 0,
    jobs: opt.Jobs = None,
    out: opt.Out = None,
    overwrite: opt.Overwrite = False,
) -> SearchResult:
    """Hide a signal in generated events and find it. Needs no input.

    Returns
    -------
    SearchResult
        Its notes compare it with a search of events that hold no signal.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> le.demo().significance > 5
    True
    """
    import numpy as np

    from lookeverywhere.datasets import dijets
    from lookeverywhere.results.pvalue import format_pvalue, format_sigma
    from lookeverywhere.verbs.frame import seed_of

    seed = seed_of(rng)
    generator = np.random.default_rng(seed)
    data, template, background = (
        dijets(EVENTS, signal_events, rng=generator) for signal_events in (SIGNAL_EVENTS, 0, 0)
    )
    result = search(data, template, rng=seed, jobs=jobs)
    control = search(background, template, rng=seed, jobs=jobs)
    notes = (
        f"These events are generated. {SIGNAL_EVENTS} of the data are a signal at mj1 = 0.1 and "
        "delta_mj = 0.4 with low tau21, of which the search was told nothing.",
        "Why two significances? The search tried about two million regions, and among so many "
        "some always fluctuate high. The same search on events with NO signal finds a best region "
        f"of {format_sigma(control.raw_significance)} locally, but globally that is "
        f"{format_pvalue(control.log_pvalue)}. Only the global figure allows for the looking.",
    )
    result = replace(result, notes=notes)
    if out is not None:
        result.save(out, overwrite=overwrite)
    return result
