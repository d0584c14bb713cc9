"""Several subsets under one p-value. The statistic is the largest share times T among them.

Each draw needs one subset only, and counts per cell in place of marks per event. So its cost does
not grow with the number of subsets or of events.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.methods.kernel.draws import (
    counts_of,
    null_counts,
    permuted_marks,
    signal_counts,
)
from lookeverywhere.methods.kernel.lanes import LANES
from lookeverywhere.methods.kernel.statistic import log_statistics
from lookeverywhere.methods.kernel.subsets import Subset
from lookeverywhere.runner.runner import Runner


@dataclass(frozen=True, eq=False)
class Mixture:
    """Depends on the marks only through the share of data, which is what makes the test valid."""

    subsets: list[Subset]
    shares: Floats  # of the prior, by subset
    cells: list[Ints] | None  # by subset, each event's: given if null draws are permutations

    def null_draws(self, _index: int, rng: np.random.Generator) -> Floats:
        """From permutations, or else from counts that are independent between the subsets.

        Those can only raise the largest T, by Harris's inequality: each T rises with each mark.
        """
        if self.cells is None:
            counts = (null_counts(subset, rng) for subset in self.subsets)
        else:
            events = len(self.cells[0])
            marks = permuted_marks(events, round(self.subsets[0].data_share * events), rng)
            pairs = zip(self.subsets, self.cells, strict=True)
            counts = (counts_of(marks, cells, len(subset.events)) for subset, cells in pairs)
        by_subset = list(map(log_statistics, self.subsets, counts))
        return np.max(by_subset + np.log(self.shares)[:, None], axis=0)

    def signal_draws(
        self, count: int, ceiling: float, runner: Runner, name: str
    ) -> tuple[Floats, Floats]:
        """Their weights estimate the sum of the subsets' tails, which bounds that of the largest.

        Draws of one subset share batches. More draws only add batches, so a run can be extended.
        """
        chosen = runner.stream(f"subsets of {name}").choice(len(self.shares), count, p=self.shares)
        subset_of_batch: list[int] = []
        places, last_place = [], [-1] * len(self.subsets)
        for subset in chosen.tolist():
            last_place[subset] += 1
            if last_place[subset] % LANES == 0:
                last_place[subset] = LANES * len(subset_of_batch)
                subset_of_batch.append(subset)
            places.append(last_place[subset])
        toy = partial(self._signal_batch, subset_of_batch, ceiling)
        values = runner.run(name, toy, len(subset_of_batch)).ravel()[places]
        return values, -values

    def _signal_batch(
        self, subset_of_batch: list[int], ceiling: float, index: int, rng: np.random.Generator
    ) -> Floats:
        subset = self.subsets[subset_of_batch[index]]
        log_share = math.log(self.shares[subset_of_batch[index]])
        return log_statistics(subset, signal_counts(subset, rng), ceiling - log_share) + log_share
