"""The signals on which a search or a scan sets limits."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lookeverywhere.errors import InputError, check_positive, refuse_options
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Adjust, Source, Weights
from lookeverywhere.files.sources import paths_of
from lookeverywhere.options import LimitOptions
from lookeverywhere.samples.copies import refuse_copies_within
from lookeverywhere.samples.process import Process
from lookeverywhere.samples.reading import Samples, load_samples
from lookeverywhere.samples.rounding import on_common_grids, rounding_again

MOST_SIGNALS = 200
_FEWEST_EVENTS, _FEW_VALUES = 10, 20
_OTHER_UNITS = 30  # times the largest value in the other sample
_MASS = r"\s*\d+\.?\d*(?:[eE][+-]?\d+)?\s*"


@dataclass(frozen=True, eq=False)
class Signal:
    name: str
    mass: float | None
    events: Events  # after the selection
    efficiency: float  # of that selection
    total: float | None  # the events that are predicted to pass it
    uncertainty: float

    @property
    def is_usable(self) -> bool:
        return len(self.events) >= _FEWEST_EVENTS

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "events"}


def load_signals(
    data: Source, data_weight: Weights, options: LimitOptions, searched: Events, **reading: Any
) -> list[Signal]:
    """Beside the data, so that a signal is rounded as they are and cannot stand out by that.

    `searched` are the data as the search has them, and `reading` the options that read them.
    """
    named = _processes(options)
    roles = [f"signal {process.name}" if named[1:] else "signal" for _, process in named]
    sources = {role: process.events for role, (_, process) in zip(roles, named, strict=True)}
    weights = {role: process.weight for role, (_, process) in zip(roles, named, strict=True)}
    opened = Samples(
        {"data": data, **sources}, {"data": data_weight, **weights}, exclude=None, **reading
    )
    as_searched = rounding_again(searched.roundings)

    def read(adjust: Adjust) -> list[Events]:
        return opened.read(lambda role, name, x: adjust(role, name, as_searched(role, name, x)))

    signals, (matched, *selected) = [], on_common_grids(read)
    for role, (mass, process), events in zip(roles, named, selected, strict=True):
        if negative := int((events.each_weight < 0).sum()):
            raise InputError(
                f"{events.source} has {negative:,} negative weights, and such events cannot be "
                "injected. If they are distributed like the others, give the weight's absolute "
                "value as signal_weight, as in 'abs(genWeight)'."
            )
        events = events.take(events.each_weight > 0)
        if len(events):
            _refuse_other_units(events, searched)
            _refuse_coarser_rounding(events, searched, matched)
            refuse_copies_within(events)
        (whole,) = load_samples({role: sources[role]}, weights, "one=1")
        efficiency = min(1.0, float(events.each_weight.sum() / whole.each_weight.sum()))
        signals.append(
            Signal(process.name, mass, events, efficiency, process.total, process.uncertainty)
        )
    if not any(signal.is_usable for signal in signals):
        signals[0].events.checked(_FEWEST_EVENTS)
    return signals


def _refuse_coarser_rounding(signal: Events, data: Events, matched: Events) -> None:
    """Piled up at a few values, a signal is easier to find than it would be in the data.

    `matched` are the data, rounded as the signals are.
    """
    for name, column in signal.columns.items() if matched.roundings else ():
        low, high = np.quantile(column, [0.05, 0.95], method="nearest")
        values = len(np.unique(column[(column >= low) & (column <= high)]))
        rounded, whole = (len(np.unique(one.columns[name])) for one in (matched, data))
        if values < _FEW_VALUES and rounded < whole / 2:
            raise InputError(
                f"Column '{name}' is rounded so coarsely in a signal's file that {signal.source} "
                f"takes {values} values from {low:.4g} to {high:.4g}. Save every signal as "
                "precisely as the data."
            )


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


def _processes(options: LimitOptions) -> list[tuple[float | None, Process]]:
    entries, weight = _entries(options.signal), options.signal_weight
    if not 0 < len(entries) <= MOST_SIGNALS:
        raise InputError(f"signal takes 1 to {MOST_SIGNALS} samples, not {len(entries):,}.")
    found: list[tuple[float | None, Process]] = []
    for number, (key, one) in enumerate(entries, start=1):
        mass, name = None, f"signal {number}" if entries[1:] else "the signal"
        if isinstance(key, str) and not re.fullmatch(_MASS, key):
            name = key
        elif key is not None:
            mass = check_positive("A signal's mass", float(key))
            name = f"mass {mass:.6g}"
        elif paths := paths_of(one.events if isinstance(one, Process) else one):
            name = Path(paths[0]).name
        if not isinstance(one, Process):
            one = Process(one, weight=weight, uncertainty=options.signal_uncertainty)
        else:
            refuse_options(
                "a signal's Process",
                signal_weight=weight,
                signal_uncertainty=options.signal_uncertainty or None,
                variations=one.variations or None,
            )
        found.append((mass, replace(one, name=name) if one.name == Process.name else one))
    names = [process.name for _, process in found]
    if twice := next((name for name in names if names.count(name) > 1), None):
        raise InputError(
            f"Two signals are called '{twice}'. Give each its own mass, as in 3.5=FILE, or in "
            "Python its own name as a Process."
        )
    return found


def _entries(signal: Any) -> list[tuple[Any, Any]]:
    """Each sample with its mass or name, if any. A dict of plain columns is one sample."""
    if isinstance(signal, Mapping) and all(
        isinstance(key, Real)
        or isinstance(one, str | PathLike | Mapping | Process)
        or np.ndim(one) > 1
        for key, one in signal.items()
    ):
        return list(signal.items())
    listed = signal if isinstance(signal, list | tuple) else [signal]
    # As the command line gives it: 3.5=wprime.root.
    matches = (isinstance(one, str) and re.fullmatch(f"({_MASS})=(.+)", one) for one in listed)
    return [(x[1], x[2]) if x else (None, one) for x, one in zip(matches, listed, strict=True)]
