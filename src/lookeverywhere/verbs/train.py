"""`train`: fit a network, and score the events that it has not seen."""

from __future__ import annotations  # keeps help() readable

import sys
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere import models
from lookeverywhere.arrays import Floats
from lookeverywhere.errors import (
    InputError,
    check_choice,
    check_count,
    check_positive,
    refuse_options,
)
from lookeverywhere.files.reader import Names, Source
from lookeverywhere.likelihood.inputs import replacement_yield
from lookeverywhere.models.nn.saving import to_arrays
from lookeverywhere.results.training import TrainingResult
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner
from lookeverywhere.training.fit import Retraining, Scores, Training, densities, efficiencies
from lookeverywhere.training.inputs import Inputs, read_images, read_tables
from lookeverywhere.verbs.frame import Folder, Seed, run_verb

_ESTIMATOR_OF = {"cnn": "CNNClassifier", "dnn": "DNNClassifier", "vae": "VAE"}
_DENSITY_BINS, _ROC_POINTS = 40, 500


def train(
    model: str,
    background: Source,
    signal: Source | None = None,
    *,
    features: Names = None,
    exclude: Names = None,
    where: str | None = None,
    background_weight: str | ArrayLike | None = None,
    signal_weight: str | ArrayLike | None = None,
    held_out: float = 0.5,
    epochs: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    hidden: Sequence[int] | None = None,
    latent: int | None = None,
    smear: float | None = None,
    bootstrap: int | None = None,
    background_yield: float | None = None,
    signal_yield: float | None = None,
    alternative: str | None = None,
    rng: Seed = None,
    jobs: int | None = None,
    client: Any = None,
    out: Folder = None,
    overwrite: bool = False,
) -> TrainingResult:
    """Train a network on part of the events, and score the rest for `significance`.

    The networks and their defaults are those of Khosa, Sanz and Soughton, arXiv:2203.03669.

    Parameters
    ----------
    model : {"cnn", "dnn", "vae"}
        A classifier of images, a classifier of features, or an autoencoder of the background.
    background, signal : paths or arrays
        Simulated events: tables, or for the CNN arrays of shape (events, height, width) or
        (events, height, width, channels). The VAE needs no signal, and only scores one.
    features, exclude, where
        The columns to use or to leave out, and a selection of events, as in `read`. By default,
        all shared numeric columns but weights, labels and identifiers.
    background_weight, signal_weight : str or array, optional
        A column, an expression or an array. By default, a column called ``weight`` if there is one.
    held_out : float
        The fraction of events that are scored instead of trained on.
    epochs, batch_size, learning_rate, hidden, latent : optional
        Replace the estimator's defaults. The CNN has no `hidden`, and only the VAE has `latent`.
    smear : float, optional
        Blur the CNN's images with a Gaussian of this many pixels.
    bootstrap : int, optional
        Retrain this many times on fresh splits, for the spread of the densities and figures.
    background_yield, signal_yield, alternative : optional
        As in `significance`. With the yields, each training gets its expected significance.
    rng, jobs, client
        The seed, and the threads or the Dask client that share the retrainings.
    out, overwrite
        A folder for the scores, the model, the report and the checkpoints of the retrainings, and
        whether to replace another run in it.

    Returns
    -------
    TrainingResult
    """
    check_choice("The model", model, _ESTIMATOR_OF)
    estimator = _estimator(
        model,
        max_epochs=epochs,
        batch_size=batch_size,
        learning_rate=learning_rate,
        hidden=hidden,
        latent=latent,
        smear=smear,
    )
    hypotheses = _hypotheses(background_yield, signal_yield, alternative)
    if check_positive("held_out", held_out) >= 1:
        raise InputError(f"held_out is a fraction of the events: below 1, not {held_out}.")
    if bootstrap is None:
        refuse_options("a single training, without bootstrap", client=client)
    else:
        check_count("bootstrap", bootstrap, least=2)

    sources = {"background": background}
    if signal is not None:
        sources["signal"] = signal
    elif model == "vae":
        refuse_options(
            "a VAE without a signal", signal_weight=signal_weight, signal_yield=signal_yield
        )
    else:
        raise InputError(f"The {model} needs a signal sample. Only the vae trains without one.")
    weights = {"background": background_weight, "signal": signal_weight}
    if model == "cnn":
        refuse_options("images", features=features, exclude=exclude, where=where)
        inputs = read_images(sources, weights)
    else:
        inputs = read_tables(sources, weights, features, exclude, where)

    options = {
        "model": model,
        **estimator.get_params(),
        "features": features if isinstance(features, str | None) else list(features),
        "where": where,
        "held_out": held_out,
        "bootstrap": bootstrap,
        **(hypotheses or {}),
    }
    return run_verb(
        "train",
        partial(_compute, Training(estimator, inputs.samples, held_out, hypotheses), inputs),
        options=options,
        inputs={role: sample.arrays for role, sample in inputs.samples.items()},
        rng=rng,
        jobs=jobs,
        client=client,
        out=out,
        overwrite=overwrite,
    )


def _estimator(model: str, **options: Any) -> Any:
    estimator = getattr(models, _ESTIMATOR_OF[model])()
    given = {name: value for name, value in options.items() if value is not None}
    refuse_options(f"the {model}", **{k: v for k, v in given.items() if not hasattr(estimator, k)})
    return estimator.set_params(**given)


def _hypotheses(
    background_yield: float | None, signal_yield: float | None, alternative: str | None
) -> dict[str, Any] | None:
    """The options for `significance`, checked now and not after the training."""
    if background_yield is None and signal_yield is None:
        refuse_options("a training without yields", alternative=alternative)
        return None
    alternative = "additive" if alternative is None else alternative
    check_choice("alternative", alternative, ("additive", "replacement"))
    background = check_positive("background_yield", background_yield)
    if alternative == "replacement":
        replacement_yield([background], signal_yield)
    else:
        check_positive("signal_yield", signal_yield)
    return {
        "background_yield": background,
        "signal_yield": signal_yield,
        "alternative": alternative,
    }


def _compute(
    training: Training, inputs: Inputs, runner: Runner, provenance: Provenance
) -> TrainingResult:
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

    samples = inputs.samples
    return TrainingResult(
        network=provenance.options["model"],
        features=inputs.features,
        trained_events={role: len(samples[role].rows) - len(at) for role, at in held_out.items()},
        **figures,
        background_scores=scores["background"],
        signal_scores=scores.get("signal"),
        held_out_rows={role: samples[role].rows[at] for role, at in held_out.items()},
        edges=edges,
        densities=histograms,
        roc=_thinned(efficiencies(scores)) if "signal" in scores else None,
        loss_curve=np.array(model.loss_curve_),
        retrainings=retrainings,
        model_arrays=to_arrays(model),
        notes=(*inputs.notes, *_notes(training, retrainings)),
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
    notes = [
        f"{sample.source} has negative weights. Training takes their magnitudes; the held-out "
        "scores keep their signs."
        for sample in training.samples.values()
        if sample.weights is not None and sample.weights.min() < 0
    ]
    if "auc" in retrainings and training.hypotheses is None:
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
