"""CLs limits by injection, for each signal of a run.

A search's efficiency depends on how much signal there is, so each injection is searched anew, as
in arXiv:2412.03747. Only the search's statistic is needed for that, and not its p-value.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError, check_count, check_positive, refuse_options
from lookeverywhere.events import Events
from lookeverywhere.options import INJECTIONS, LimitOptions
from lookeverywhere.results.limit import BANDS, CLsCurve, SignalLimit
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Columns
from lookeverywhere.samples.signals import Signal
from lookeverywhere.samples.weights import unweighted
from lookeverywhere.studies.exclusion import NO_EVIDENCE, Exclusion, Injector, Testbed

_TOYS_RANGE = 60, 100_000
_NULL_SHARE = 0.25
_NORMAL_QUANTILES = special.ndtri((np.arange(200) + 0.5) / 200)
_SHOWN_POINTS = 100  # of a result's curve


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
        injector = Injector(testbed, columns, signal.efficiency)
        null_toys = round(_NULL_SHARE * self.toys)
        if testbed.label not in self._nulls:
            name = f"pseudo-experiments without signal{testbed.label}"
            self._nulls[testbed.label] = injector.run(name, np.zeros(null_toys), runner)
        null, observed = self._nulls[testbed.label], max(observed, NO_EVIDENCE)
        bands = np.quantile(null, special.ndtr(BANDS), method="inverted_cdf")
        study = partial(Exclusion, injector, null, self.toys - null_toys, runner)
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
        events = np.linspace(0, 1.3 * reached, _SHOWN_POINTS)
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
