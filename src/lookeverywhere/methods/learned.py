"""A search that trains models on some events, cuts on their scores and counts."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from numbers import Real
from typing import Any, Protocol

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats, Ints
from lookeverywhere.errors import InputError
from lookeverywhere.methods.finding import Selection, TooFewEventsError
from lookeverywhere.methods.global_tests import (
    CountingFinding,
    FormulaTest,
    GlobalTest,
    TierTest,
    ToyTest,
)
from lookeverywhere.methods.sequential import weighted_count
from lookeverywhere.methods.splits import Split, SplitMethod
from lookeverywhere.options import CUTS, MethodOptions
from lookeverywhere.results.scorers import Scorer
from lookeverywhere.results.search import CutCount
from lookeverywhere.results.search_summary import cut_label
from lookeverywhere.runner.runner import Runner, StopAfter
from lookeverywhere.samples.pool import ALL, Columns, Pool, Rows
from lookeverywhere.stats.counting import conditional_log_pvalue, paper_log_pvalue, with_tolerance
from lookeverywhere.stats.montecarlo import ENOUGH_HITS, as_extreme

_FEWEST_TEMPLATE_EVENTS = 10  # past a cut
_FEWEST_PER_BLOCK = 2

# Template efficiencies. The binned method has the one cut None, which keeps its best bin.
Cuts = tuple[float | None, ...]


class Learner(Protocol):
    """Made from the pooled features alone, once for all folds and permutations."""

    pooled: Any  # the pool, encoded

    def encode(self, columns: Sequence[Array]) -> Any: ...

    def fit(self, is_data: Bools, rows: Ints, rng: np.random.Generator, threads: int, /) -> Any:
        """A model, which only this learner needs to understand. `threads` must not change it."""

    def scores(self, model: Any, encoded: Any, rows: Ints) -> Floats:
        """Higher is more like data."""

    def scorer(self, features: tuple[str, ...], threshold: float, models: list[Any], /) -> Scorer:
        """The mean of `models`, the first of which trained on the most events."""


class LearnedSearch(SplitMethod):
    """A subclass gives its learner, and then works with every split."""

    order_matters = False  # to the user, whose bins or estimator may take features by position

    def __init__(self, options: MethodOptions, **settings: Any) -> None:
        self.cuts: Cuts = (None,)
        if "cuts" in self.own_options:
            settings["cuts"] = self.cuts = _efficiencies(
                CUTS if options.cuts is None else options.cuts
            )
        super().__init__(options, **settings)

    @abstractmethod
    def learner(self, columns: Sequence[Array]) -> Learner: ...

    def run(self, pool: Pool, runner: Runner, label: str = "") -> "LearnedFinding":
        return LearnedFinding(self, pool, runner, label)

    def raw_names(self, data_events: int, template_events: int) -> list[str]:
        cuts = self.usable_cuts(data_events, template_events)
        return [f"raw, {cut_label(cut)}" for cut in cuts] if len(cuts) > 1 else ["raw"]

    def usable_cuts(self, data_events: int, template_events: int) -> Cuts:
        fewest = _FEWEST_PER_BLOCK * self.split.blocks
        if min(data_events, template_events) < fewest:
            raise TooFewEventsError(
                f"The split {self.split.name} needs {fewest} data and {fewest} template events "
                f"or more, not {data_events:,} and {template_events:,}. Use the kernel scan."
            )
        counted = self.split.block_sizes(template_events)[list(self.split.training_of)].sum()
        cuts = [cut for cut in self.cuts if cut is None or cut * counted >= _FEWEST_TEMPLATE_EVENTS]
        if not cuts:
            raise TooFewEventsError(
                f"No cut keeps {_FEWEST_TEMPLATE_EVENTS} of the {counted:,} counted template "
                "events. Choose looser cuts, or use the kernel scan."
            )
        return tuple(cuts)


def _efficiencies(cuts: Any) -> tuple[float, ...]:
    values = list(cuts) if np.iterable(cuts) else [cuts]
    if not values or not all(isinstance(cut, Real) and 0 < float(cut) < 1 for cut in values):
        raise InputError(f"cuts are template efficiencies between 0 and 1, not {cuts!r}.")
    return tuple(sorted(set(map(float, values)), reverse=True))


@dataclass(frozen=True, eq=False)
class _CountedBlock:
    rows: Ints
    model: Any
    scores: Floats
    thresholds: Floats  # per cut


class _Training:
    """One pass through a split, for one set of marks."""

    def __init__(
        self, learner: Learner, split: Split, cuts: Cuts, is_data: Bools, runner: Runner, label: str
    ) -> None:
        self.cuts = cuts
        self.block_of = split.deal(is_data, runner.stream(f"blocks{label}"))

        def count(block: int) -> _CountedBlock:
            training = np.flatnonzero(_is_in(self.block_of, split.training_of[block]))
            model = learner.fit(is_data, training, runner.stream(f"models{label}", block), 1)
            rows = np.flatnonzero(self.block_of == block)
            scores = learner.scores(model, learner.pooled, rows)
            return _CountedBlock(rows, model, scores, _thresholds(scores[~is_data[rows]], cuts))

        # The last blocks may train longest, so they start first.
        order = list(split.training_of)[::-1]
        self.blocks = dict(zip(order, runner.map(count, order), strict=True))
        marks = np.concatenate([is_data[block.rows] for block in self.blocks.values()])
        passed = np.hstack([one.scores >= one.thresholds[:, None] for one in self.blocks.values()])
        self.data = np.count_nonzero(passed & marks, axis=1)
        self.template = np.count_nonzero(passed, axis=1) - self.data
        self.data_share = float(marks.mean())
        self.keeps_all = self.data + self.template == len(marks)

    def log_pvalues(self, test: Callable[..., Floats], tolerance: float) -> Floats:
        log_pvalues = test(self.data, self.template, with_tolerance(self.data_share, tolerance))
        return np.where(self.keeps_all, 0.0, log_pvalues)

    def log_raw_pvalues(self, tolerance: float = 0.0) -> Floats:
        is_fixed_cut = self.cuts == (None,)
        return self.log_pvalues(
            conditional_log_pvalue if is_fixed_cut else paper_log_pvalue, tolerance
        )


def _is_in(block_of: Ints, blocks: Iterable[int]) -> Bools:
    """For so few values, comparing is many times faster than `np.isin`."""
    return reduce(np.logical_or, (block_of == block for block in blocks))


def _thresholds(template_scores: Floats, cuts: Cuts) -> Floats:
    ordered = np.sort(template_scores)
    return np.array([ordered[-max(1, round(cut * len(ordered)))] if cut else 1.0 for cut in cuts])


def _permuted_statistic(
    learner: Learner, split: Split, cuts: Cuts, marks: Bools, _index: int, rng: np.random.Generator
) -> float:
    training = _Training(learner, split, cuts, rng.permutation(marks), Runner.within_toy(rng), "")
    return -float(training.log_raw_pvalues().min())


class LearnedFinding(CountingFinding):
    def __init__(self, search: LearnedSearch, pool: Pool, runner: Runner, label: str) -> None:
        self.search, self.pool, self.runner, self.label = search, pool, runner, label
        self.tolerance = search.tolerance
        cuts = search.usable_cuts(pool.data_events, pool.template_events)
        self.names = list(pool.columns) if search.order_matters else pool.canonical_names()
        self.learner = search.learner([pool.columns[name] for name in self.names])
        self.training = training = _Training(
            self.learner, search.split, cuts, pool.is_data, runner, label
        )
        self.log_raw_pvalues_at = training.log_raw_pvalues
        odds = training.data_share / (1 - training.data_share)
        negative = np.zeros(len(cuts), int)
        for block in training.blocks.values() if pool.negative_events else ():
            scores = block.scores[pool.roles[block.rows] < 0]
            negative += np.count_nonzero(scores >= block.thresholds[:, None], axis=1)
        columns = (
            training.data - negative,
            training.template,
            training.template * odds - negative,
            training.log_raw_pvalues(self.tolerance),
        )
        self.cuts = tuple(map(CutCount, cuts, *(column.tolist() for column in columns)))

    @property
    def evidence(self) -> float:
        is_counted = self.search.split.name != "sequential"
        return -min(self.log_raw_pvalues) if is_counted else super().evidence

    def make_test(self) -> GlobalTest:
        training, split, is_data = self.training, self.search.split, self.pool.is_data
        if split.needs_toys:
            observed = -min(self.log_raw_pvalues)
            toys = self.runner.run(
                f"permutations{self.label}",
                partial(_permuted_statistic, self.learner, split, training.cuts, is_data),
                self.search.toys,
                stop=StopAfter(ENOUGH_HITS, partial(as_extreme, observed=observed)),
            )
            return ToyTest(self.log_raw_pvalues_at, toys, stop_early=True)
        if split.name == "holdout":
            return FormulaTest(partial(training.log_pvalues, conditional_log_pvalue))
        scored = {
            len(split.training_of[number]): (block.scores, is_data[block.rows])
            for number, block in training.blocks.items()
        }
        total, tiers = weighted_count(scored, self.runner.stream(f"ties{self.label}"))
        has_ranking = any(np.ptp(scores) for scores, _ in scored.values())
        return TierTest(total if has_ranking else 0, tiers, self.pool.data_share)

    def scorer(self) -> Scorer:
        blocks, best = self.training.blocks.values(), np.argmin(self.log_raw_pvalues)
        threshold = float(np.mean([block.thresholds[best] for block in blocks]))
        return self.learner.scorer(tuple(self.names), threshold, [x.model for x in blocks])

    def scores(self, rows: Rows = ALL) -> Floats:
        scores, is_wanted = np.empty(len(self.pool)), np.zeros(len(self.pool), bool)
        for block in self.training.blocks.values():
            scores[block.rows] = block.scores
        is_wanted[rows] = True
        if len(missing := np.flatnonzero(is_wanted & ~self._is_counted)):
            scores[missing] = self.learner.scores(self._spare_model, self.learner.pooled, missing)
        return scores[rows].copy()  # a view would keep the whole pool's in memory

    @cached_property
    def _is_counted(self) -> Bools:
        return _is_in(self.training.block_of, self.training.blocks)

    @cached_property
    def _spare_model(self) -> Any:
        """For the events that only trained the others. No p-value depends on it.

        It learns from all counted events, since with fewer it misses a signal that the others see.
        """
        rng = self.runner.stream(f"model for uncounted events{self.label}")
        rows = np.flatnonzero(self._is_counted)
        return self.learner.fit(self.pool.is_data, rows, rng, self.runner.jobs)

    def scores_of(self, columns: Columns) -> list[Floats]:
        encoded = self.learner.encode([columns[name] for name in self.names])
        rows = np.arange(len(columns[self.names[0]]))
        return [self.learner.scores(x.model, encoded, rows) for x in self.training.blocks.values()]

    def selection(self, columns: Columns) -> Selection | None:
        best = int(np.argmin(self.log_raw_pvalues))
        if self.training.keeps_all[best]:
            return None
        passed = np.zeros(len(columns[self.names[0]]), bool)
        if columns is self.pool.columns:
            for block in self.training.blocks.values():
                passed[block.rows] = block.scores >= block.thresholds[best]
            return Selection(passed, self._is_counted)
        encoded = self.learner.encode([columns[name] for name in self.names])
        block_of = np.resize(self.training.block_of, len(passed))
        for number, block in self.training.blocks.items():
            rows = np.flatnonzero(block_of == number)
            passed[rows] = self.learner.scores(block.model, encoded, rows) >= block.thresholds[best]
        return Selection(passed, _is_in(block_of, self.training.blocks))
