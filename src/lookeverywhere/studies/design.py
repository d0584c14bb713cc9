"""What a study is asked to do: its pools, its sizes and its procedures."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError, check_count, refuse_options
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Names, Weights
from lookeverywhere.methods.method import Method, Procedure
from lookeverywhere.resonance.windows import Plan
from lookeverywhere.samples.prediction import Prediction, load_prediction
from lookeverywhere.samples.process import Process, background_processes
from lookeverywhere.samples.reading import load_samples
from lookeverywhere.studies.predicted import PredictionStudy
from lookeverywhere.studies.scans import ScanStudy

_MOST_EVENTS = 10**8


@dataclass(frozen=True)
class Pools:
    """By role, the signal if there is one and then the background. The Gaussian toy has neither."""

    samples: dict[str, Events]
    prediction: Prediction | None = None  # of which the background is the nominal sample

    @classmethod
    def read(
        cls,
        sources: Mapping[str, Any],
        weights: Mapping[str, Weights],
        prediction: Any,
        features: Names,
        exclude: Names,
        where: str | None,
        mass: str | None,
    ) -> Self:
        """`sources` starts with the background, which may be None if there is a `prediction`."""
        sources, weights, also = dict(sources), dict(weights), [mass] if mass else []
        if isinstance(signal := sources.get("signal"), Process):
            refuse_options("a Process", signal_weight=weights["signal"])
            sources["signal"], weights["signal"] = signal.events, signal.weight
        processes = background_processes(
            sources["background"], prediction, background_weight=weights["background"]
        )
        if processes is not None:
            del sources["background"]
            signals, loaded = load_prediction(
                processes, sources, weights, features, exclude, where, also=also
            )
            samples = dict(zip(sources, signals, strict=True)) | {"background": loaded.nominal}
            return cls(samples, loaded)
        if sources["background"] is None:
            raise InputError("Give a pool of background events, or a prediction.")
        read = load_samples(sources, weights, features, exclude, where, also=also)
        return cls(dict(reversed(list(zip(sources, read, strict=True)))))


@dataclass(frozen=True)
class Design:
    procedures: Sequence[Procedure]
    pools: Pools
    data_events: int
    template_events: int
    most_signal: int = 0

    @classmethod
    def of(
        cls,
        methods: Sequence[Method],
        plan: Plan | None,
        pools: Pools,
        events: int,
        template_events: int | None,
    ) -> Self:
        data = check_count("events", events, 2, _MOST_EVENTS)
        procedures: Sequence[Procedure] = methods
        background, template = pools.samples.get("background"), data
        if plan is not None and background is not None:
            # A scan takes its background from the data, so a prediction is only a pool for it.
            procedures = [ScanStudy.of(plan, one, background) for one in methods]
            pools = replace(pools, prediction=None)
        elif pools.prediction is not None and background is not None:
            procedures = [PredictionStudy(one) for one in methods]
            weights = background.each_weight
            template = max(2, round(len(weights) - data * weights.max() / weights.mean()))
        if template_events is not None:
            template = check_count("template_events", template_events, 2, _MOST_EVENTS)
        return cls(procedures, pools, data, template * procedures[0].needs_template)

    @property
    def events(self) -> int:
        return self.data_events + self.template_events

    @property
    def inputs(self) -> dict[str, list[Array]]:
        inputs = {role: sample.arrays for role, sample in self.pools.samples.items()}
        prediction = self.pools.prediction
        return inputs if prediction is None else inputs | {"background": prediction.arrays}

    @property
    def settings(self) -> dict[str, Any]:
        background, prediction = self.pools.samples.get("background"), self.pools.prediction
        return {
            "events": self.data_events,
            "template_events": self.template_events,
            "features": background and background.names,
        } | ({} if prediction is None else {"prediction": prediction.settings})
