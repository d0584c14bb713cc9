"""CLs limits by injection: where to inject, and what the injections exclude.

A search's efficiency depends on how much signal there is, so each injection is searched anew, as
in arXiv:2412.03747. Only the search's statistic is needed for that, and not its p-value.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol, Self

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError, check_count, check_positive, refuse_options
from lookeverywhere.events import Events
from lookeverywhere.options import INJECTIONS, LimitOptions
from lookeverywhere.results.limit import BANDS, CLS_AT_LIMIT, MEDIAN, CLsCurve, SignalLimit
from lookeverywhere.runner.runner import Runner, StopAfter
from lookeverywhere.samples.pool import Columns, rows_of
from lookeverywhere.samples.signals import Signal
from lookeverywhere.samples.weights import unweighted
from lookeverywhere.stats.cls import CLsFit

_TOYS_RANGE = 60, 100_000
_NULL_SHARE = 0.25
_ROUNDS, _MOST_ROUNDS = 3, 8  # each is placed by the fit to those before it
_LADDER_STEP, _LADDER_HITS, _CLEARLY_ABOVE = math.sqrt(2), 3, 1.0
_LOWEST, _HIGHEST = 0.3, 1.2  # the injections about a limit, relative to it
_GOLDEN = (math.sqrt(5) - 1) / 2  # its multiples fill an interval evenly, however many are taken
_REFITS = 12
_CURVE_POINTS = 400
_NORMAL_QUANTILES = special.ndtri((np.arange(200) + 0.5) / 200)
_NO_EVIDENCE = -12.0  # stands in for minus infinity


class Testbed(Protocol):
    """Pseudo-data without a signal, and the search that is run on them. It must pickle."""

    @property
    def label(self) -> str:
        """Keeps its random numbers and checkpoints apart from another's."""

    def evidence(self, signal: Columns, rng: np.random.Generator) -> float:
        """The search's statistic for one pseudo-experiment with these events added."""


@dataclass(frozen=True, eq=False)
class Limiter:
    """The signals of one run, and the options of their limits."""

    signals: list[Signal]
    luminosity: float | None
    toys: int
    _nulls: dict[str, Floats] = field(default_factory=dict)

    @classmethod
    def if_asked(
        cls, options: LimitOptions, load: Callable[..., list[Signal]], data: Events, **misfits: Any
    ) -> Self | None:
        """`misfits` are the verb's options that no limit can honour."""
        signal, weight, toys = options.signal, options.signal_weight, options.limit_toys
        luminosity = options.luminosity
        luminosity = None if luminosity is None else check_positive("luminosity", luminosity)
        if not options.limit:
            unasked = "a run without --limit (limit=True)"
            refuse_options(
                unasked,
                signal=signal,
                signal_weight=weight,
                signal_uncertainty=options.signal_uncertainty or None,
                limit_toys=toys,
            )
            return None
        if signal is None:
            raise InputError("A limit is on a signal. Give its events with --signal (signal=).")
        refuse_options("a limit", **misfits)
        if data.has_uneven_weights:
            raise InputError(
                f"A limit counts events, but {data.source} has weights. If each event counts once, "
                "give --data-weight 1 (data_weight=1)."
            )
        toys = check_count("limit_toys", INJECTIONS if toys is None else toys, *_TOYS_RANGE)
        return cls(load(options, data), luminosity, toys)

    @property
    def settings(self) -> dict[str, Any]:
        signals = [signal.settings for signal in self.signals]
        return {"signals": signals, "limit_toys": self.toys}

    @property
    def inputs(self) -> dict[str, Any]:
        return {"signal": [array for one in self.signals for array in one.events.arrays]}

    def each(
        self, limit_of: Callable[[Signal], SignalLimit], names: Sequence[str], runner: Runner
    ) -> tuple[SignalLimit, ...]:
        """In the order of their masses. `limit_of` gets a signal's columns `names`, unweighted."""
        rng = runner.stream("unweighting of signals")
        limits = [
            limit_of(replace(one, events=unweighted(one.events.only(names), rng)))
            if one.is_usable
            else self.none(one, f"Only {len(one.events)} of its events pass the selection.")
            for one in self.signals
        ]
        return tuple(sorted(limits, key=lambda one: math.inf if one.mass is None else one.mass))

    def none(self, signal: Signal, reason: str) -> SignalLimit:
        return SignalLimit(
            observed=math.inf,
            expected=(math.inf,) * len(BANDS),
            name=signal.name,
            mass=signal.mass,
            efficiency=signal.efficiency,
            luminosity=self.luminosity,
            predicted=signal.total / signal.efficiency
            if signal.total and signal.efficiency
            else None,
            reason=reason,
        )

    def limit(
        self, signal: Signal, columns: Columns, testbed: Testbed, observed: float, runner: Runner
    ) -> SignalLimit:
        """`columns` are the signal's events as `testbed` takes them."""
        injector = _Injector(testbed, columns, signal.efficiency)
        null_toys = round(_NULL_SHARE * self.toys)
        if testbed.label not in self._nulls:
            name = f"pseudo-experiments without signal{testbed.label}"
            self._nulls[testbed.label] = injector.run(name, np.zeros(null_toys), runner)
        null, observed = self._nulls[testbed.label], max(observed, _NO_EVIDENCE)
        bands = np.quantile(null, special.ndtr(BANDS), method="inverted_cdf")
        study = partial(_Study, injector, null, self.toys - null_toys, runner)
        # An excess beyond the bands lies too far from them for one curve.
        groups = [np.append(bands, observed)] if observed <= bands[-1] else [bands, [observed]]
        studies = [
            study(f" of {signal.name}{' at the excess' * place}", np.array(targets)).completed()
            for place, targets in enumerate(groups)
        ]
        factors = (1 + signal.uncertainty) ** _NORMAL_QUANTILES
        *expected, limit = np.concatenate([one.limits(factors) for one in studies]).tolist()
        limit = max([limit, *filter(math.isfinite, expected)]) if studies[1:] else limit
        reached = max(one for one in (limit, *expected, 0.0) if math.isfinite(one))
        events = np.linspace(0, 1.3 * reached, _CURVE_POINTS // 4)
        cls = np.vstack([one.averaged_cls(factors, events) for one in studies]) if reached else None
        reason = "The injections did not settle on one. Raise --limit-toys (limit_toys=)."
        if studies[-1].reach() >= injector.most:
            reason = (
                f"The search cannot exclude {injector.most:,.0f} events, and the "
                f"{len(injector):,} simulated ones allow no more to be injected."
            )
        return replace(
            self.none(signal, reason),
            observed=limit,
            expected=tuple(expected),
            reason=reason if math.isinf(limit) else None,
            toys=null_toys + sum(len(one.values) for one in studies),
            relative_error=studies[-1].relative_error() if math.isfinite(limit) else None,
            curve=None if cls is None else CLsCurve(events, cls[-1], cls[:-1]),
        )


@dataclass(frozen=True, eq=False)
class _Injector:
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
        return max(self.testbed.evidence(rows_of(self.signal, rows), rng), _NO_EVIDENCE)


@dataclass(eq=False)
class _Study:
    """The injections that find where CLs falls to 5 %, for some rising values of the statistic."""

    injector: _Injector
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
