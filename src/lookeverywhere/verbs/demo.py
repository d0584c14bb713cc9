"""The `demo` verb: a search for a signal hidden in generated events, and a control without it."""

from __future__ import annotations  # keeps help() readable

from dataclasses import replace

import numpy as np

from lookeverywhere.datasets import dijets
from lookeverywhere.errors import check_count
from lookeverywhere.results.pvalue import format_pvalue, format_sigma
from lookeverywhere.results.search import SearchResult
from lookeverywhere.verbs.frame import Folder
from lookeverywhere.verbs.search import search

EVENTS = 50_000
SIGNAL_EVENTS = 200


def demo(
    *, rng: int = 0, jobs: int | None = None, out: Folder = None, overwrite: bool = False
) -> SearchResult:
    """Hide a signal in generated dijet events and search for it. The options are `search`'s."""
    seed = check_count("The seed", rng, least=0)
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
