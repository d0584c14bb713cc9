"""A family of alternatives, tested on one pool. Each takes a fixed share of the global p-value."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.methods.kernel.grid import Grid
from lookeverywhere.methods.kernel.tail import Sampler, Tail, counted_tail, sampled_tail
from lookeverywhere.results.difference import Difference
from lookeverywhere.results.region import Region, Scale
from lookeverywhere.results.scorers import Scorer
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Pool
from lookeverywhere.stats.counting import with_tolerance
from lookeverywhere.stats.montecarlo import PValue

_BONFERRONI_UP_TO = 0.1
_SAMPLE_EVENTS = 100_000


@dataclass(frozen=True, eq=False)
class Setting:
    """What all families of one search work on."""

    pool: Pool
    names: list[str]  # of the features, in the order of the grid's coordinates
    grid: Grid
    tolerance: float
    draws: int
    runner: Runner
    label: str

    @property
    def data_share(self) -> float:
        """The largest chance that the null allows for an event to be data."""
        return float(with_tolerance(self.pool.data_share, self.tolerance))

    @cached_property
    def sample(self) -> Ints:
        """Enough events to estimate covariances. They are random, since the order is the marks."""
        events = len(self.grid)
        rng = self.runner.stream(f"sample{self.label}")
        return rng.choice(events, min(events, _SAMPLE_EVENTS), replace=False)

    def scale(self, feature: int) -> Scale:
        """From a feature's values to their normal scores."""
        coordinate = self.grid.coordinates[feature]
        return Scale(coordinate.edges, coordinate.normal_scores)


class Family(ABC):
    setting: Setting
    name: str  # as in "draws of ..."
    log_share: float  # of the global p-value
    observed: float  # ln T

    @property
    @abstractmethod
    def sampler(self) -> Sampler: ...

    @property
    def log_evidence(self) -> float:
        """Comparable between families."""
        return self.observed + self.log_share

    @cached_property
    def tail(self) -> Tail:
        runner, label = self.setting.runner, f" of {self.name}{self.setting.label}"
        return counted_tail(self.sampler, self.observed, runner, label) or sampled_tail(
            self.sampler, self.observed, self.log_weight(), self.setting.draws, runner, label
        )

    @property
    def pvalue(self) -> PValue:
        """Corrected for all other families."""
        own = self.tail.pvalue
        interval = own.log_interval and tuple(self.corrected(np.array(own.log_interval)).tolist())
        return replace(own, log=float(self.corrected(own.log)), log_interval=interval)

    def corrected(self, log_pvalue: Any) -> Floats:
        """Weighted Bonferroni, which holds for any dependence between the families.

        Above 0.1 Sidak's rule takes over, so that large p-values do not pile up at 1.
        """
        log_bonferroni = np.subtract(log_pvalue, self.log_share)
        pvalue = np.exp(np.maximum(log_pvalue, -30))
        with np.errstate(divide="ignore", over="ignore"):
            sidak = -np.expm1(np.exp(log_bonferroni) * np.log1p(-pvalue) / pvalue)
        sidak = np.log(np.maximum(sidak, _BONFERRONI_UP_TO))
        return np.where(log_bonferroni < math.log(_BONFERRONI_UP_TO), log_bonferroni, sidak)

    def log_weight(self) -> float:
        """ln of the data's importance weight."""
        return -self.observed

    @abstractmethod
    def observed_at(self, tolerance: float) -> float:
        """ln T with a larger tolerance, to be trusted down to about 2 sigma."""

    @property
    @abstractmethod
    def local_log_pvalue(self) -> float:
        """Of the leading alternative, had it been chosen beforehand."""

    @property
    def local_freedom(self) -> int:
        """The number of coefficients that the leading alternative fits."""
        return 1

    @property
    @abstractmethod
    def log_leading_prior(self) -> float:
        """Of the leading alternative, within the family."""

    @property
    @abstractmethod
    def scorer(self) -> Scorer:
        """Its scores run from 0 to 1, highest where the data are in excess."""

    @property
    @abstractmethod
    def region(self) -> Region | None: ...

    @abstractmethod
    def difference(self) -> Difference | None: ...
