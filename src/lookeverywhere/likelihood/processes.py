"""From named processes to the inputs of each channel, nominal and varied."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from lookeverywhere.errors import InputError, refuse_options
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Adjust
from lookeverywhere.likelihood.binning import FEWEST_EVENTS, Histogram, Scores, scaled_to_yield
from lookeverywhere.likelihood.channels import by_channel, channel_features
from lookeverywhere.likelihood.histograms import is_histogram
from lookeverywhere.likelihood.inputs import (
    Described,
    Inputs,
    Reading,
    ScoresOrBins,
    background_roles,
    background_sources,
    files_of,
    read_binned,
    read_inputs,
    require_yields,
    weights_of_each,
)
from lookeverywhere.likelihood.model import NORMALISATION
from lookeverywhere.likelihood.samples import open_scores
from lookeverywhere.samples.edges import refuse_moved_cuts
from lookeverywhere.samples.prediction import Prediction
from lookeverywhere.samples.process import (
    Process,
    background_processes,
    is_description,
    processes_of,
    read_description,
)
from lookeverywhere.samples.rounding import on_common_grids
from lookeverywhere.samples.simulation import Simulation
from lookeverywhere.samples.weights import mentions

_LARGEST_FACTOR = 3.0


def resolve_roles(background: Any, signal: Any, prediction: Any) -> tuple[Any, Any]:
    """The background and the signal, each as processes if it is described as such."""
    if isinstance(background, list) and (not background or is_description(background[0])):
        background = background[0] if len(background) == 1 else background or None
    if background is None and prediction is None and is_description(signal):
        prediction, signal = signal, None  # the command's only file
    described = background if prediction is None else prediction
    if is_description(described) and (own := read_description(described)[1]) is not None:
        if signal is not None:
            raise InputError(f"{described} has a [signal] table. Give the signal once.")
        signal = own
    background = background_processes(background, prediction) or background
    if background is None or signal is None:
        raise InputError(
            "Give a background and a signal: as two samples, or as a prediction with a [signal] "
            "table."
        )
    if not isinstance(signal, Process) and processes_of(signal):
        raise InputError("The signal is one sample or one Process, or a prediction's [signal].")
    return background, signal


def read_channels(
    background: Any,
    signal: Any,
    yields: tuple[list[float], list[float]],
    weights: tuple[Any, Any],
    signal_uncertainty: float,
    channels: Mapping[str, str],
    reading: Reading,
) -> dict[str, Inputs]:
    """The inputs of each channel. Without channels there is one, with the name ""."""
    if not (channels or signal_uncertainty or processes_of(background) or processes_of(signal)):
        return {"": read_inputs(background, signal, yields, weights, reading)}
    processes = _as_processes(background, signal, yields, weights, reading.histograms)
    if signal_uncertainty:
        if processes[-1].uncertainty:
            raise InputError("The signal has an uncertainty already. Drop signal_uncertainty.")
        processes[-1] = replace(processes[-1], uncertainty=signal_uncertainty)
    return _read_processes(processes, channels, reading)


def _as_processes(
    background: Any,
    signal: Any,
    yields: tuple[list[float], list[float]],
    weights: tuple[Any, Any],
    histograms: bool,
) -> list[Process]:
    """The backgrounds and then the signal. Plain samples take their yields and weights along."""
    binned = histograms or is_histogram(signal.events if isinstance(signal, Process) else signal)
    own = "a Process, which has its own total and weight"
    if processes := processes_of(background):
        refuse_options(own, background_yield=yields[0] or None, background_weight=weights[0])
    else:
        require_yields(binned or yields[0])
        sources = background_sources(background, len(yields[0]), binned)
        totals: Sequence[float | None] = yields[0] or [None] * len(sources)
        roles, each = background_roles(len(sources)), weights_of_each(weights[0], len(sources))
        processes = [
            Process(source, name=role, weight=weight, total=total)
            for source, role, weight, total in zip(sources, roles, each, totals, strict=True)
        ]
    if isinstance(signal, Process):
        refuse_options(own, signal_yield=yields[1] or None, signal_weight=weights[1])
        signal = replace(signal, name="signal") if signal.name == "background" else signal
    else:
        require_yields(binned or yields[1])
        signal = Process(signal, name="signal", weight=weights[1], total=(*yields[1], None)[0])
    processes = processes_of([*processes, signal]) or []
    for name in (name for one in processes for name in one.nuisances):
        if name in ("mu", NORMALISATION) or name.startswith(("simulation", "signal_simulation")):
            raise InputError(f"'{name}' is a name of the model's own. Rename that nuisance.")
    return processes


def _read_processes(
    processes: list[Process], channels: Mapping[str, str], reading: Reading
) -> dict[str, Inputs]:
    """The inputs of each channel. The last process is the signal."""
    kinds = {is_histogram(one.events) for one in processes}
    if not reading.histograms and len(kinds) > 1:
        raise InputError("Give all processes and the signal as scores, or all as histograms.")
    if reading.histograms or True in kinds:
        refuse_options("histograms, which hold no events to select", channels=channels or None)
        samples, seen = _histograms(processes, reading)
    else:
        samples, seen = _scores(processes, channels, reading)
    sources = files_of(
        {**{one.name: one.events for one in processes}, "observed": reading.observed}
    )
    found = {}
    for place, channel in enumerate(channels or [""]):
        *backgrounds, signal = (nominal[place] for nominal, _ in samples)
        described = [
            Described(
                process.name,
                {name: (up[place], down[place]) for name, (up, down) in varied.items()},
                _independent(process),
                process.confined,
                _weight_elsewhere(nominal, place),
            )
            for process, (nominal, varied) in zip(processes, samples, strict=True)
        ]
        unscaled: list[float | None] = [None] * len(backgrounds)
        found[channel] = Inputs(
            backgrounds, unscaled, signal, None, seen[place], sources, described
        )
    return found


_Channels = Sequence[ScoresOrBins]
_Sample = tuple[_Channels, dict[str, tuple[_Channels, _Channels]]]  # nominal, and up and down
_Read = tuple[list[_Sample], Sequence[ScoresOrBins | None]]


def _scores(processes: list[Process], channels: Mapping[str, str], reading: Reading) -> _Read:
    sources = {one.role: (one.events, one.weight) for one in processes}
    opened = open_scores(sources | reading.seen, reading.score)
    columns = [one.column for one in opened]
    named = next((column for column in columns if column and column != "x0"), "x0")
    selections, simulations = channel_features(channels), list[Simulation]()
    for process, column in zip(processes, columns, strict=False):
        _check_moves(process, " ".join([column or "", reading.where or "", *channels.values()]))

    def read(by_name: Adjust) -> list[Events]:
        def adjust(role: str, name: str, values: Any) -> Any:
            """The scores share a grid, though an array's have no name."""
            return by_name(role, named if name == "x0" and name in columns else name, values)

        simulations[:] = [
            Simulation(
                process, [x.column or "", *selections], reading.where, adjust, None, x.opened
            )
            for process, x in zip(processes, opened, strict=False)
        ]
        seen = [one.read(selections, reading.where, adjust) for one in opened[len(processes) :]]
        return [*(one.at({}) for one in simulations), *seen]

    events = on_common_grids(read)
    reading.notes.extend(dict.fromkeys(note for one in events for note in one.notes))
    samples: list[_Sample] = []
    for one, nominal in zip(simulations, events, strict=False):
        if one.process.total is None and (one.weights == 1).all():
            raise InputError(
                f"Process '{one.process.name}' has no weights. Give as total the number of events "
                "that it stands for."
            )
        for other in one.others:
            if other.process.total is None:
                _check_scale(one.process, *(x.each_weight.sum() for x in (other.at({}), nominal)))
        varied = {
            name: (
                by_channel(one.at({name: 1}), channels),
                by_channel(one.at({name: -1}), channels),
            )
            for name in one.process.nuisances
        }
        samples.append((by_channel(nominal, channels), {**varied}))
    if not any(isinstance(x, Scores) and len(x.values) for x in samples[-1][0]):
        raise InputError("No event of the signal is selected. Check where and the channels.")
    if not reading.seen:
        return samples, [None] * max(len(channels), 1)
    if len(data := events[-1]) >= FEWEST_EVENTS:
        prediction = Prediction(simulations[:-1], data.names).only(data.names[:1])
        if prediction.moving_nuisances:
            refuse_moved_cuts(data.only(data.names[:1]), prediction, prediction.at({}))
    seen = by_channel(data, channels)
    if left := len(data) - sum(len(one.values) for one in seen):
        reading.notes.append(f"{left:,} of {len(data):,} observed events are in no channel.")
    return samples, seen


def _check_moves(process: Process, used: str) -> None:
    """A stored score does not follow the features that it was computed from."""
    for name, sides in process.variations.items():
        for side in filter(None, sides):
            moved = side.get("features", ())
            if moved and not any(mentions(used, column) for column in moved):
                raise InputError(
                    f"Process '{process.name}', variation '{name}' moves {', '.join(moved)}, on "
                    "which neither the score nor a selection depends, so it would have no effect. "
                    "Score the varied events, and add that column, as features.score = 'score_up'."
                )


def _check_scale(process: Process, varied: float, nominal: float) -> None:
    """A sample that was not scaled like the nominal one would let its nuisance hide a signal."""
    if nominal > 0 and not 1 / _LARGEST_FACTOR <= varied / nominal <= _LARGEST_FACTOR:
        raise InputError(
            f"A variation of '{process.name}' has {varied / nominal:.2g} times its yield. Scale "
            "both alike, or give the total of the process or of that side."
        )


def _histograms(processes: list[Process], reading: Reading) -> _Read:
    sources = {}
    for process in processes:
        refuse_options(f"the histogram of '{process.name}'", weight=process.weight)
        sources[process.name] = process.events
        for name, sides in process.variations.items():
            for side, way in zip(sides, ("up", "down"), strict=True):
                if side and set(side) - {"events", "total"}:
                    raise InputError(
                        f"Process '{process.name}' is a histogram, so its variation '{name}' can "
                        "only give another histogram as events, or a total."
                    )
                if side and "events" in side:
                    sources[f"{process.name}, {name} {way}"] = side["events"]
    sources[processes[-1].name] = sources.pop(processes[-1].name)  # the signal comes last
    filled, seen = read_binned(sources, reading, varied=set(sources) - {x.name for x in processes})
    by_role = dict(zip(sources, filled, strict=True))
    return [_varied_histograms(one, by_role) for one in processes], [seen]


def _varied_histograms(process: Process, by_role: Mapping[str, Histogram]) -> _Sample:
    nominal = scaled_to_yield(by_role[process.name], process.total)
    varied: dict[str, tuple[_Channels, _Channels]] = {}
    for name in process.nuisances:
        sides = []
        pair = process.variations.get(name, (None, None))
        for side, way in zip(pair, ("up", "down"), strict=True):
            own = by_role.get(f"{process.name}, {name} {way}", nominal)
            if len(own.values) != len(nominal.values):
                raise InputError(
                    f"Process '{process.name}' has {len(nominal.values)} bins, but its variation "
                    f"'{name}' has {len(own.values)}. Fill them on one axis."
                )
            total = (side or {}).get("total", process.total)
            if total is None and own is not nominal:
                _check_scale(process, own.values.sum(), nominal.values.sum())
            sides.append(scaled_to_yield(own, total))
        if pair[0] and not pair[1]:  # mirrored as a Simulation does: a total by its ratio
            is_own = "events" in pair[0]
            ratio = nominal.values.sum() / sides[0].values.sum()
            values = 2 * nominal.values - sides[0].values if is_own else ratio * nominal.values
            sides[1] = replace(nominal, values=values)
        kappa = 1 + process.uncertainty * (name == process.rate_nuisance)
        up, down = (
            replace(x, values=x.values * kappa**k) for x, k in zip(sides, (1, -1), strict=True)
        )
        varied[name] = [up], [down]
    return [nominal], varied


def _independent(process: Process) -> tuple[tuple[str, int], ...]:
    return tuple(
        (name, place)
        for name, sides in process.variations.items()
        for place, side in enumerate(sides)
        if side and "events" in side
    )


def _weight_elsewhere(channels: _Channels, place: int) -> float:
    """A channel with few events of a process cannot show its weights, so all channels do."""
    here = channels[place]
    if not isinstance(here, Scores) or len(here.values) >= FEWEST_EVENTS:
        return 0.0
    weights = [x.weights for x in channels if isinstance(x, Scores) and x.weights is not None]
    cubes, squares = (sum((abs(one) ** power).sum() for one in weights) for power in (3, 2))
    return float(cubes / squares) if squares else 0.0
