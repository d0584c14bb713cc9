"""The one pseudo-experiment: data and a template drawn from pools, searched as `search` does."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.datasets import gaussian
from lookeverywhere.errors import InputError
from lookeverywhere.methods.method import Procedure, Verdict
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.guards import prepared
from lookeverywhere.samples.pool import Columns, Pool, rows_of
from lookeverywhere.samples.prediction import Prediction
from lookeverywhere.studies.design import Design
from lookeverywhere.studies.predicted import PseudoData, draw_from

# At most so many events that a pseudo-experiment leaves over measure its SIC.
_UNSEEN_BACKGROUND, _UNSEEN_SIGNAL = 340_000, 20_000


@dataclass(frozen=True, eq=False)
class Experiment:
    """Draws without replacement from pools that have passed the preparation of `search`."""

    background: Columns  # empty for the Gaussian toy
    signal: Columns
    data_events: int
    events: int  # of data and template together
    notes: tuple[str, ...] = ()
    prediction: Prediction | None = None  # if it gives data and template, in place of `background`

    @classmethod
    def prepare(cls, design: Design, runner: Runner) -> Self:
        if not design.pools.samples:
            return cls({}, {}, design.data_events, design.events)
        *signal, background = pools = prepared(list(design.pools.samples.values()), runner)
        prediction = design.pools.prediction
        drawn = design.events if prediction is None else design.data_events + 2
        for pool, needed in zip(pools[::-1], (drawn, design.most_signal), strict=False):
            if len(pool) < needed:
                thinned = " after unweighting" * pool.has_uneven_weights
                raise InputError(
                    f"{pool.source} is too small a pool: it holds {len(pool):,} events{thinned}, "
                    f"not the {needed:,} that one pseudo-experiment takes. Ask for fewer, since "
                    "drawing an event twice would fake an excess."
                )
        return cls(
            Pool.of(background.columns).columns,
            signal[0].columns if signal else {},
            design.data_events,
            design.events,
            tuple(note for pool in pools[::-1] for note in pool.notes),
            prediction and prediction.only(background.names),
        )

    @property
    def available(self) -> int:
        return len(next(iter(self.background.values()), ()))

    def draw(self, injected: int, rng: np.random.Generator) -> tuple[Pool, Pool | None]:
        """The pool to search and, if there is a signal, left-over signal marked as data."""
        if not self.background:
            first, second = gaussian(self.events, rng=rng).T
            return Pool({"x0": first, "x1": second}, self.data_events), None
        if self.prediction is not None:
            return self._draw_predicted(self.prediction, injected, rng), None
        if not self.signal:
            rows = rng.choice(self.available, self.events, replace=False)
            # Sorted, to read the pool in order.
            rows = np.concatenate([np.sort(part) for part in np.split(rows, [self.data_events])])
            return Pool(rows_of(self.background, rows), self.data_events), None
        signal = rng.permutation(len(next(iter(self.signal.values()))))[: injected + _UNSEEN_SIGNAL]
        count = min(self.events + _UNSEEN_BACKGROUND, self.available)
        rows = rng.choice(self.available, count, replace=False)
        used, unseen = (
            Pool.of(rows_of(self.signal, signal_rows), rows_of(self.background, background_rows))
            for signal_rows, background_rows in (
                (signal[:injected], rows[injected : self.events]),
                (signal[injected:], rows[self.events :]),
            )
        )
        return Pool(used.columns, self.data_events), unseen

    def _draw_predicted(
        self, prediction: Prediction, injected: int, rng: np.random.Generator
    ) -> PseudoData:
        data, template = draw_from(
            prediction, self.data_events - injected, self.events - self.data_events, rng
        )
        if injected:
            rows = rng.choice(len(next(iter(self.signal.values()))), injected, replace=False)
            data = Pool.of(data, rows_of(self.signal, rows)).columns
        return PseudoData(dict(data), self.data_events, prediction=template)

    def search(
        self, methods: Sequence[Procedure], injected: int, rng: np.random.Generator
    ) -> tuple[Iterator[Verdict], Pool | None]:
        """Each method's finding for one draw, and the events that the draw left over."""
        (pool, unseen), runner = self.draw(injected, rng), Runner.within_toy(rng)
        return (method.run(pool, runner) for method in methods), unseen

    def null_log_pvalues(
        self, method: Procedure, toys: int, runner: Runner, label: str = ""
    ) -> Floats:
        """Per toy: the smallest raw p-value, each cut's if several, and the global one if free."""
        if (quick := method.toys_without_events(self.data_events, toys, runner)) is not None:
            return quick
        toy = partial(_null_toy, replace(self, signal={}), method)
        return runner.run(f"pseudo-experiments{label}", toy, toys)


def _null_toy(
    experiment: Experiment, method: Procedure, _index: int, rng: np.random.Generator
) -> list[float]:
    (finding,), _ = experiment.search([method], 0, rng)
    raw = finding.log_raw_pvalues
    row = [min(raw), *raw] if len(raw) > 1 else raw
    return row if method.needs_toys else [*row, finding.pvalue.log]
