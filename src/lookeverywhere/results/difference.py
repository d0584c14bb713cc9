"""Which kind of difference a search found, in plain words."""

from dataclasses import dataclass
from typing import Literal

from lookeverywhere.results.excess import Histogram


@dataclass(frozen=True, eq=False)
class Projection:
    """Data and template against a variable that shows a difference.

    Attributes
    ----------
    label : str
        The feature, or the combination of features.
    histogram : Histogram
        Its counts.
    span : tuple of float or None
        The best region's range. None for a smooth distortion, which is drawn as a ratio.
    """

    label: str
    histogram: Histogram
    span: tuple[float, float] | None = None


@dataclass(frozen=True, eq=False)
class Difference:
    """The alternative that fits the data best. Its size is biased upward, since it was chosen.

    Attributes
    ----------
    kind : str
        "bump" or "tail" for a box, "ridge" for an oblique band in two features, "direction" or
        "distance" for an excess in many features at once, and "shape" for a smooth distortion.
    text : str
        Such as "the mean of pt is 2 % high".
    projections : tuple of Projection
        What the report draws of it. A box has none, since the features' histograms show it.
    """

    kind: Literal["bump", "tail", "ridge", "direction", "distance", "shape"]
    text: str
    projections: tuple[Projection, ...] = ()
