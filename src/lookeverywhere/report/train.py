"""The plots of `train`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.report.panel import BLUE, GREY, RED, Panel
from lookeverywhere.results.training import TrainingResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COLOUR_OF = {"background": BLUE, "signal": RED}


def panels(result: TrainingResult) -> list[Panel]:
    caption = "The scores of held-out events. The end bins include those beyond them."
    if result.retrainings:
        caption += " Lines and bands: the mean and standard deviation over the retrainings."
    found = [Panel("scores", caption, partial(_draw_scores, result))]
    if result.roc is not None:
        caption = "What a cut on the score keeps of the held-out events."
        found.append(Panel("roc", caption, partial(_draw_roc, result.roc)))
    caption = "The loss on the training events."
    found.append(Panel("loss", caption, partial(_draw_loss, result.loss_curve)))
    if "expected_significance" in result.retrainings:
        caption = "The expected significance of every retraining. Dashed: the saved model's."
        found.append(Panel("retrainings", caption, partial(_draw_retrainings, result)))
    return found


def _draw_scores(result: TrainingResult, ax: "Axes") -> None:
    for role in result.held_out_rows:
        density, colour = result.densities[f"{role}_density"], _COLOUR_OF[role]
        if result.retrainings:
            each = result.retrainings[f"{role}_density"]
            density, width = each.mean(axis=0), each.std(axis=0, ddof=1)
            band = {"baseline": density - width, "fill": True, "alpha": 0.25}
            ax.stairs(density + width, result.edges, color=colour, **band)
        ax.stairs(density, result.edges, baseline=None, color=colour, label=role.capitalize())
    score = "reconstruction error" if result.network == "vae" else "signal probability"
    ax.set(xlabel=f"{result.network.upper()} score: {score}", ylabel="Density", yscale="log")


def _draw_roc(roc: dict[str, Floats], ax: "Axes") -> None:
    passes = roc["background"] > 0
    background, signal = roc["background"][passes], roc["signal"][passes]
    ax.plot(signal, background, color=BLUE, label="This model")
    ax.plot(background, background, color=GREY, linestyle=":", label="A random cut")
    ax.set(xlabel="Signal efficiency", ylabel="Background efficiency", yscale="log", xlim=(0, 1))


def _draw_loss(losses: Floats, ax: "Axes") -> None:
    ax.plot(np.arange(1, len(losses) + 1), losses, ".-", color=BLUE)
    ax.locator_params(axis="x", integer=True)
    ax.tick_params(axis="y", labelsize="small")  # a loss may change in its fourth digit only
    ax.set(xlabel="Epoch", ylabel="Loss")


def _draw_retrainings(result: TrainingResult, ax: "Axes") -> None:
    for name, label, colour in (
        ("known_templates_significance", "With known templates", GREY),
        ("expected_significance", "With the simulation's statistics", BLUE),
    ):
        values = result.retrainings[name]
        ax.plot(np.arange(1, len(values) + 1), values, "o", color=colour, label=label)
        ax.axhline(getattr(result, name), color=colour, linestyle="--", linewidth=1)
    ax.locator_params(axis="x", integer=True)
    ax.margins(y=0.2)
    ax.set(xlabel="Retraining", ylabel=r"Expected significance [$\sigma$]", ylim=(0, None))
