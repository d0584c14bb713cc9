"""Features that together measure the mass turn any thin region into a peak."""

from itertools import combinations_with_replacement

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.resonance.rivals import Rival
from lookeverywhere.resonance.slices import Slices

_MOST_EVENTS, _EVENTS_PER_TERM = 3000, 10
_MOST_CROSSED = 8  # features, for which products are among the terms
_RESOLVED = 0.5  # of the mass's spread in the sidebands, that the features leave
_ALONE = 1.5  # a feature that leaves under this many times as much does it alone, and is moved


def proxy_rival(slices: Slices, names: tuple[str, ...]) -> Rival | None:
    """From a regression of the mass on the unmoved features, in the sidebands."""
    sides = slices.only(~slices.in_window)
    some = slice(None, None, 1 + len(sides.rows) // _MOST_EVENTS)
    places = sides.event_places[some]
    values = [sides.spectrum.columns[name][sides.rows[some]].astype(float) for name in names]
    if len(names) < 2 or (together := _unexplained(places, values)) > _RESOLVED:
        return None
    if min(_unexplained(places, [one]) for one in values) < max(_ALONE * together, _RESOLVED / 2):
        return None
    return Rival("features that together give away the mass", 0.0)


def _unexplained(places: Floats, values: list[Floats]) -> float:
    """The share of the spread of `places` that is left by sums, products and powers."""
    scaled = [(x - x.mean()) / (x.std() or 1) for x in values]
    terms = [np.ones(len(places)), *scaled, *(_ranks(x) / len(x) for x in values)]
    terms += [np.log(x) for x in values if x.min() > 0]
    if len(values) <= _MOST_CROSSED:
        terms += [first * second for first, second in combinations_with_replacement(scaled, 2)]
    if len(places) < _EVENTS_PER_TERM * len(terms):
        return 1.0
    design = np.transpose(terms)
    return float(np.std(places - design @ np.linalg.lstsq(design, places)[0]) / np.std(places))


def _ranks(values: Floats) -> Floats:
    """As `scipy.stats.rankdata`, whose import would be a fifth of a small scan."""
    ordered = np.sort(values)
    return (ordered.searchsorted(values) + ordered.searchsorted(values, "right") + 1) / 2
