"""Train a network, retrain it for the spread of its figures, and put both into a result."""

import sys
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.models.nn.saving import to_arrays
from lookeverywhere.results.training import TrainingResult
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner
from lookeverywhere.training.fit import Retraining, Scores, Training, densities, efficiencies

_DENSITY_BINS, _ROC_POINTS = 40, 500


def training_result(training: Training, runner: Runner, provenance: Provenance) -> TrainingResult:
    rng = runner.stream("training")
    model = training.new_model(rng)
    with _showing_epochs(model):
        held_out = training.fit(model, rng)
    scores = training.scores(model, held_out)
    figures, edges = training.figures(scores), _edges(scores)
    histograms = densities(scores, edges)

    retrainings: dict[str, Floats] = {}
    if count := provenance.options["bootstrap"]:
        values = runner.run("retrainings", Retraining(training, edges), count)
        numbers, bins = np.hsplit(values, [len(figures)])
        retrainings |= zip(figures, numbers.T, strict=True)
        retrainings |= zip(histograms, np.hsplit(bins, len(histograms)), strict=True)

    samples = training.samples
    return TrainingResult(
        network=provenance.options["model"],
        features=() if provenance.options["model"] == "cnn" else samples["background"].names,
        trained_events={role: len(samples[role]) - len(at) for role, at in held_out.items()},
        **cast("dict[str, Any]", figures),
        background_scores=scores["background"],
        signal_scores=scores.get("signal"),
        held_out_rows={role: samples[role].input_rows[at] for role, at in held_out.items()},
        edges=edges,
        densities=histograms,
        roc=_thinned(efficiencies(scores)) if "signal" in scores else None,
        loss_curve=np.array(model.loss_curve_),
        retrainings=retrainings,
        model_arrays=to_arrays(model),
        notes=tuple(_notes(training, retrainings)),
        provenance=provenance,
    )


def _edges(scores: Mapping[str, Scores]) -> Floats:
    pooled = np.concatenate([one["score"] for one in scores.values()])
    low, high = np.quantile(pooled, (1e-3, 1 - 1e-3))
    return np.histogram_bin_edges(pooled, _DENSITY_BINS, (low, high))


def _thinned(roc: Mapping[str, Floats]) -> dict[str, Floats]:
    """Enough points for a plot, and most of them at the tight cuts."""
    points = np.unique(np.geomspace(1, len(roc["signal"]), _ROC_POINTS).round().astype(int)) - 1
    return {role: values[points] for role, values in roc.items()}


def _notes(training: Training, retrainings: Mapping[str, Floats]) -> list[str]:
    notes = [note for sample in training.samples.values() for note in sample.notes]
    notes += [
        f"{sample.source} has negative weights. Training takes their magnitudes; the held-out "
        "scores keep their signs."
        for sample in training.samples.values()
        if sample.weights is not None and sample.weights.min() < 0
    ]
    if "auc" in retrainings and training.test is None:
        notes.append("For the spread of the significance, give background_yield and signal_yield.")
    return notes


def _showing_epochs(model: Any) -> AbstractContextManager[Any]:
    if not sys.stderr.isatty():
        return nullcontext()
    from rich.console import Console
    from rich.live import Live

    def status() -> str:
        return f"Training: {len(getattr(model, 'loss_curve_', ()))} of {model.max_epochs} epochs"

    return Live(console=Console(stderr=True), get_renderable=status, transient=True)
