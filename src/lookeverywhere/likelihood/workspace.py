"""The model in pyhf's terms, and pyhf's prediction at any values of the named nuisances."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.model import Model
from lookeverywhere.results.templates import Variation

Json = dict[str, Any]
_LARGEST_BATCH = 2**20  # numbers in one of pyhf's tensors


def sample(name: str, events: Floats, modifiers: list[Json]) -> Json:
    return {"name": name, "data": events.tolist(), "modifiers": modifiers}


def modifier(name: str, kind: str, data: Any) -> Json:
    return {"name": name, "type": kind, "data": data}


def background_samples(model: Model, part: slice) -> list[Json]:
    """The processes in these bins, with their named nuisances."""
    return [
        sample(one.name, one.events[part], _modifiers(one.events, one.variations, part))
        for one in model.processes
    ]


def signal_samples(model: Model, part: slice) -> list[Json]:
    """Samples that add up to the excess of H1 over H0. The first is the signal itself."""
    events, variations = model.signal_sample, model.signal_variations
    own = _modifiers(events, variations, part)
    if model.signal_statistics:  # pyhf's staterror needs positive bins
        positive = np.maximum(events, np.sqrt(model.excess_variance))
    else:
        positive = events if variations else model.signal
    for one in own:
        if one["type"] == "histosys":
            raised = (positive - events)[part]
            one["data"] = {side: (data + raised).tolist() for side, data in one["data"].items()}
    samples, rest = [sample(model.signal_name, positive[part], own)], model.signal - positive
    follows = [dict(one) for one in own if one["type"] == "normsys"]
    if model.alternative == "replacement" and variations:
        # The background inside the signal sample varies with it, and must cancel at any pull.
        shared, follows = {one.name for one in variations}, []
        for process in model.processes:
            kept = [Variation(name=x.name, up=-x.up, down=-x.down) for x in process.variations]
            modifiers = _modifiers(-process.events, [x for x in kept if x.name in shared], part)
            samples.append(sample(f"{process.name}, replaced", -process.events[part], modifiers))
            rest = rest + process.events
    if (np.abs(rest) > 1e-9 * np.abs(positive))[part].any():
        samples.append(sample(f"subtracted from {model.signal_name}", rest[part], follows))
    return samples


def _modifiers(events: Floats, variations: Sequence[Variation], part: slice) -> list[Json]:
    """A variation scales the channel's total (normsys), and changes the shape (histosys)."""
    nominal, found = events[part], []
    for one in variations:
        sides = np.array([one.up[part], one.down[part]])
        factors = sides.sum(1) / (nominal.sum() or math.inf)
        factors = factors if (factors > 0).all() else np.ones(2)
        sides /= factors[:, None]
        has_shape = not np.allclose(sides, nominal, 1e-9, 0)
        if not (has_shape and np.allclose(factors, 1, 1e-12, 0)):
            hi, lo = factors.tolist()
            found.append(modifier(one.name, "normsys", {"hi": hi, "lo": lo}))
        if has_shape:
            hi, lo = sides.tolist()
            found.append(modifier(one.name, "histosys", {"hi_data": hi, "lo_data": lo}))
    return found


@dataclass(frozen=True)
class Response:
    """The events of each sample, as pyhf interpolates and combines the variations."""

    specification: str  # as JSON, so that it can be a key, and go to other machines
    nuisances: tuple[str, ...]
    backgrounds: tuple[str, ...]
    background: Floats  # their sum with all nuisances at 0
    size: int  # of pyhf's tensors, for one set of values

    @classmethod
    def of(cls, model: Model, geometric: bool = False) -> Self:
        """`geometric` makes each bin a channel, in which every variation is a factor."""
        bins = {str(place): slice(place, place + 1) for place in range(len(model.background))}
        channels = [
            {"name": name, "samples": background_samples(model, x) + signal_samples(model, x)}
            for name, x in (bins if geometric else model.parts).items()
        ]
        names = tuple(one.name for one in model.processes)
        size = len(model.nuisances) * (len(names) + 1) * len(model.background)
        return cls(json.dumps(channels), model.nuisances, names, model.background, size)

    @property
    def changes_shapes(self) -> bool:
        samples = (one for channel in json.loads(self.specification) for one in channel["samples"])
        return any(x["type"] == "histosys" for one in samples for x in one["modifiers"])

    def at(self, values: Floats) -> tuple[Floats, Floats]:
        """Each background (on the last axis but one) and the signal, for any number of values."""
        rows = values.reshape(-1, len(self.nuisances))
        batch = 2 ** math.ceil(math.log2(min(len(rows), 1 + _LARGEST_BATCH // self.size, 1024)))
        with _numpy_backend():
            model, bins = _pyhf_model(self.specification, batch)
            order = [self.nuisances.index(name) for name in model.config.par_order]
            padded = np.pad(rows[:, order], ((0, -len(rows) % batch), (0, 0)))
            batches = [
                model.main_model.expected_data(one, return_by_sample=True)
                for one in np.split(padded, len(padded) // batch)
            ]
        events = np.concatenate(batches)[: len(rows), :, bins]
        events = events.reshape(*values.shape[:-1], *events.shape[1:])
        own = [model.config.samples.index(name) for name in self.backgrounds]
        return events[..., own, :], np.delete(events, own, -2).sum(-2)


@lru_cache(maxsize=16)
def _pyhf_model(specification: str, batch: int) -> tuple[Any, Any]:
    """The model, and where it keeps our bins: pyhf sorts the channels by name."""
    import pyhf

    channels = json.loads(specification)
    model = pyhf.Model({"channels": channels}, batch_size=batch, poi_name=None, validate=False)
    # The first call sets the interpolators up, which threads must not do at once.
    model.main_model.expected_data(np.zeros((batch, model.config.npars)))
    return model, np.r_[tuple(model.config.channel_slices[one["name"]] for one in channels)]


@contextmanager
def _numpy_backend() -> Iterator[None]:
    """pyhf's backend is global, and the user may have chosen another, in single precision."""
    import pyhf

    backend, optimizer = pyhf.get_backend()
    if (backend.name, backend.precision) == ("numpy", "64b"):
        yield
        return
    pyhf.set_backend("numpy", precision="64b")
    try:
        yield
    finally:
        pyhf.set_backend(backend, optimizer)
