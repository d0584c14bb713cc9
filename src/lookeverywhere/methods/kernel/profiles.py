"""How one coordinate is binned, and the smooth profiles that lie over its bins."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats, Ints

_NARROWEST_REGION_EVENTS = 12  # fewer cannot be significant, so small samples get coarser bins
_BINS_PER_WIDTH = 2.5  # the area under a Gaussian of unit width and height
_FEWEST_IN_TAIL = _NARROWEST_REGION_EVENTS / _BINS_PER_WIDTH
_SHORT_TAIL = np.array([0.5, 0.19, 0.05])  # edges, as shares of the outermost bin
_RANK_IN_BLEND = 0.55
_CENTRE_SPACING = 1.2
_PROFILE_FLOOR = 0.02


@dataclass(frozen=True, eq=False)
class Bank:
    """The profiles over one axis."""

    profiles: Floats  # (profile, bin), each with a peak of 1
    priors: Floats  # by profile, summing to 1
    spans: Ints  # by profile, its first and past-the-last bin

    @classmethod
    def of(cls, shapes: list[Floats], priors: Floats) -> "Bank":
        profiles = (np.array(shapes) / np.max(shapes, axis=1, keepdims=True)).astype(np.float32)
        inside = profiles >= _PROFILE_FLOOR
        ends = inside.argmax(axis=1), profiles.shape[1] - inside[:, ::-1].argmax(axis=1)
        return cls(profiles * inside, (priors / priors.sum()).astype(np.float32), np.stack(ends, 1))


@dataclass(frozen=True)
class Resolution:
    """The bins and profiles of a coordinate, in regions that have this many `axes`."""

    axes: int
    most_bins: int
    tail_ratio: float | None = None  # with one, bins shrink by it down to the last few events
    steps: int = 0  # the outermost edges at each end that get a profile "everything beyond"
    flat_share: float = 0.0  # of the prior, for a profile that ignores the coordinate

    def quantiles(self, events: int) -> Floats:
        useful = _BINS_PER_WIDTH * (events / _NARROWEST_REGION_EVENTS) ** (1 / self.axes)
        bins = max(2, min(self.most_bins, round(useful)))
        if self.tail_ratio:
            # The geometric edges take over where they are closer together than the even ones.
            first = min(bins // 2, round(1 / (self.tail_ratio - 1)))
            tails = first / bins * self.tail_ratio ** -np.arange(1.0, 128)
        else:
            first, tails = 1, _SHORT_TAIL / bins
        tails = tails[tails * events >= _FEWEST_IN_TAIL]
        quantiles = np.concatenate([tails, np.arange(first, bins + 1 - first) / bins, 1 - tails])
        if self.tail_ratio:
            return quantiles
        # With few bins, make them even in a blend of rank and normal score, to resolve the flanks.
        evenly = np.linspace(0, 1, 401)
        ranks = special.ndtr(1.15 * special.ndtri(quantiles.min()) * (1 - 2 * evenly))
        blend = _RANK_IN_BLEND * evenly + (1 - _RANK_IN_BLEND) * ranks
        return np.interp(np.arange(1, len(quantiles) + 1) / (len(quantiles) + 1), blend, ranks)


# By the number of features in a subset.
BOX_RESOLUTIONS = {
    1: Resolution(1, 256, tail_ratio=2**0.25, steps=32),
    2: Resolution(2, 96, tail_ratio=2**0.25, steps=32),
    3: Resolution(3, 28),
    4: Resolution(4, 12),
}
MAX_AXES = max(BOX_RESOLUTIONS)
ALONG_RIDGE = Resolution(2, 6, flat_share=0.4)


@lru_cache(maxsize=256)
def bank_of(resolution: Resolution, bins: int) -> Bank:
    """Gaussians of widths 1, 2, 4, ... bins, and ramps and steps that fall from either end."""
    place = np.arange(bins)
    shapes: list[Floats] = list(np.eye(bins)) if bins <= 4 else []
    width = 1
    while width < bins / 4:
        centres = np.linspace(0, bins - 1, round((bins - 1) / (_CENTRE_SPACING * width)) + 1)
        shapes += list(np.exp(-0.5 * ((place - centres[:, None]) / width) ** 2))
        if width > 1:
            shapes += [np.exp(-place / width), np.exp(-place[::-1] / width)]
        width *= 2
    for last in range(min(resolution.steps, bins // 4) if bins > 4 else 0):
        shapes += [1.0 * (place <= last), 1.0 * (place[::-1] <= last)]
    priors = np.full(len(shapes), (1 - resolution.flat_share) / len(shapes))
    if resolution.flat_share:
        return Bank.of([*shapes, np.ones(bins)], np.append(priors, resolution.flat_share))
    return Bank.of(shapes, priors)
