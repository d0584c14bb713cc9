"""The pseudo-data on which a search sets its limits."""

from dataclasses import dataclass, replace

import numpy as np

from lookeverywhere.events import Events
from lookeverywhere.methods.conclusion import evidence_of
from lookeverywhere.methods.method import Method
from lookeverywhere.methods.trials import Searcher
from lookeverywhere.results.limit import SignalLimit
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Columns, Pool
from lookeverywhere.samples.prediction import Prediction
from lookeverywhere.studies.exclusion import Testbed
from lookeverywhere.studies.limits import Limiter


def search_limits(
    limiter: Limiter,
    data: Events,
    background: Events | Prediction,
    method: Method,
    rate: bool,
    runner: Runner,
) -> tuple[SignalLimit, ...]:
    testbed: Testbed = _Resampled(method, background, len(data), rate)
    if isinstance(background, Events) and not (background.has_uneven_weights or rate):
        testbed = _Shuffled(method, Pool.of(data.columns, background.columns))
    observed = evidence_of(Searcher(data, method, runner), background, rate)
    return limiter.each(
        lambda one: limiter.limit(one, one.events.columns, testbed, observed, runner),
        data.names,
        runner,
    )


@dataclass(frozen=True, eq=False)
class _Shuffled:
    """Data and template are dealt anew. A signal in the data can only weaken the limit."""

    method: Method
    pool: Pool
    label = ""

    def evidence(self, signal: Columns, rng: np.random.Generator) -> float:
        data, template = self.pool.shuffled(rng)
        pool = Pool.of(Pool.of(data, signal).columns, template)
        return self.method.run(pool, Runner.within_toy(rng)).evidence


@dataclass(frozen=True, eq=False)
class _Resampled:
    """Both samples are drawn from the prediction, with replacement (the bootstrap).

    The data are at random nuisances, which are then fitted as in the search. So a signal that
    they can mimic is lost here as it would be there.
    """

    method: Method
    background: Events | Prediction
    data_events: int
    rate: bool
    label = ""

    def evidence(self, signal: Columns, rng: np.random.Generator) -> float:
        truth = self.background
        if isinstance(truth, Prediction):
            truth = truth.at(truth.random_nuisances(rng))
        # A search counts events of negative weight as data, so it sees the positive ones' shape.
        weights = np.maximum(truth.each_weight, 0)
        events = round(self.data_events * weights.sum() / truth.each_weight.sum())
        events = max(2, rng.poisson(weights.sum())) if self.rate else events
        drawn = truth.take(
            np.repeat(np.arange(len(truth)), rng.multinomial(events, weights / weights.sum()))
        )
        data = Events(Pool.of(drawn.columns, signal).columns, "the pseudo-data")
        searcher = Searcher(data, self.method, Runner.within_toy(rng))
        return evidence_of(searcher, self._template(rng), self.rate)

    def _template(self, rng: np.random.Generator) -> Events | Prediction:
        background = self.background
        nominal = background.nominal if isinstance(background, Prediction) else background
        weights = nominal.each_weight
        rows = background.starts[-1] if isinstance(background, Prediction) else len(nominal)
        places = nominal.input_rows if isinstance(background, Prediction) else np.arange(rows)
        copies = np.bincount(rng.integers(rows, size=rows), minlength=rows)
        copies[places[weights < 0]] = 0
        # The heaviest event of each sign stays, since they decide how the samples are thinned.
        heaviest = places[[weights.argmax(), weights.argmin()]]
        copies[heaviest] = np.maximum(copies[heaviest], 1)
        if isinstance(background, Prediction):
            return replace(background, copies=copies)
        return background.take(np.repeat(places, copies))
