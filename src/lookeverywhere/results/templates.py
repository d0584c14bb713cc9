"""The binned samples that `significance` tests. H0 is the background alone, and H1 has signal."""

from dataclasses import dataclass
from typing import Literal

from lookeverywhere.arrays import Floats

Alternative = Literal["additive", "replacement"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Variation:
    """The effect of one nuisance on one process.

    Attributes
    ----------
    name : str
        The nuisance, which other processes may share.
    up, down : ndarray
        The process's events in each bin, at +1 and at -1 standard deviation.
    variance : ndarray or None
        Of the change in each bin, if a side is a sample of its own.
    """

    name: str
    up: Floats
    down: Floats
    variance: Floats | None = None


@dataclass(frozen=True, kw_only=True, eq=False)
class Channel:
    """One selection with bins of its own.

    Attributes
    ----------
    name : str
    edges : ndarray
        Of its bins in the score. The end bins are open.
    """

    name: str
    edges: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class BackgroundTemplate:
    """One background process, in the bins of the test.

    Attributes
    ----------
    name : str
        The name of its `Process`, or else ``background``, or ``background 1`` and so on.
    events, variance : ndarray
        The events that it puts into each bin, and the sum of their squared weights.
    missed_weights : ndarray
        The weight of an event of this process that the simulation may have missed in each bin.
    variations : tuple of Variation
        Its uncertainty and its variations, and that of the luminosity.
    """

    name: str
    events: Floats
    variance: Floats
    missed_weights: Floats
    variations: tuple[Variation, ...] = ()


@dataclass(frozen=True, kw_only=True, eq=False)
class Templates:
    """The bins of the test, after the cut and after empty bins were merged.

    Attributes
    ----------
    edges : ndarray
        One more than there are bins. The end bins are open; the outer edges are only drawn.
        With several channels they only count the bins, and `channels` has the scores.
    background, background_variance : ndarray
        The events that H0 expects in each bin, and the sum of their squared weights.
    heavy_weights : ndarray
        The weight of the background events that make up most of that variance.
    signal : ndarray
        The excess of H1 over H0 in each bin, which can be negative.
    signal_variance : ndarray
        The sum of squared weights of the signal sample; under replacement, of the whole of H1.
    observed : ndarray or None
        The observed events in each bin.
    alternative : {"additive", "replacement"}
        Whether the signal sample adds to the background or takes its place.
    signal_is_high : bool
        Whether the signal lies at high scores.
    background_uncertainty : float
        The relative uncertainty of the background's yield.
    simulation_statistics, signal_statistics : bool
        Whether the finite size of the background's, and of the signal's, simulation is a nuisance
        in each bin. The signal's is left out where it is too small to matter.
    backgrounds : tuple of BackgroundTemplate
        The processes that `background` sums. Empty in results of release 0.1.0.
    channels : tuple of Channel
        If any were named. Their bins follow one another in all arrays.
    signal_name : str
    signal_variations : tuple of Variation
        Of the signal sample; under replacement, of the whole of H1.
    """

    edges: Floats
    background: Floats
    background_variance: Floats
    heavy_weights: Floats
    signal: Floats
    signal_variance: Floats
    observed: Floats | None
    alternative: Alternative
    signal_is_high: bool
    background_uncertainty: float
    simulation_statistics: bool
    signal_statistics: bool = False
    backgrounds: tuple[BackgroundTemplate, ...] = ()
    channels: tuple[Channel, ...] = ()
    signal_name: str = "signal"
    signal_variations: tuple[Variation, ...] = ()
