"""The `train` verb."""

from __future__ import annotations  # keeps help() readable

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from lookeverywhere import models
from lookeverywhere import options as opt
from lookeverywhere.errors import (
    InputError,
    check_choice,
    check_count,
    check_positive,
    refuse_options,
)
from lookeverywhere.options import Option, documented
from lookeverywhere.verbs.significance import significance

if TYPE_CHECKING:
    from lookeverywhere.files.sources import Source
    from lookeverywhere.results.training import TrainingResult

_ESTIMATOR_OF = {"cnn": "CNNClassifier", "dnn": "DNNClassifier", "vae": "VAE"}
NETWORK = "Network"

Model = Annotated[str, Option("cnn for images, dnn for features, or vae for background alone.")]
Background = Annotated[
    "Source",
    opt.sample(
        "Simulated events, or images as (events, height, width) with optional channels. The "
        "weights of images are an array in the same file, or another file."
    ),
]
Signal = Annotated["Source | None", opt.sample("The same, of signal. The vae only scores it.")]
HeldOut = Annotated[
    float, Option("The fraction that is scored, not trained on.", float, "F", opt.INPUT)
]
Epochs = Annotated[int | None, Option("By default: cnn 20, dnn 11, vae 50.", int, "N", NETWORK)]
BatchSize = Annotated[int | None, Option("By default 100; vae 256.", int, "N", NETWORK)]
LearningRate = Annotated[float | None, Option("By default 0.001.", float, "RATE", NETWORK)]
Hidden = Annotated[
    Sequence[int] | None,
    Option(
        "Layer widths. By default: dnn 20,40,40,20; vae 10,5.",
        opt.whole_numbers,
        "N,N,...",
        NETWORK,
    ),
]
Latent = Annotated[int | None, Option("The vae's dimensions; by default 2.", int, "N", NETWORK)]
Smear = Annotated[
    float | None,
    Option("Blur the cnn's images with a Gaussian this wide.", float, "PIXELS", NETWORK),
]
Bootstrap = Annotated[
    int | None,
    Option("Retrain on this many fresh splits, for the figures' spread.", int, "N", NETWORK),
]
BackgroundYield = Annotated[
    float | None,
    Option("Expected events. Each training then gets its significance.", float, "B", opt.YIELDS),
]
Hypothesis = Annotated[str | None, opt.ALTERNATIVE]


@documented
def train(
    model: Model,
    background: Background,
    signal: Signal = None,
    *,
    features: opt.Features = None,
    exclude: opt.Exclude = None,
    where: opt.Where = None,
    background_weight: opt.Weight = None,
    signal_weight: opt.Weight = None,
    held_out: HeldOut = 0.5,
    epochs: Epochs = None,
    batch_size: BatchSize = None,
    learning_rate: LearningRate = None,
    hidden: Hidden = None,
    latent: Latent = None,
    smear: Smear = None,
    bootstrap: Bootstrap = None,
    background_yield: BackgroundYield = None,
    signal_yield: opt.SignalYield = None,
    alternative: Hypothesis = None,
    experiment: opt.Experiment = None,
    energy: opt.Energy = None,
    rng: opt.Seed = None,
    jobs: opt.Jobs = None,
    client: opt.Client = None,
    out: opt.Out = None,
    overwrite: opt.Overwrite = False,
) -> TrainingResult:
    """Train a CNN, DNN or VAE on part of the events, and score the rest for `significance`.

    Returns
    -------
    TrainingResult
        The model and its held-out scores. The networks and their defaults are those of [1]_.

    References
    ----------
    .. [1] Khosa, Sanz and Soughton, "A simple guide from machine learning outputs to statistical
       criteria in particle physics", arXiv:2203.03669.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> events = le.datasets.gaussian(4000, rng=1)
    >>> le.train("dnn", events[:2000], events[2000:] + 2, rng=0).auc > 0.9
    True
    """
    from lookeverywhere.studies.retraining import training_result
    from lookeverywhere.training.fit import Training
    from lookeverywhere.training.inputs import read_images, read_tables
    from lookeverywhere.verbs.frame import run_verb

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
        samples = read_images(sources, weights)
    else:
        samples = read_tables(sources, weights, features, exclude, where)
    test = None if hypotheses is None else partial(significance, **hypotheses, rng=0)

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
        partial(training_result, Training.of(estimator, samples, held_out, test)),
        options=options,
        inputs={
            role: [one.matrix(), *one.arrays[len(one.names) :]] for role, one in samples.items()
        },
        run=opt.Run(rng, jobs, client, out, overwrite),
        figures=opt.Figures(experiment=experiment, energy=energy),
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
    from lookeverywhere.likelihood.inputs import replacement_yield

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
