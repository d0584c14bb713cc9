"""What every method gives for a pool of events. Each part is computed when first asked for."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from lookeverywhere.arrays import Bools, Floats
from lookeverywhere.errors import InputError
from lookeverywhere.results.difference import Difference
from lookeverywhere.results.excess import LARGEST_TOLERANCE
from lookeverywhere.results.region import Region
from lookeverywhere.results.scorers import Scorer
from lookeverywhere.results.search import CutCount, NullCurve
from lookeverywhere.samples.pool import ALL, Columns, Rows
from lookeverywhere.stats.montecarlo import PValue
from lookeverywhere.stats.roots import solve
from lookeverywhere.stats.tails import log_pvalue_of, significance_of

LOG_THREE_SIGMA = float(log_pvalue_of(3.0))


class TooFewEventsError(InputError):
    """The method cannot work on samples this small."""


@dataclass(frozen=True, eq=False)
class Selection:
    """Which events lie in the best region."""

    passed: Bools
    counted: Bools  # false for events that only trained a model
    box: dict[str, Bools] = field(default_factory=dict)  # by feature, who passes a box's cut


class Finding(ABC):
    cuts: tuple[CutCount, ...] = ()

    @property
    @abstractmethod
    def pvalue(self) -> PValue:
        """The global p-value."""

    @property
    def evidence(self) -> float:
        """The statistic, roughly on the scale of -ln p. It takes no toys, so limits rest on it."""
        return -self.pvalue.log

    @property
    def log_raw_pvalues(self) -> list[float]:
        """The uncorrected p-values: one per cut, or the best region's."""
        return [cut.log_raw_pvalue for cut in self.cuts]

    @property
    def local_test(self) -> tuple[float, int]:
        """The uncorrected ln p behind the global one, and its degrees of freedom."""
        return min(self.log_raw_pvalues), 1

    @property
    def log_extrapolated_pvalue(self) -> float | None:
        return None

    def use_toys(self, statistics: Floats) -> None:
        """Take a calibration's toys in place of permutations, if there would be any."""
        return

    def region(self) -> Region | None:
        """What `selection` selects, as numbers. None without an excess, or if it needs a model."""
        return None

    def difference(self) -> Difference | None:
        """Which kind of difference was found, if the method can tell."""
        return None

    @abstractmethod
    def log_pvalue_at(self, tolerance: float) -> float:
        """The global p-value with a larger tolerance, to be trusted near 3 sigma."""

    @abstractmethod
    def null_curve(self) -> NullCurve: ...

    @abstractmethod
    def scorer(self) -> Scorer:
        """What scores other events, as numbers that a result can save."""

    @abstractmethod
    def scores(self, rows: Rows = ALL) -> Floats:
        """Of the pooled events in `rows`, where possible from a model that did not see them."""

    def scores_of(self, columns: Columns) -> list[Floats]:
        """Each model's scores for other events."""
        return [self.scorer()(columns)]

    @abstractmethod
    def selection(self, columns: Columns) -> Selection | None:
        """None if nothing stands out. Event i gets the model that scored event i of the pool."""


def breakdown_tolerance(
    log_pvalue: float, log_pvalue_at: Callable[[float], float], tolerance: float
) -> float | None:
    """The tolerance at which an excess above 3 sigma falls to 3 sigma."""
    if log_pvalue >= LOG_THREE_SIGMA:
        return None
    if log_pvalue_at(LARGEST_TOLERANCE) < LOG_THREE_SIGMA:
        return LARGEST_TOLERANCE

    def shortfall(factor: Floats) -> Floats:
        return 3 - significance_of(np.minimum(log_pvalue_at(float(factor) - 1), -1.0))

    limits = {"low": 1 + tolerance, "high": 1 + LARGEST_TOLERANCE}
    return float(solve(shortfall, 1.1 + tolerance, slope=10.0, tolerance=3e-4, **limits)) - 1
