"""What a method of searching must offer. A new one is a subclass, and a line in `registry.py`."""

from abc import abstractmethod
from typing import Any, ClassVar, Protocol, Self

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import check_count
from lookeverywhere.methods.finding import Finding
from lookeverywhere.options import MethodOptions
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Columns, Pool
from lookeverywhere.stats.montecarlo import PValue

MOST_TOYS = 10**9


class Verdict(Protocol):
    """What a study asks of one pseudo-experiment's outcome. Every `Finding` is one."""

    @property
    def pvalue(self) -> PValue: ...

    @property
    def log_raw_pvalues(self) -> list[float]: ...

    def scores_of(self, columns: Columns) -> list[Floats]: ...


class Procedure(Protocol):
    """What `calibrate` and `inject` can study. It must pickle, to travel to Dask's workers."""

    needs_template: ClassVar[bool] = True

    @property
    @abstractmethod
    def settings(self) -> dict[str, Any]:
        """The options with their defaults filled in, as a result records them."""

    @abstractmethod
    def run(self, pool: Any, runner: Runner) -> Verdict:
        """`pool` is what the study's `Experiment` draws."""

    @property
    def label(self) -> str:
        method, split, folds = (self.settings.get(name) for name in ("method", "split", "folds"))
        return " ".join(filter(None, [method, f"{folds}-fold" if folds else split]))

    @property
    def needs_toys(self) -> bool:
        """Whether its global p-values wait for a null that they can share."""
        return False

    def raw_names(self, data_events: int, template_events: int) -> list[str]:
        """The names of a finding's uncorrected p-values."""
        return ["raw"]

    def toys_without_events(self, events: int, toys: int, runner: Runner) -> Floats | None:
        """Background-only p-values as (toy, p-value), if they can be had without drawing events."""
        return None


class Method(Procedure, Protocol):
    """A way to search one pool, with all its settings."""

    @classmethod
    @abstractmethod
    def takes(cls, options: MethodOptions) -> set[str]:
        """The options that apply, besides `method` and `tolerance`."""

    @classmethod
    @abstractmethod
    def from_options(cls, options: MethodOptions) -> Self: ...

    @abstractmethod
    def run(self, pool: Pool, runner: Runner, label: str = "") -> Finding:
        """`label` keeps the random numbers and checkpoints of several runs apart."""


def toy_count(toys: int | None, default: int) -> int:
    return default if toys is None else check_count("toys", toys, most=MOST_TOYS)
