"""Channels: selections that share no event, each with bins of its own."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.reader import split_names
from lookeverywhere.likelihood.binning import Scores

MOST_CHANNELS = 100


def channels_of(given: Any) -> dict[str, str]:
    """Each channel's selection, from a dict or from ``name=selection`` between commas."""
    if given is None:
        return {}
    pairs = list(given.items()) if isinstance(given, Mapping) else []
    if isinstance(given, str):
        pairs = [(x.partition("=")[0].strip(), x.partition("=")[2]) for x in split_names(given)]
    if not 0 < len(pairs) <= MOST_CHANNELS or not all(_is_channel(*pair) for pair in pairs):
        raise InputError(
            f"channels names 1 to {MOST_CHANNELS} selections, as in 'ee=flavour==0,mm=flavour==1' "
            "or {'ee': 'flavour == 0'}. A name has letters, digits, _ and -."
        )
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"Give each channel its own name, not {[name for name, _ in pairs]}.")
    return {name: selection.strip() for name, selection in pairs}


def _is_channel(name: Any, selection: Any) -> bool:
    is_name = isinstance(name, str) and name.replace("-", "a").replace("_", "a").isalnum()
    return is_name and isinstance(selection, str) and selection.strip()[:1] not in ("", "=")


def channel_features(channels: Mapping[str, str]) -> list[str]:
    """Read beside the score, so that a variation moves events from one channel to another."""
    return [
        f"channel_{name if name.isascii() and name.isidentifier() else place}=({text}) != 0"
        for place, (name, text) in enumerate(channels.items())
    ]


def by_channel(events: Events, channels: Mapping[str, str]) -> list[Scores]:
    """From a sample whose columns are the score and the `channel_features`."""
    values, *columns = events.columns.values()
    values = values if values.dtype.kind == "f" else values.astype(float)
    if not channels:
        return [Scores(values, events.weights)]
    passes = np.array(columns, bool)
    if (twice := passes.sum(0) > 1).any():
        first, second, *_ = np.array(list(channels))[passes[:, twice.argmax()]]
        raise InputError(
            f"{events.source}: {twice.sum():,} event(s) pass more than one channel, such as "
            f"'{first}' and '{second}', and would count twice. Make the selections exclusive."
        )
    weights = events.weights
    return [Scores(values[x], None if weights is None else weights[x]) for x in passes]
