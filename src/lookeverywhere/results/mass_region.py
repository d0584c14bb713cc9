"""The one selection behind a peak's text, its counts, its spectrum and `select`."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats
from lookeverywhere.results.region import Region, range_in_words


@dataclass(frozen=True, eq=False)
class MassRegion:
    """A region of the features whose cuts may move with mass. Without a cut, all events pass.

    Attributes
    ----------
    cuts : Region
        The cuts at the mass `centre`.
    centre : float
        The middle of the window in which they were found.
    masses : array
        Where `shifts` are given. They are straight between these masses, and constant beyond.
    shifts : dict of arrays
        For each feature whose cuts move: what is added to its lower and to its upper cut, as
        (2, mass). In a combination of features, their mean is taken off the feature.
    """

    cuts: Region
    centre: float
    masses: Floats
    shifts: dict[str, Floats] = field(default_factory=dict)

    def contains(self, mass: Array, columns: Mapping[str, Array]) -> Bools:
        """One boolean per event."""
        passed = np.ones(len(mass), bool)
        # In single precision, so that a value on a cut passes however it was stored.
        values = {name: np.asarray(columns[name], np.float32) for name in self.cuts.features}
        for name, ends in self.cuts.ranges.items():
            low, high = (
                np.float32(end + x) for end, x in zip(ends, self._shift(name, mass), strict=True)
            )
            passed &= (values[name] >= low) & (values[name] <= high)
        if self.cuts.cuts:
            moved = {name: x - sum(self._shift(name, mass)) / 2 for name, x in values.items()}
            passed &= Region(cuts=self.cuts.cuts).contains(moved)
        return passed

    def in_words(self, mass_name: str, low: float, high: float) -> str:
        """The cuts, and where those that move lie at the masses `low` and `high`."""
        if not self.shifts:
            return str(self.cuts) or "all events"

        def cuts_at(mass: float) -> str:
            ends = self.cuts.ranges
            return ", ".join(
                range_in_words(name, *(float(f"{x:.4g}") for x in np.add(ends[name], shift)))
                if name in ends
                else f"{name} shifted by {np.mean(shift):.3g}"
                for name, shift in ((name, self._shift(name, mass)) for name in self.shifts)
            )

        return (
            f"{self.cuts}, at {mass_name} {self.centre:.5g}. It moves with {mass_name}: "
            f"{cuts_at(low)} at {low:.5g}; {cuts_at(high)} at {high:.5g}"
        )

    def _shift(self, name: str, mass: Array | float) -> list[Floats]:
        if name not in self.shifts:
            return [np.zeros(()), np.zeros(())]
        return [np.interp(mass, self.masses, shift) for shift in self.shifts[name]]


def is_between(mass: Array, low: float, high: float) -> Bools:
    """The one meaning of a window, a mask or a blind range: from `low`, and under `high`."""
    return (mass >= low) & (mass < high)
