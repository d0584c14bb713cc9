"""Scale, bin, cut and merge the inputs into the model that every test uses."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import reduce
from numbers import Integral
from operator import add
from typing import Any

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.errors import InputError, check_count
from lookeverywhere.likelihood import binning
from lookeverywhere.likelihood.binning import Histogram, Scores, scaled_to_yield
from lookeverywhere.likelihood.inputs import Inputs, ScoresOrBins, check_yield
from lookeverywhere.likelihood.model import LUMINOSITY, Model, rate_variation
from lookeverywhere.results.templates import Alternative, BackgroundTemplate, Channel, Variation

MOST_BINS = 2000


@dataclass(frozen=True)
class _Bins:
    """The histograms of all roles, on the way to the final bins, which run along the last axis."""

    edges: Floats
    backgrounds: Floats  # sums of weights, squares and cubes, each with a row for each process
    missed_weights: Floats  # a row for each process
    others: Floats  # the signal sample, its variance, and the observed counts
    varied: Floats  # values and variances, each with a row for each side of each variation

    def joined(self, starts: Ints) -> "_Bins":
        return _Bins(
            np.append(self.edges[starts], self.edges[-1]),
            np.add.reduceat(self.backgrounds, starts, axis=-1),
            np.maximum.reduceat(self.missed_weights, starts, axis=-1),
            np.add.reduceat(self.others, starts, axis=-1),
            np.add.reduceat(self.varied, starts, axis=-1),
        )

    def passing(self, cut: float, signal_is_high: bool) -> "_Bins":
        above = int(np.searchsorted((self.edges[1:] + self.edges[:-1]) / 2, cut))
        first, end = (above, len(self.edges) - 1) if signal_is_high else (0, above)
        contents = self.backgrounds, self.missed_weights, self.others, self.varied
        return _Bins(self.edges[first : end + 1], *(one[..., first:end] for one in contents))


def build_model(
    by_channel: Mapping[str, Inputs],
    *,
    bins: Any,
    cut: float | None,
    alternative: Alternative,
    background_uncertainty: float,
    simulation_statistics: bool,
    notes: list[str],
    luminosity_uncertainty: float = 0.0,
) -> Model:
    """The one channel of most analyses has the name ""."""
    first, *_ = by_channel.values()
    parts, signal_is_high = _channel_bins(by_channel, bins, cut, alternative, notes)
    binned = _in_a_row([*parts.values()])
    *described, signal_described = first.descriptions
    *variations, signal_variations = _variations(first, binned, luminosity_uncertainty, notes)
    values, variances, cubes = binned.backgrounds.sum(1)
    total = Histogram(values, variances, cubes, None)
    signal, signal_variance, observed = binned.others
    if alternative == "replacement":
        signal = np.where(np.isclose(signal, total.values, 1e-12, 0), 0, signal - total.values)
    rows = zip(described, *binned.backgrounds[:2], binned.missed_weights, variations, strict=True)
    processes = tuple(
        BackgroundTemplate(
            name=one.name, events=events, variance=variance, missed_weights=missed, variations=own
        )
        for one, events, variance, missed, own in rows
    )
    notes += [
        f"The histogram of {one.name} has no variances, so it is taken as exactly known."
        for one in processes
        if simulation_statistics and one.events.any() and not one.variance.any()
    ]
    model = Model(
        edges=binned.edges,
        background=total.values,
        background_variance=total.variances,
        heavy_weights=total.heavy_weights,
        signal=signal,
        signal_variance=signal_variance,
        observed=None if first.observed is None else observed,
        alternative=alternative,
        signal_is_high=signal_is_high,
        background_uncertainty=background_uncertainty,
        simulation_statistics=simulation_statistics and bool(total.variances.any()),
        backgrounds=processes,
        channels=tuple(Channel(name=x, edges=one.edges) for x, one in parts.items() if x),
        signal_name=signal_described.name,
        signal_variations=signal_variations,
    )
    is_noisy = simulation_statistics and signal.any() and model.excess_variance.any()
    views = [model] if model.observed is None else [model, replace(model, observed=None)]
    if is_noisy and any(one.needs_signal_noise() for one in views):
        return replace(model, signal_statistics=True)
    return model


def _channel_bins(
    by_channel: Mapping[str, Inputs],
    bins: Any,
    cut: float | None,
    alternative: Alternative,
    notes: list[str],
) -> tuple[dict[str, _Bins], bool]:
    """Each channel's final bins, and whether the signal lies at high scores."""
    if isinstance(bins, Mapping) and (unknown := [x for x in bins if not x or x not in by_channel]):
        raise InputError(f"bins names {unknown[0]!r}, which is not among the channels.")
    unmerged, parts = {}, {}
    for name, inputs in by_channel.items():
        own_bins = bins.get(name) if isinstance(bins, Mapping) else bins
        with _naming(name):
            unmerged[name] = _binned(inputs, own_bins, cut)
    # The channel with most signal says which side is the signal's: a control region has no say.
    signal_is_high = max(unmerged.values(), key=lambda pair: pair[0].others[0].sum())[1]
    for name, (binned, _) in unmerged.items():
        own_notes: list[str] = []
        with _naming(name):
            passed = binned if cut is None else binned.passing(cut, signal_is_high)
            parts[name] = _without_empty_bins(passed, alternative, signal_is_high, own_notes)
        notes += [f"Channel '{name}': {note}" if name else note for note in own_notes]
    return parts, signal_is_high


@contextmanager
def _naming(channel: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise (InputError(f"Channel '{channel}': {error}") if channel else error) from None


def _in_a_row(parts: list[_Bins]) -> _Bins:
    if len(parts) == 1:
        return parts[0]
    _, *contents = zip(*(vars(one).values() for one in parts), strict=True)
    joined = [np.concatenate(one, axis=-1) for one in contents]
    if (size := joined[0].shape[-1]) > MOST_BINS:
        raise InputError(f"The channels have {size:,} bins in all. Give up to {MOST_BINS:,}.")
    return _Bins(np.arange(size + 1.0), *joined)


def _variations(
    inputs: Inputs, binned: _Bins, luminosity: float, notes: list[str]
) -> list[tuple[Variation, ...]]:
    """Of each background and of the signal. Their variances in `binned` grow where they must."""
    sides, found = iter(binned.varied.swapaxes(0, 1)), []
    samples = [*binned.backgrounds[:2].swapaxes(0, 1), binned.others[:2]]
    for described, (events, variance) in zip(inputs.descriptions, samples, strict=True):
        if luminosity and LUMINOSITY in described.varied:
            raise InputError(f"'{described.name}' varies '{LUMINOSITY}' already. Give it once.")
        pairs = {name: (next(sides), next(sides)) for name in described.varied}
        noise = {name: variance + pairs[name][place][1] for name, place in described.independent}
        # Pulled to a sample of its own, the process is known only as well as that sample.
        for name, place in described.independent:
            if pairs[name][place][1].sum() > 2 * variance.sum():
                notes.append(
                    f"The sample for '{name}' is smaller than that of {described.name}, so its "
                    "statistics count instead. To lose less, simulate more of it."
                )
            np.maximum(variance, pairs[name][place][1], out=variance)
        own = (
            Variation(name=name, up=up[0], down=down[0], variance=noise.get(name))
            for name, (up, down) in pairs.items()
        )
        found.append((*own, *rate_variation(LUMINOSITY, events, luminosity)))
    return found


def _binned(inputs: Inputs, bins: Any, cut: float | None) -> tuple[_Bins, bool]:
    simulated = [*inputs.backgrounds, inputs.signal]
    scores = [sample for sample in simulated if isinstance(sample, Scores)]
    edges = _score_edges(scores, bins, cut) if scores else _histogram_edges(inputs, bins, cut)
    filled = [_filled(sample, edges) for sample in simulated]
    yields = [*inputs.background_yields, inputs.signal_yield]
    *backgrounds, signal = map(scaled_to_yield, filled, yields)
    background = reduce(add, backgrounds)
    check_yield("The background", background.values.sum())
    observed: Floats = np.zeros(len(edges) - 1)
    if inputs.observed is not None:
        observed = _whole_counts(_filled(inputs.observed, edges).values)
    starts: Ints
    if bins is not None or not scores:
        starts = np.arange(len(observed))
        signal_is_high = binning.ranks_higher(filled[-1], background)
    else:
        starts, signal_is_high = binning.default_starts(background, filled[-1])
        if cut is not None:
            starts = np.union1d(starts, np.searchsorted(edges, cut))
    missed = [
        np.zeros(len(starts))
        if one.confined
        else np.maximum(binning.missed_weights(own, starts, bool(scores)), one.weight_elsewhere)
        for own, one in zip(backgrounds, inputs.descriptions, strict=False)
    ]
    varied = [(x.values, x.variances) for x in (_filled(one, edges) for one in inputs.varied)]
    fine = _Bins(
        edges,
        np.stack([(one.values, one.variances, one.cubes) for one in backgrounds], axis=1),
        np.zeros((0, len(observed))),  # a missed event's weight depends on the final bins
        np.array([signal.values, signal.variances, observed]),
        np.reshape(varied, (-1, 2, len(observed))).swapaxes(0, 1),
    )
    return replace(fine.joined(starts), missed_weights=np.array(missed)), signal_is_high


def _score_edges(scores: list[Scores], bins: Any, cut: float | None) -> Floats:
    if not any(len(sample.values) for sample in scores[:-1]):
        raise InputError("No simulated background event is selected. Check the selection.")
    low = min(float(sample.values.min(initial=np.inf)) for sample in scores)
    high = max(float(sample.values.max(initial=-np.inf)) for sample in scores)
    if high == low:
        low, high = low - 0.5, high + 0.5
    if bins is None:
        inner = binning.candidate_edges(scores[:-1])
    elif isinstance(bins, Integral):
        inner = np.linspace(low, high, check_count("bins", bins, 1, MOST_BINS) + 1)[1:-1]
    else:
        inner = _given_edges(bins)[1:-1]
    inner = inner if cut is None else np.union1d(inner, cut)
    # The outer edges are only drawn, but they have to enclose the others.
    margin = 1e-6 * (high - low)
    return np.r_[np.min(inner - margin, initial=low), inner, np.max(inner + margin, initial=high)]


def _given_edges(bins: Any) -> Floats:
    try:
        edges = np.asarray(bins, dtype=float)
    except (TypeError, ValueError):
        edges = np.zeros(0)
    if (
        edges.ndim != 1
        or not 2 <= len(edges) <= MOST_BINS + 1
        or not (edges[1:] > edges[:-1]).all()
    ):
        raise InputError(f"bins must be a number of bins, or 2 to {MOST_BINS + 1:,} rising edges.")
    return _drawable(edges)


def _drawable(edges: Floats) -> Floats:
    """Replace infinite outer edges, which mean the same as finite ones."""
    finite = edges[np.isfinite(edges)] if np.isfinite(edges).any() else np.zeros(1)
    width = np.ptp(finite) / len(finite) or 1.0
    return np.clip(edges, finite[0] - width, finite[-1] + width)


def _histogram_edges(inputs: Inputs, bins: Any, cut: float | None) -> Floats:
    samples = [*inputs.backgrounds, inputs.signal, *inputs.varied, inputs.observed]
    histograms = [sample for sample in samples if isinstance(sample, Histogram)]
    sizes = [len(histogram.values) for histogram in histograms]
    stated = [_drawable(one.edges) for one in histograms if one.edges is not None]
    stated += [] if bins is None else [_given_edges(bins)]
    if len({*sizes, *(len(edges) - 1 for edges in stated)}) > 1 or not all(
        _same_edges(edges, stated[0]) for edges in stated
    ):
        raise InputError(
            f"The histograms, of {', '.join(map(str, sizes))} bins, do not have the same edges as "
            "each other or as bins. Fill them all on one axis."
        )
    if not 1 <= sizes[0] <= MOST_BINS:
        raise InputError(f"The histograms have {sizes[0]:,} bins. Give 1 to {MOST_BINS:,}.")
    if not stated and (cut is not None or isinstance(inputs.observed, Scores)):
        raise InputError(
            "A cut, or observed scores, need the histograms' edges. Give them as bins."
        )
    return stated[0] if stated else np.arange(sizes[0] + 1.0)


def _same_edges(edges: Floats, others: Floats) -> bool:
    """Apart from rounding, which has to be small beside the narrowest neighbouring bin too."""
    widths = np.pad(np.diff(edges), 1, "edge")
    rounding = 1e-6 * (np.abs(edges) + np.ptp(edges))
    beside = 1e-3 * np.minimum(widths[1:], widths[:-1]) + 1e-7 * np.abs(edges)
    return bool((np.abs(edges - others) <= np.minimum(rounding, beside)).all())


def _filled(sample: ScoresOrBins, edges: Floats) -> Histogram:
    return sample.histogram(edges) if isinstance(sample, Scores) else sample


def _whole_counts(counts: Floats) -> Floats:
    wrong = (counts < 0) | (counts != np.rint(counts))
    if wrong.any():
        raise InputError(
            f"observed has {counts[wrong.argmax()]:g} events in bin {wrong.argmax()} (counting "
            "from 0). Observed counts are whole numbers; for Asimov data, leave observed out."
        )
    check_yield("observed", counts.sum() or 1)
    return counts


def _without_empty_bins(
    binned: _Bins, alternative: Alternative, signal_is_high: bool, notes: list[str]
) -> _Bins:
    null, signal = binned.backgrounds[0].sum(0), binned.others[0]
    other = signal if alternative == "replacement" else null + signal
    for name, values in (("background", null), ("alternative", other)):
        if not values.sum() > 0:
            raise InputError(f"The {name} is left with no events. Check the cut and the yields.")
    starts = binning.nonempty_starts([null, other], signal_is_high)
    if len(starts) < len(null):
        notes.append(
            f"Merged {len(null)} bins into {len(starts)}: a bin whose template is empty or "
            "negative is joined to its neighbour."
        )
    return binned.joined(starts)
