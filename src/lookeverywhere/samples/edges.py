"""Refuse to vary a column that was cut before it was varied."""

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.samples.prediction import Prediction

_OUTERMOST = 0.02  # of the events, which show an edge's density
_SHARP = 0.1  # the most room that they take at a sharp edge, in interquartile ranges
_SPACINGS = 10  # between neighbouring events, by which two ends may differ by chance


def refuse_moved_cuts(data: Events, prediction: Prediction, nominal: Events) -> None:
    """A cut stays where it is in the data. A variation that moves it leaves a gap or a spill."""
    for name in data.columns:
        for sign in (1, -1):
            edge, room = _sharp_edge(sign * nominal.columns[name].astype(float), len(data))
            if not abs(float(np.min(sign * data.columns[name].astype(float))) - edge) <= room:
                continue
            for nuisance in prediction.moving_nuisances:
                ends = (np.min(sign * prediction.at({nuisance: x}).columns[name]) for x in (1, -1))
                if any(abs(end - edge) > room + 1e-6 * abs(edge) for end in ends):
                    raise InputError(
                        f"'{name}' ends sharply at {sign * edge:.4g} in data and simulation alike, "
                        f"as after a cut, but the variation '{nuisance}' moves that end. Cut on "
                        f"'{name}' itself with where. If the files were skimmed there, cut further "
                        "in by three times the variation, so that events can cross."
                    )


def _sharp_edge(values: Array, data_events: int) -> tuple[float, float]:
    """The lowest value and how far the data's may lie from it, or NaN if the values fade out."""
    edge = float(values.min())
    inner, low, high = np.quantile(values[:: 1 + len(values) // 100_000], [_OUTERMOST, 0.25, 0.75])
    spacing = (inner - edge) / _OUTERMOST * (1 / len(values) + 1 / data_events)
    is_sharp = inner - edge < _SHARP * (high - low) and len(np.unique(values[:1000])) > 10
    return edge, _SPACINGS * spacing if is_sharp else np.nan
