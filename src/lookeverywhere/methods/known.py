"""The binned method against known bin probabilities. It needs counts only, so toys are cheap."""

import math
from dataclasses import dataclass
from functools import partial
from statistics import mode

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.errors import InputError
from lookeverywhere.methods.binning import checked_bins, edges_for
from lookeverywhere.methods.finding import Selection
from lookeverywhere.methods.global_tests import CountingFinding, FormulaTest, GlobalTest, ToyTest
from lookeverywhere.methods.splits import Split, SplitMethod
from lookeverywhere.options import BINS, MethodOptions
from lookeverywhere.results.scorers import BinScores
from lookeverywhere.results.search import CutCount
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import ALL, Columns, Pool, Rows, rows_of
from lookeverywhere.stats.cells import cells_of
from lookeverywhere.stats.tails import binomial_log_tail, log_pvalue_of, significance_of

_COUNTS_PER_BATCH = 250_000


@dataclass(frozen=True, eq=False)
class BestBins:
    """As (experiment, counted block): the bin that training chose, and the events in it."""

    bins: Ints
    observed: Ints
    trials: Ints
    chances: Floats
    split: Split

    def log_raw_pvalues(self, tolerance: float = 0.0) -> Floats:
        trials = self.trials.sum(axis=1)
        chance = np.sum(self.trials * self.chances, axis=1) / trials
        raised = np.minimum(1.0, chance * (1 + tolerance))
        return binomial_log_tail(self.observed.sum(axis=1), trials, raised)

    def log_formula_pvalues(self, tolerance: float = 0.0) -> Floats:
        """Stouffer's sum over blocks, each of whose p-values is valid given the earlier ones."""
        raised = np.minimum(1.0, self.chances * (1 + tolerance))
        sigmas = significance_of(binomial_log_tail(self.observed, self.trials, raised))
        weights = np.array([len(training) for training in self.split.training_of.values()])
        return log_pvalue_of(sigmas @ weights / np.linalg.norm(weights))


class KnownSearch(SplitMethod):
    own_options = ("bins", "expected")
    needs_template = False

    def __init__(self, options: MethodOptions) -> None:
        self.bins = checked_bins(BINS if options.bins is None else options.bins)
        if isinstance(self.bins, int):
            raise InputError("With expected, give the edges of its bins as bins.")
        chances = np.asarray(options.expected, float)
        if not ((chances >= 0).all() and 0 < chances.sum() <= 1 + 1e-6):
            raise InputError(
                "expected holds each bin's probability: none negative, and at most 1 together. "
                "Divide expected counts by the expected number of all events."
            )
        self.expected = chances / max(1.0, chances.sum())  # events outside the bins have the rest
        super().__init__(options, bins=self.bins, expected=self.expected)

    def run(self, pool: Pool, runner: Runner, label: str = "") -> "KnownFinding":
        return KnownFinding(self, pool, runner)

    def toys_without_events(self, events: int, toys: int, runner: Runner) -> Floats:
        name, batches = "batches of pseudo-experiments", math.ceil(toys / self.batch_size)
        rows = runner.run(name, partial(_toy_pvalues, self, events), batches)
        return rows.reshape(-1, rows.shape[-1])[:toys]

    @property
    def batch_size(self) -> int:
        return max(1, min(1000, _COUNTS_PER_BATCH // (self.expected.size * self.split.blocks)))

    def ratios(self, counts: Ints, block: int) -> Floats:
        """Of data to expectation in the blocks that train `block`, up to a factor."""
        training = counts[:, self.split.training_of[block], :-1].sum(axis=1)
        return training / np.maximum(self.expected.ravel(), 1e-300)

    def best_bins(self, counts: Ints) -> BestBins:
        """From counts as (experiment, block, bin), with the events outside in a last bin."""
        blocks = list(self.split.training_of)
        bins = np.stack([self.ratios(counts, block).argmax(axis=1) for block in blocks], axis=1)
        counted = counts[:, blocks]
        observed = np.take_along_axis(counted, bins[..., None], axis=2)[..., 0]
        return BestBins(
            bins, observed, counted.sum(axis=2), self.expected.ravel()[bins], self.split
        )

    def draw(self, events: int, rng: np.random.Generator) -> BestBins:
        """A batch of background-only experiments."""
        chances = np.append(self.expected, 0.0)  # NumPy gives the last bin the rest
        shape = (self.batch_size, self.split.blocks)
        return self.best_bins(rng.multinomial(self.split.block_sizes(events), chances, shape))


def _toy_pvalues(search: KnownSearch, events: int, _index: int, rng: np.random.Generator) -> Floats:
    best = search.draw(events, rng)
    columns = [best.log_raw_pvalues(search.tolerance)]
    if not search.needs_toys:
        columns.append(best.log_formula_pvalues(search.tolerance))
    return np.stack(columns, axis=1)


class KnownFinding(CountingFinding):
    def __init__(self, search: KnownSearch, pool: Pool, runner: Runner) -> None:
        self.search, self.pool, self.runner = search, pool, runner
        self.tolerance = search.tolerance
        self.edges = edges_for(search.bins, list(pool.columns.values()))
        shape = tuple(len(edges) - 1 for edges in self.edges)
        if search.expected.shape not in (shape, (math.prod(shape),)):
            raise InputError(f"expected has the shape {search.expected.shape}, the bins {shape}.")
        if len(pool) < search.split.blocks:
            raise InputError(f"The split needs {search.split.blocks} events, not {len(pool)}.")
        self.block_of = search.split.deal(pool.is_data, runner.stream("blocks"))
        self.counts = np.zeros((1, search.split.blocks, search.expected.size + 1), int)
        np.add.at(self.counts[0], (self.block_of, self._cells(pool.columns)), 1)
        if self.counts[..., :-1][..., search.expected.ravel() == 0].any():
            raise InputError("Some data lie in a bin whose expected probability is 0.")
        self.best = best = search.best_bins(self.counts)
        self.log_raw_pvalues_at = best.log_raw_pvalues
        expected, log_raw = np.sum(best.trials * best.chances), best.log_raw_pvalues(self.tolerance)
        self.cuts = (CutCount(None, int(best.observed.sum()), None, expected, float(log_raw[0])),)

    def make_test(self) -> GlobalTest:
        search = self.search
        if not search.split.needs_toys:
            return FormulaTest(self.best.log_formula_pvalues)
        toy = partial(_toy_pvalues, search, len(self.pool))
        toys = -self.runner.run("batches of toys", toy, math.ceil(search.toys / search.batch_size))
        return ToyTest(self.log_raw_pvalues_at, toys.ravel()[: search.toys])

    def scorer(self) -> BinScores:
        """The ratio of data to expectation in each bin."""
        expected = np.maximum(len(self.pool) * self.search.expected.ravel(), 1e-300)
        ratios = np.append(self.counts[0, :, :-1].sum(axis=0) / expected, 0)
        best_bin = mode(self.best.bins[0, ::-1].tolist())  # on a tie, the last block's
        return BinScores(tuple(self.pool.columns), tuple(self.edges), ratios, best_bin)

    def scores(self, rows: Rows = ALL) -> Floats:
        return self.scorer()(rows_of(self.pool.columns, rows))

    def selection(self, columns: Columns) -> Selection:
        chosen = np.full(self.search.split.blocks, -1)
        chosen[list(self.search.split.training_of)] = self.best.bins[0]
        return Selection(self._cells(columns) == chosen[self.block_of], chosen[self.block_of] >= 0)

    def _cells(self, columns: Columns) -> Ints:
        return cells_of(self.edges, [columns[name] for name in self.pool.columns])
