"""The result of `train`: a model, and its scores on events that it has not seen."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.files.atomic import atomic_write
from lookeverywhere.results.base import Result, Summary, Table

MODEL_FILE = "model.npz"
_FIGURES = {
    "auc": "AUC",
    "expected_significance": "expected significance",
    "known_templates_significance": "with known templates",
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class TrainingResult(Result):
    """A trained network and its held-out scores.

    Attributes
    ----------
    background_scores, signal_scores : dict of arrays
        The held-out events' ``score`` and, if weighted, their ``weight``, scaled to the sum of the
        whole sample. `significance` takes them as they are.
    held_out_rows : dict of arrays
        The row of each of those events in its input, for ``"background"`` and ``"signal"``.
    auc : float
        The area under the held-out ROC curve. None without a signal.
    expected_significance, known_templates_significance : float
        From `significance`, with and without the simulation's statistics. None without yields.
    edges, densities
        The bins of the plot, and the held-out ``background_density`` and ``signal_density``.
    retrainings : dict of arrays
        With `bootstrap`: the three figures and two densities above, with a row per retraining.
    spread : dict
        The ``mean`` and the standard deviation ``std`` of each figure over the retrainings.
    """

    verb: ClassVar[str] = "train"
    derived: ClassVar[tuple[str, ...]] = ("spread",)

    network: str
    features: tuple[str, ...]  # empty for images
    trained_events: dict[str, int]
    auc: float | None = None
    expected_significance: float | None = None
    known_templates_significance: float | None = None
    background_scores: dict[str, Floats]
    signal_scores: dict[str, Floats] | None
    held_out_rows: dict[str, Ints]
    edges: Floats
    densities: dict[str, Floats]
    roc: dict[str, Floats] | None  # each sample's efficiency along the curve
    loss_curve: Floats
    retrainings: dict[str, Floats]
    model_arrays: dict[str, Array]

    @property
    def spread(self) -> dict[str, dict[str, float]]:
        return {
            name: {"mean": float(values.mean()), "std": float(values.std(ddof=1))}
            for name, values in self.retrainings.items()
            if name in _FIGURES
        }

    @property
    def model(self) -> Any:
        """The fitted estimator."""
        from lookeverywhere.models.nn.loading import from_arrays  # late: a result opens without JAX

        return from_arrays(self.model_arrays)

    def score(self, events: Any, *, where: str | None = None) -> Floats:
        """Score other events, such as the observed ones, just as the held-out ones were.

        `events` is any input that `train` takes. The training's features and selection apply,
        unless `where` gives another selection. The scores are in the input's order.
        """
        from lookeverywhere.training.score import score

        return score(self.model, self.features, self.provenance.options, events, where)

    def _save_own_files(self, folder: Path, overwrite: bool) -> None:
        """The held-out scores as Parquet, and `model.npz`."""
        write_scores(self.background_scores, Path(folder, "background_scores.parquet"))
        signal_file = Path(folder, "signal_scores.parquet")
        if self.signal_scores is not None:
            write_scores(self.signal_scores, signal_file)
        elif overwrite:  # the scores of the replaced model would pass for this one's
            signal_file.unlink(missing_ok=True)
        with atomic_write(Path(folder, MODEL_FILE)) as file:
            np.savez(file, allow_pickle=False, **self.model_arrays)

    def summary(self) -> Summary:
        name = self.network.upper()
        if self.auc is None:
            verdict = f"The {name} is trained on the background, and scores anomalous events high."
        else:
            verdict = f"The {name} reaches an AUC of {self.auc:.3f} on held-out events."
        facts = {
            role: f"{self.trained_events[role]:,} events trained on, {len(rows):,} held out"
            for role, rows in self.held_out_rows.items()
        }
        if self.features:
            facts["features"] = ", ".join(self.features)
        facts["training"] = f"{len(self.loss_curve)} epochs, to a loss of {self.loss_curve[-1]:.4g}"
        if self.retrainings:
            count = len(self.retrainings["background_density"])
            facts["bootstrap"] = f"{count:,} retrainings on fresh splits"
        if self.expected_significance is not None:
            facts["expected significance"] = (
                f"{self.expected_significance:.2f} sigma "
                f"({self.known_templates_significance:.2f} with known templates)"
            )
        return Summary(verdict, facts, [self._spread_table()] if self.spread else [])

    def _spread_table(self) -> Table:
        rows: list[tuple[str, ...]] = []
        for name, spread in self.spread.items():
            values = self.retrainings[name]
            numbers = (spread["mean"], spread["std"], values.min(), values.max())
            rows.append((_FIGURES[name], *(f"{number:.3f}" for number in numbers)))
        return Table("Over the retrainings", ("", "mean", "std. dev.", "lowest", "highest"), rows)


def write_scores(columns: dict[str, Floats], path: Path) -> None:
    import pyarrow
    from pyarrow import parquet

    with atomic_write(path) as file:
        parquet.write_table(pyarrow.table(columns), file)
