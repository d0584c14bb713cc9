"""Test on the sidebands alone whether the features follow a polynomial, and choose the sidebands.

For every interval of a feature and every box in a pair, the share of events inside is a
polynomial in mass under the null. The next four orthogonal polynomials must then be absent.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.resonance.balance import balanced_shares
from lookeverywhere.resonance.misfits import MOST_PAIRED_FEATURES, MisfitTest, binned, higher_terms
from lookeverywhere.resonance.moving import Motion
from lookeverywhere.resonance.slices import Slices
from lookeverywhere.stats.counting import bonferroni
from lookeverywhere.stats.tails import log_pvalue_of, significance_of

DEGREE = 2
PASSES_BELOW = 1.5  # sigma
_HIGHER_DEGREES = 4
_INDEPENDENT_SHARE = 0.25  # of the overlapping regions and contrasts
_MOVE_ABOVE, _MOVE_GAIN = 3.0, 0.3  # local sigma: the misfit, and by how much moving must cut it


@dataclass(frozen=True, eq=False)
class Sidebands:
    """One rung of the ladder, with its closure."""

    slices: Slices  # the window's too
    degree: int
    motions: dict[str, Motion]
    misfits: dict[tuple[str, ...], float]  # the largest local Z, by feature and pair
    trials: float

    @cached_property
    def shares(self) -> tuple[Floats, Floats]:
        return balanced_shares(self.slices, self.degree)

    def log_pvalue(self, features: tuple[str, ...] | None = None) -> float:
        """Of the closure in all features, or in `features` alone."""
        chosen = (z for key, z in self.misfits.items() if not features or {*key} <= {*features})
        return self._global(max(chosen, default=0.0))

    def at_fault(self) -> tuple[str, ...]:
        """The features that fail alone, and those of a pair that fails without them."""
        faulty: list[str] = []
        for key in sorted(self.misfits, key=lambda key: (len(key), -self.misfits[key])):
            fails = significance_of(self._global(self.misfits[key])) >= PASSES_BELOW
            if fails and not {*key} & {*faulty}:
                faulty += key
        return tuple(faulty)

    def columns(self, names: tuple[str, ...]) -> dict[str, Floats]:
        spectrum, rows = self.slices.spectrum, self.slices.rows
        return {
            name: self.motions[name].moved(self.slices)
            if name in self.motions
            else spectrum.columns[name][rows]
            for name in names
        }

    def _global(self, misfit: float) -> float:
        return float(bonferroni(log_pvalue_of(misfit), 2 * self.trials))


def choose_sidebands(slices: Slices, names: tuple[str, ...]) -> Sidebands:
    """The first rung of the ladder that closes, or else the one that comes nearest."""
    tried = []
    for rung, added in slices.ladder():
        tried.append(_closure(rung.only(rung.events > 0), DEGREE + added, names))
        if significance_of(tried[-1].log_pvalue()) < PASSES_BELOW:
            break
    return max(tried, key=Sidebands.log_pvalue)


def _closure(slices: Slices, degree: int, names: tuple[str, ...]) -> Sidebands:
    sides = slices.for_closure()
    if len(sides.events) < degree + 3:
        return Sidebands(slices, degree, {}, {}, 1.0)
    first, second, *higher = higher_terms(sides, degree, _HIGHER_DEGREES)
    test = MisfitTest(
        sides, degree, np.array([first, second, first + second, first - second, *higher])
    )
    sigmas: dict[tuple[str, ...], Floats] = {}
    motions, columns = {}, {}
    for name in names:
        columns[name] = sides.spectrum.columns[name][sides.rows]
        sigmas[name,] = unmoved = test.sigmas(binned(columns[name]))
        # Moving follows an edge or a peak that shifts, but harms a mixture whose shares change.
        if unmoved.max() > _MOVE_ABOVE and (motion := Motion.fit(name, sides)):
            values = motion.moved(sides)
            if (moved := test.sigmas(binned(values))).max() < unmoved.max() - _MOVE_GAIN:
                motions[name], columns[name], sigmas[name,] = motion, values, moved
    paired = sorted(names, key=lambda name: -sigmas[name,].max())[:MOST_PAIRED_FEATURES]
    coarse = {name: binned(columns[name], for_pairs=True) for name in paired if paired[1:]}
    for pair in combinations(paired, 2):
        sigmas[pair] = test.sigmas(*map(coarse.__getitem__, pair))
    trials = max(1.0, _INDEPENDENT_SHARE * sum(one.size for one in sigmas.values()))
    misfits = {key: float(one.max()) for key, one in sigmas.items()}
    return Sidebands(slices, degree, motions, misfits, trials)
