"""Where to inject a signal, and how much of it the injections exclude."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol, Self

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.results.limit import CLS_AT_LIMIT, MEDIAN
from lookeverywhere.runner.runner import Runner, StopAfter
from lookeverywhere.samples.pool import Columns, rows_of
from lookeverywhere.stats.cls import CLsFit

_ROUNDS, _MOST_ROUNDS = 3, 8  # each is placed by the fit to those before it
_LADDER_STEP, _LADDER_HITS, _CLEARLY_ABOVE = math.sqrt(2), 3, 1.0
_LOWEST, _HIGHEST = 0.3, 1.2  # the injections about a limit, relative to it
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples fill an interval evenly, however many are taken
_REFITS = 12
_CURVE_POINTS = 400
NO_EVIDENCE = -12.0  # stands in for minus infinity


class Testbed(Protocol):
    """Pseudo-data without a signal, and the search that is run on them. It must pickle."""

    @property
    def label(self) -> str:
        """Keeps its random numbers and checkpoints apart from another's."""

    def evidence(self, signal: Columns, rng: np.random.Generator) -> float:
        """The search's statistic for one pseudo-experiment with these events added."""


@dataclass(frozen=True, eq=False)
class Injector:
    testbed: Testbed
    signal: Columns
    efficiency: float

    def __len__(self) -> int:
        return len(next(iter(self.signal.values())))

    @property
    def most(self) -> float:
        """No event is injected twice, since a search would see the copies as a narrow peak."""
        return len(self) / self.efficiency

    def run(
        self, name: str, strengths: Floats, runner: Runner, stop: StopAfter | None = None
    ) -> Floats:
        return runner.run(name, partial(self._toy, strengths), len(strengths), stop=stop)

    def _toy(self, strengths: Floats, index: int, rng: np.random.Generator) -> float:
        mean = strengths[index] * self.efficiency
        rows = rng.choice(len(self), min(len(self), rng.poisson(mean)), replace=False)
        return max(self.testbed.evidence(rows_of(self.signal, rows), rng), NO_EVIDENCE)


@dataclass(eq=False)
class Exclusion:
    """The injections that find where CLs falls to 5 %, for some rising values of the statistic."""

    injector: Injector
    null: Floats
    toys: int
    runner: Runner
    label: str
    targets: Floats
    strengths: Floats = field(default_factory=lambda: np.empty(0))
    values: Floats = field(default_factory=lambda: np.empty(0))
    fits: list[CLsFit] = field(default_factory=list)

    def completed(self) -> Self:
        """With the fits to resampled injections, whose mean allows for their finite number."""
        guesses, most = np.full(2, self._climb()), self.injector.most
        for number in range(1, _MOST_ROUNDS + 1):
            places = len(self.values) + np.arange(self.toys // _ROUNDS)
            factors = _LOWEST + (_HIGHEST - _LOWEST) * (places * _GOLDEN % 1)
            strengths = factors * np.minimum(guesses[places % 2], most / _HIGHEST)
            name = f"injections{self.label}{self.injector.testbed.label}, round {number}"
            self._add(strengths, self.injector.run(name, strengths, self.runner))
            self.fits = [fit := CLsFit.of(self.null, self.strengths, self.values, self.targets)]
            if number >= _ROUNDS:
                rng = self.runner.stream(f"refits{self.label}")
                self.fits = [self._refit(fit, rng) for _ in range(_REFITS)]
            reach = self.reach()
            found = np.minimum(self._crossings(self.cls, 2 * reach), 2 * reach)
            guesses = np.array([found[min(MEDIAN, len(found) - 1)], found.max()])
            if number >= _ROUNDS and (found.max() < reach or reach >= most):
                break
        return self

    def cls(self, strengths: Floats) -> Floats:
        """As (target, strength). It is at least the chance that no signal event comes at all."""
        fitted = np.mean([fit(self.targets, strengths) for fit in self.fits], axis=0)
        return np.maximum(fitted, np.exp(-self.injector.efficiency * strengths))

    def averaged_cls(self, factors: Floats, strengths: Floats) -> Floats:
        """Over equally likely `factors` on the signal (Cousins and Highland)."""
        known = np.linspace(0, 2 * self.reach(), _CURVE_POINTS)
        varied = np.outer(factors, strengths)
        return np.array([np.interp(varied, known, row).mean(axis=0) for row in self.cls(known)])

    def limits(self, factors: Floats) -> Floats:
        reach = self.reach()
        limits = self._crossings(partial(self.averaged_cls, factors), reach / factors.min())
        return np.where(self.cls(np.array([reach]))[:, 0] <= CLS_AT_LIMIT, limits, math.inf)

    def relative_error(self) -> float:
        most = 2 * self.reach()
        limits = [self._crossings(partial(fit, self.targets[-1:]), most) for fit in self.fits]
        return float(np.std(np.log(np.minimum(limits, most)), ddof=1))

    def reach(self) -> float:
        """How far the injections vouch for the curve."""
        return min(1.1 * self.strengths[len(self.strengths) // 4 :].max(), self.injector.most)

    def _climb(self) -> float:
        """A first guess, from ever larger injections until some stand out."""
        least, most = 2 / self.injector.efficiency, self.injector.most
        ladder = least * _LADDER_STEP ** np.arange(1 + math.log(most / least, _LADDER_STEP) // 1)
        stop = StopAfter(_LADDER_HITS, lambda values: values > self.targets.max() + _CLEARLY_ABOVE)
        name = f"first injections{self.label}{self.injector.testbed.label}"
        return ladder[len(self.injector.run(name, ladder, self.runner, stop)) - 1] / _LADDER_STEP

    def _add(self, strengths: Floats, values: Floats) -> None:
        self.strengths = np.append(self.strengths, strengths)
        self.values = np.append(self.values, values)

    def _refit(self, fit: CLsFit, rng: np.random.Generator) -> CLsFit:
        rows = rng.integers(len(self.values), size=len(self.values))
        null = rng.choice(self.null, len(self.null))
        return fit.refitted(null, self.strengths[rows], self.values[rows])

    @staticmethod
    def _crossings(cls: Callable[[Floats], Floats], most: float) -> Floats:
        strengths = np.linspace(0, most, _CURVE_POINTS)
        return np.array(
            [np.interp(-CLS_AT_LIMIT, -row, strengths, right=math.inf) for row in cls(strengths)]
        )
