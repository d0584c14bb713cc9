"""The samples and yields of one call, read and checked against each other."""

from collections.abc import Collection
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError, check_positive, refuse_options
from lookeverywhere.files.paths import find_files
from lookeverywhere.files.sources import paths_of, source_name
from lookeverywhere.likelihood.binning import Histogram, Scores
from lookeverywhere.likelihood.histograms import (
    check_observed_scores,
    is_histogram,
    matched,
    read_histogram,
)
from lookeverywhere.likelihood.samples import read_scores

ScoresOrBins = Scores | Histogram
YIELD_RANGE = (1e-12, 1e12)


@dataclass(frozen=True)
class Reading:
    """The options that say how samples are read, and the notes that reading leaves."""

    observed: Any
    observed_weight: Any
    histograms: bool
    needs_variances: bool
    score: str | None
    where: str | None
    notes: list[str]

    @property
    def seen(self) -> dict[str, tuple[Any, Any]]:
        return {} if self.observed is None else {"observed": (self.observed, self.observed_weight)}


@dataclass(frozen=True)
class Described:
    """What a `Process` adds to its sample, in one channel."""

    name: str
    varied: dict[str, tuple[ScoresOrBins, ScoresOrBins]] = field(default_factory=dict)  # scaled
    independent: tuple[tuple[str, int], ...] = ()  # the sides that are samples of their own
    confined: bool = False
    weight_elsewhere: float = 0.0  # of an event that this channel may have missed


@dataclass(frozen=True)
class Inputs:
    """The samples of one channel. A yield of None leaves a sample as it is."""

    backgrounds: list[ScoresOrBins]
    background_yields: list[float | None]
    signal: ScoresOrBins
    signal_yield: float | None
    observed: ScoresOrBins | None
    sources: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the files of each role
    described: list[Described] = field(default_factory=list)  # the backgrounds, then the signal

    @property
    def descriptions(self) -> list[Described]:
        roles = *background_roles(len(self.backgrounds)), "signal"
        return self.described or [*map(Described, roles)]

    @property
    def varied(self) -> list[ScoresOrBins]:
        return [side for one in self.described for pair in one.varied.values() for side in pair]

    def arrays(self) -> dict[str, list[Array]]:
        """Every number that a result can depend on, by role."""
        roles = {"background": self.backgrounds, "signal": [self.signal]}
        if self.observed is not None:
            roles["observed"] = [self.observed]
        if self.varied:
            roles["variations"] = self.varied
        return {
            role: [part for one in samples for part in vars(one).values() if part is not None]
            for role, samples in roles.items()
        }


def yields_of(role: str, events: Any, cross_section: Any, luminosity: float | None) -> list[float]:
    """The yields that were given for a role, directly or as cross-sections. Possibly none."""
    option, given, factor = f"{role}_yield", events, 1.0
    if cross_section is not None:
        refuse_options(f"a given {role}_cross_section", **{option: events})
        if luminosity is None:
            raise InputError(f"{role}_cross_section needs a luminosity. Give it in 1/fb for fb.")
        option, given, factor = f"{role}_cross_section", cross_section, luminosity
    if given is None:
        return []
    values = given if role == "background" and np.ndim(given) else [given]
    yields = [check_positive(option, one, or_zero=role == "signal") * factor for one in values]
    for events in filter(None, yields):
        check_yield(option, events)
    return yields


def replacement_yield(background_yields: list[float], excess: object) -> float:
    """The events that a sample stands for which holds the background as well as the excess."""
    total = sum(background_yields)
    if not (total and isinstance(excess, Real) and total + float(excess) > 0):
        raise InputError(
            "Under replacement, signal_yield is the excess over the background's yield. Give that "
            f"yield too, and an excess that leaves some events, not {excess!r}."
        )
    return total + float(excess)


def check_yield(what: str, events: float) -> None:
    least, most = YIELD_RANGE
    if not least <= events <= most:
        raise InputError(
            f"{what} comes to {events:g} events, outside {least:g} to {most:g}. Check its units."
        )


def read_inputs(
    background: Any,
    signal: Any,
    yields: tuple[list[float], list[float]],
    weights: tuple[Any, Any],
    reading: Reading,
) -> Inputs:
    background_yields, signal_yields = yields
    binned = reading.histograms or is_histogram(signal)
    sources = background_sources(background, len(background_yields), binned)
    roles = background_roles(len(sources))
    if not reading.histograms and any(is_histogram(source) != binned for source in sources):
        raise InputError("Give background and signal both as scores, or both as histograms.")
    simulated = dict(zip([*roles, "signal"], [*sources, signal], strict=True))
    samples: list[ScoresOrBins]
    if binned:
        refuse_options("histograms", background_weight=weights[0], signal_weight=weights[1])
        templates, seen = read_binned(simulated, reading)
        samples = [*templates, *([] if seen is None else [seen])]
    else:
        require_yields(background_yields and signal_yields)
        each = [*weights_of_each(weights[0], len(sources)), weights[1]]
        pairs = dict(zip(simulated, zip(simulated.values(), each, strict=True), strict=True))
        samples = [*read_scores(pairs | reading.seen, reading.score, reading.where, reading.notes)]
    count = len(sources)
    return Inputs(
        samples[:count],
        [*background_yields] or [None] * count,
        samples[count],
        signal_yields[0] if signal_yields else None,
        None if reading.observed is None else samples[-1],
        files_of({**simulated, "observed": reading.observed}),
    )


def read_binned(
    simulated: dict[str, Any], reading: Reading, varied: Collection[str] = ()
) -> tuple[list[Histogram], ScoresOrBins | None]:
    """The histograms of these roles, with the signal last, and the observed events."""
    observed, score, where, notes = reading.observed, reading.score, reading.where, reading.notes
    templates = [
        read_histogram(source, role, reading.needs_variances and role not in varied, notes)
        for role, source in simulated.items()
    ]
    if reading.seen and not reading.histograms and not is_histogram(observed):
        (scores,) = read_scores(reading.seen, score, where, notes)
        check_observed_scores(templates, source_name(observed, "observed"), scores.values)
        return matched(templates, None), scores
    refuse_options("histograms", score=score, where=where, observed_weight=reading.observed_weight)
    counts = read_histogram(observed, "observed", False, notes) if reading.seen else None
    found = matched(templates, counts)
    return found[: len(templates)], found[-1] if counts else None


def require_yields(are_given: object) -> None:
    if not are_given:
        raise InputError(
            "Say how many events each sample stands for: give --background-yield and "
            "--signal-yield, or both cross-sections and the luminosity."
        )


def files_of(sources: dict[str, Any]) -> dict[str, tuple[str, ...]]:
    files = {role: paths_of(one) for role, one in sources.items()}
    return {role: tuple(map(str, find_files(paths))) for role, paths in files.items() if paths}


def background_roles(count: int) -> list[str]:
    return ["background"] if count == 1 else [f"background {n + 1}" for n in range(count)]


def background_sources(background: Any, yields: int, binned: bool) -> list[Any]:
    """A list is several samples if each has a yield or is a histogram; else it is one sample."""
    is_list = isinstance(background, list | tuple) and len(background) > 0
    items = list(background) if is_list and not isinstance(background[0], Real) else [background]
    if yields <= 1 and not binned:
        return items if len(items) == 1 else [background]
    if yields not in (0, len(items)):
        raise InputError(
            f"There are {len(items)} background sample(s) and {yields} yield(s) or "
            "cross-section(s). Give one for each sample, in the same order."
        )
    return items


def weights_of_each(weight: Any, count: int) -> list[Any]:
    if count == 1 or weight is None or isinstance(weight, str | Real):
        return [weight] * count
    if not isinstance(weight, list | tuple) or len(weight) != count:
        raise InputError(
            f"background_weight must be a column's name, or a list of {count} entries."
        )
    return list(weight)
