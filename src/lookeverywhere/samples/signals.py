"""The signals on which a search or a scan sets limits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from lookeverywhere.errors import InputError, check_positive, refuse_options
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Source, Weights
from lookeverywhere.files.sources import paths_of
from lookeverywhere.samples.copies import refuse_copies_within
from lookeverywhere.samples.process import Process
from lookeverywhere.samples.reading import load_samples

MOST_SIGNALS = 200
_OTHER_UNITS = 30  # times the largest value in the other sample
_WITH_MASS = re.compile(r"\s*(\d+\.?\d*(?:e[+-]?\d+)?)\s*=(.+)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Signal:
    name: str
    mass: float | None
    events: Events  # after the selection
    efficiency: float  # of that selection
    total: float | None  # the events that are predicted to pass it
    uncertainty: float

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "events"}


def load_signals(
    data: Source, data_weight: Weights, signal: Any, weight: Weights, **reading: Any
) -> list[Signal]:
    """Beside the data, so that a signal is rounded as they are and cannot stand out by that.

    `reading` holds the options with which `load_samples` read those.
    """
    named = _processes(signal, weight)
    roles = [f"signal {process.name}" if named[1:] else "signal" for _, process in named]
    sources = {role: process.events for role, (_, process) in zip(roles, named, strict=True)}
    weights = {role: process.weight for role, (_, process) in zip(roles, named, strict=True)}
    observed, *selected = load_samples(
        {"data": data, **sources}, {"data": data_weight, **weights}, **reading
    )
    signals = []
    for role, (mass, process), events in zip(roles, named, selected, strict=True):
        if negative := int((events.each_weight < 0).sum()):
            raise InputError(
                f"{events.source} has {negative:,} negative weights, and such events cannot be "
                "injected. If they are distributed like the others, give the weight's absolute "
                "value as signal_weight, as in 'abs(genWeight)'."
            )
        _refuse_other_units(events, observed)
        refuse_copies_within(events)
        (whole,) = load_samples({role: sources[role]}, weights, "one=1")
        efficiency = min(1.0, float(events.each_weight.sum() / whole.each_weight.sum()))
        signals.append(
            Signal(process.name, mass, events, efficiency, process.total, process.uncertainty)
        )
    return signals


def _refuse_other_units(signal: Events, data: Events) -> None:
    """A heavy signal may well lie beyond all data, but not as far as MeV are from GeV."""
    for name, column in signal.columns.items():
        own, other = np.abs(column), np.abs(data.columns[name])
        for large, small in ((own, other), (other, own)):
            if np.quantile(large, 0.25) > _OTHER_UNITS * small.max() > 0:
                raise InputError(
                    f"Column '{name}' is about {np.median(own):.3g} in size in {signal.source}, "
                    f"but {np.median(other):.3g} in {data.source}. Check its units."
                )


def _processes(signal: Any, weight: Weights) -> list[tuple[float | None, Process]]:
    """From one sample, a list of them, or a dict by mass. A table's keys are text, not masses."""
    if isinstance(signal, Mapping) and all(isinstance(key, Real) for key in signal):
        pairs = [(check_positive("A signal's mass", mass), one) for mass, one in signal.items()]
    else:
        pairs = list(map(_split_mass, signal if isinstance(signal, list | tuple) else [signal]))
    if not 0 < len(pairs) <= MOST_SIGNALS:
        raise InputError(f"signal takes 1 to {MOST_SIGNALS} samples, not {len(pairs):,}.")
    found: list[tuple[float | None, Process]] = []
    for number, (mass, one) in enumerate(pairs, start=1):
        name = f"signal {number}" if pairs[1:] else "the signal"
        if mass is not None:
            name = f"mass {mass:.6g}"
        elif paths := paths_of(one.events if isinstance(one, Process) else one):
            name = Path(paths[0]).name
        if isinstance(one, Process):
            refuse_options(
                "a signal's Process", signal_weight=weight, variations=one.variations or None
            )
            name = name if one.name == Process.name else one.name
            found.append((mass, replace(one, name=name)))
        else:
            found.append((mass, Process(one, name=name, weight=weight)))
    names = [process.name for _, process in found]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(
            f"Two signals are called '{twice}'. Give each its own mass, as in 3.5=FILE, or in "
            "Python its own name as a Process."
        )
    return found


def _split_mass(source: Any) -> tuple[Any, Any]:
    """As the command line gives it: 3.5=wprime.root."""
    if isinstance(source, str) and (match := _WITH_MASS.fullmatch(source)):
        return check_positive("A signal's mass", float(match[1])), match[2]
    return None, source
