"""`lookeverywhere train`."""

from typing import Annotated

from lookeverywhere.cli import common
from lookeverywhere.cli.common import INPUT, option, sample

NETWORK, SPREAD = "Network", "Retraining and significance"

Weight = Annotated[
    str | None,
    option(
        "Column or expression; for images, an array beside them or a file. Default: 'weight'.",
        "COLUMN",
        INPUT,
    ),
]


def train(
    model: Annotated[str, sample("cnn for images, dnn for features, or vae for background alone.")],
    background: Annotated[str, sample("Simulated background events or images.")],
    signal: Annotated[str | None, sample("Simulated signal. The vae only scores it.")] = None,
    features: common.Features = None,
    exclude: common.Exclude = None,
    where: common.Where = None,
    background_weight: Weight = None,
    signal_weight: Weight = None,
    held_out: Annotated[
        float, option("Fraction scored instead of trained on. Default: 0.5.", "F", INPUT)
    ] = 0.5,
    epochs: Annotated[int | None, option("Default: cnn 20, dnn 11, vae 50.", "N", NETWORK)] = None,
    batch_size: Annotated[int | None, option("Default: 100; vae 256.", "N", NETWORK)] = None,
    learning_rate: Annotated[float | None, option("Default: 0.001.", "RATE", NETWORK)] = None,
    hidden: Annotated[
        str | None, option("Layer widths. Default: dnn 20,40,40,20; vae 10,5.", "N,N,...", NETWORK)
    ] = None,
    latent: Annotated[int | None, option("The vae's dimensions. Default: 2.", "N", NETWORK)] = None,
    smear: Annotated[
        float | None, option("Blur the cnn's images with a Gaussian this wide.", "PIXELS", NETWORK)
    ] = None,
    bootstrap: Annotated[
        int | None, option("Retrain this many times on fresh splits.", "N", SPREAD)
    ] = None,
    background_yield: Annotated[
        float | None, option("Background events expected.", "B", SPREAD)
    ] = None,
    signal_yield: Annotated[
        float | None, option("Events expected beyond the background.", "S", SPREAD)
    ] = None,
    alternative: Annotated[
        str | None, option("additive (default) or replacement.", "KIND", SPREAD)
    ] = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    out: common.Out = None,
    overwrite: common.Overwrite = False,
    json: common.Json = False,
) -> None:
    """Train a CNN, DNN or VAE, and write held-out scores for `significance` to --out."""
    from lookeverywhere.verbs.train import train

    with common.workers(scheduler, jobs) as workers:
        result = train(
            model,
            background,
            signal,
            features=features,
            exclude=exclude,
            where=where,
            background_weight=background_weight,
            signal_weight=signal_weight,
            held_out=held_out,
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            hidden=common.numbers("--hidden", hidden, int),
            latent=latent,
            smear=smear,
            bootstrap=bootstrap,
            background_yield=background_yield,
            signal_yield=signal_yield,
            alternative=alternative,
            rng=seed,
            out=out,
            overwrite=overwrite,
            **workers,
        )
    common.show(result, json, out)
    if out is None and not json:
        print("\nNothing was saved. To keep the scores and the model, give --out DIR.")
