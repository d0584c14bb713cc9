"""The events in the order of their mass, and the slices of mass in and around a window."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats, Ints
from lookeverywhere.resonance.windows import Interval, position_of
from lookeverywhere.results.mass_region import is_between
from lookeverywhere.samples.pool import rows_of

PER_WIDTH = 8  # slices
_USUAL_REACH, FARTHEST_REACH = 2, 8  # in widths
# A sideband with fewer events than these doubles its reach, and doubles it again.
_FEW_EVENTS = (300, 30)
_FEWEST_SLICES = 4  # to which the option `sideband` can shorten a side
# With more events than this in the last quarter width, the spectrum ends at a cut.
_EVENTS_AT_A_CUT = 6
_FULL_SLICE = 10  # events


@dataclass(frozen=True, eq=False)
class Spectrum:
    """A sample in the order of `position`: its mass, or with relative widths the logarithm."""

    position: Floats
    mass: Floats
    columns: dict[str, Floats]
    seed: int  # for breaking ties
    like: "Spectrum | None" = None  # the sample that shows how values are rounded, if another
    _untied: dict[str, tuple[Floats, Bools]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        mass: Floats,
        columns: dict[str, Floats],
        relative: bool,
        seed: int,
        like: "Spectrum | None" = None,
    ) -> "Spectrum":
        # Rounded masses would fill some slices with more values than others.
        untied = without_ties(
            mass, np.random.default_rng(seed), None if like is None else like.mass
        )[0]
        order = np.argsort(position := position_of(untied, relative))
        return cls(position[order], mass[order], rows_of(columns, order), seed, like)

    def is_between(self, low: float, high: float) -> Bools:
        return is_between(self.mass, low, high)

    def untied(self, name: str) -> tuple[Floats, Bools]:
        if name not in self._untied:
            column = self.columns[name]
            # Keyed by the values, so that neither the features' names nor their order matter.
            key = np.argsort(column[:32], kind="stable").tolist()
            rng = np.random.default_rng([self.seed, *key])
            like = None if self.like is None else self.like.columns[name]
            self._untied[name] = without_ties(column, rng, like)
        return self._untied[name]


def without_ties(
    column: Array, rng: np.random.Generator, like: Array | None = None
) -> tuple[Floats, Bools]:
    """Spread rounded values over their step. Also, which events lie in a lump such as -999.

    A narrow signal would pass for a lump, so its steps and lumps are those of the data, `like`.
    """
    known = column if like is None else like
    values, which, counts = np.unique(known, return_inverse=True, return_counts=True)
    if like is not None:
        which = ((values[1:] + values[:-1].astype(float)) / 2).searchsorted(column)
    neighbours = np.maximum(np.append(counts[1:], 0), np.append(0, counts[:-1]))
    is_lump = counts > 3 * neighbours + 15
    gaps = np.pad(np.diff(values.astype(float)), 2)
    # The step can change, as at 100 with three digits. A gap wider than both beside it is a hole.
    beside = np.maximum(gaps[:-2], gaps[2:])
    steps = np.where(gaps[1:-1] > 0, np.minimum(gaps[1:-1], beside), beside)
    below, above = (
        np.where((counts > 1) & ~is_lump, x, 0.0)[which] for x in (steps[:-1], steps[1:])
    )
    spread = (rng.random(len(column)) * (below + above) - below) / 2
    return column + spread, is_lump[which] & np.isclose(column, values[which], atol=0)


@dataclass(frozen=True, eq=False)
class Slices:
    """The usable slices about one window. Places are in widths from its centre."""

    spectrum: Spectrum
    centre: float
    width: float
    places: Floats  # of the slices' middles, rising
    starts: Ints  # each slice's first row in the spectrum
    events: Ints

    @classmethod
    def around(
        cls, spectrum: Spectrum, window: Interval, masks: Sequence[Interval], reach: float | None
    ) -> "Slices":
        """Leave out slices that touch a mask or lie beyond a cut, and those out of reach."""
        centre, width = (window[0] + window[1]) / 2, window[1] - window[0]
        half = (2 * FARTHEST_REACH + 1) * PER_WIDTH // 2
        steps = np.arange(-half, half + 1) / PER_WIDTH
        edges, slack = centre + width * steps, 1e-6 * width
        usable = np.ones(2 * half, bool)
        for low, high in [*masks, *_beyond_cuts(spectrum.position, width)]:
            usable &= (edges[1:] <= low + slack) | (edges[:-1] >= high - slack)
        rows = spectrum.position.searchsorted(edges)
        usable &= ~_in_gaps(np.diff(rows))
        places = (steps[1:] + steps[:-1]) / 2
        every = cls(spectrum, centre, width, places, rows[:-1], np.diff(rows)).only(usable)
        if reach is not None:
            most = max(_FEWEST_SLICES, round(PER_WIDTH * reach / width))
            return every.within(most, most)
        return every.within(*map(_reach, every.sides()))

    def of_other(self, spectrum: Spectrum) -> "Slices":
        """The same slices in another sample."""
        edges = self.centre + self.width * (self.places + np.array([[-0.5], [0.5]]) / PER_WIDTH)
        starts, stops = spectrum.position.searchsorted(edges)
        return replace(self, spectrum=spectrum, starts=starts, events=stops - starts)

    def only(self, kept: Bools) -> "Slices":
        return replace(
            self, places=self.places[kept], starts=self.starts[kept], events=self.events[kept]
        )

    def within(self, below: int, above: int) -> "Slices":
        """With at most so many slices on each side."""
        lower, upper = self.places < -0.5, self.places > 0.5
        too_far = (lower & (np.cumsum(lower[::-1])[::-1] > below)) | (np.cumsum(upper) > above)
        return self.only(~too_far)

    def ladder(self) -> Iterator[tuple["Slices", int]]:
        """Ever safer and less sensitive sidebands, each with the degrees that it adds."""
        usual, short = _USUAL_REACH * PER_WIDTH, PER_WIDTH
        farthest = FARTHEST_REACH * PER_WIDTH
        seen = set()
        for below, above, added in [
            (farthest, farthest, 0),
            (usual, usual, 0),
            (short, usual, 0),
            (usual, short, 0),
            (usual, usual, 1),
            (short, short, 0),
        ]:
            slices = self.within(below, above)
            if (key := (slices.places.tobytes(), added)) not in seen:
                seen.add(key)
                yield slices, added

    @property
    def in_window(self) -> Bools:
        return np.abs(self.places) < 0.5

    def for_closure(self) -> "Slices":
        """Without the window and the slice on either side of it, where a peak's flanks lie."""
        return self.only(np.abs(self.places) > 0.5 + 1 / PER_WIDTH)

    def span(self) -> Interval:
        """The positions between which the slices lie."""
        places = self.places[[0, -1]] + np.array([-0.5, 0.5]) / PER_WIDTH
        low, high = (self.centre + self.width * places).tolist()
        return low, high

    def sides(self) -> tuple[Ints, Ints]:
        """The events per slice below and above the window, each counted outward."""
        return self.events[self.places < -0.5][::-1], self.events[self.places > 0.5]

    @cached_property
    def rows(self) -> Ints:
        """Of all events, slice by slice."""
        before = np.cumsum(self.events) - self.events
        return np.arange(self.events.sum()) + np.repeat(self.starts - before, self.events)

    @cached_property
    def slice_of(self) -> Ints:
        return np.repeat(np.arange(len(self.events)), self.events)

    @cached_property
    def event_places(self) -> Floats:
        return (self.spectrum.position[self.rows] - self.centre) / self.width

    def forget_events(self) -> None:
        """Free what is kept per event, or memory would grow with the number of windows."""
        for name in ("rows", "slice_of", "event_places"):
            vars(self).pop(name, None)

    def count(self, chosen: Bools | Ints) -> Ints:
        """Per slice, the events that a mask or a list of indices picks."""
        return np.bincount(self.slice_of[chosen], minlength=len(self.events))

    def moments(self, degree: int) -> Floats:
        """Each slice's mean of place^0 to place^degree. No slice may be empty."""
        firsts, power = np.cumsum(self.events) - self.events, np.ones(len(self.rows))
        sums = [self.events]
        for _ in range(degree):
            power *= self.event_places
            sums.append(np.add.reduceat(power, firsts))
        return np.transpose(sums) / self.events[:, None]


def _reach(side: Ints) -> int:
    reach = _USUAL_REACH * PER_WIDTH
    for few in _FEW_EVENTS:
        if side[:reach].sum() < few:
            reach *= 2
    return reach


def _in_gaps(events: Ints) -> Bools:
    """Slices that are empty but for strays, beside a width of full ones: a veto or a cut."""
    in_gap = np.zeros(len(events), bool)
    for start, stop in np.flatnonzero(np.diff(events <= 1, prepend=False, append=False)).reshape(
        -1, 2
    ):
        # The slice next to a gap is cut somewhere inside.
        first, last = max(0, start - 1), stop + 1
        beside = events[max(0, first - PER_WIDTH) : first], events[last : last + PER_WIDTH]
        in_gap[first:last] |= any(len(x) == PER_WIDTH and x.min() >= _FULL_SLICE for x in beside)
    return in_gap


def _beyond_cuts(position: Floats, width: float) -> list[Interval]:
    """Empty slices past a spectrum that runs out are measurements. Past a cut they are not."""
    first, last = position[0], position[-1]
    at_first = position.searchsorted(first + width / 4)
    # A peak may be all that is left at the top of a spectrum, so look beneath it too.
    beneath, _, at_last = np.diff(position.searchsorted(last - width * np.array([2, 1, 0.25, -1])))
    ends = {(-np.inf, first): at_first, (last, np.inf): min(at_last, beneath / 4)}
    return [beyond for beyond, events in ends.items() if events > _EVENTS_AT_A_CUT]
