"""Pseudo-data from a prediction at random nuisances, searched against the rest of its events."""

from dataclasses import dataclass, replace

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.methods.conclusion import conclude
from lookeverywhere.methods.finding import Finding
from lookeverywhere.methods.method import Method, Procedure
from lookeverywhere.methods.trials import Searcher
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.pool import Columns, Pool
from lookeverywhere.samples.prediction import Prediction
from lookeverywhere.stats.montecarlo import PValue


@dataclass(frozen=True, eq=False)
class ProfiledFinding:
    finding: Finding
    pvalue: PValue  # with the nuisances

    @property
    def log_raw_pvalues(self) -> list[float]:
        return [min(self.finding.log_raw_pvalues)]

    def scores_of(self, columns: Columns) -> list[Floats]:
        return self.finding.scores_of(columns)


@dataclass(frozen=True)
class PredictionStudy(Procedure):
    """If its method needs toys, each trial draws its own."""

    method: Method

    @property
    def settings(self) -> dict[str, object]:
        return {**self.method.settings, "profiled": True}

    def run(self, pool: "PseudoData", runner: Runner) -> ProfiledFinding:
        searcher = Searcher(Events(pool.columns, "the pseudo-data"), self.method, runner)
        conclusion = conclude(searcher, pool.prediction, guarded=False)
        return ProfiledFinding(conclusion.trial.finding, conclusion.pvalue)


@dataclass(frozen=True, eq=False, kw_only=True)
class PseudoData(Pool):
    """Data alone, with what is left of the prediction as their template."""

    prediction: Prediction


def draw_from(
    prediction: Prediction, events: int, template_events: int, rng: np.random.Generator
) -> tuple[Columns, Prediction]:
    """Events are visited in a random order. Those that the data used up are in no template."""
    varied = prediction.at(prediction.random_nuisances(rng))
    turns = rng.permutation(prediction.starts[-1])
    weights = varied.each_weight
    accepted = np.flatnonzero(rng.random(len(varied)) * weights.max() < weights)
    if len(accepted) <= events:
        raise InputError(
            f"At some values of its nuisances, unweighting {varied.source} leaves only "
            f"{len(accepted):,} events. Lower events."
        )
    accepted = accepted[np.argsort(turns[varied.input_rows[accepted]])]
    first = turns[varied.input_rows[accepted[events]]]
    last = first + template_events * len(turns) / len(varied)
    template = replace(prediction, copies=((turns >= first) & (turns < last)).astype(np.int8))
    return varied.take(accepted[:events]).columns, template
