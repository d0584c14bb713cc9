"""The plots of `significance`."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.convolution import Counts, Statistic
from lookeverywhere.likelihood.expected import (
    WHAT_IF_SHIFTS,
    asimov_significance,
    known_significance,
)
from lookeverywhere.likelihood.llr import SimpleTest, baselines
from lookeverywhere.likelihood.model import Model
from lookeverywhere.report import axes
from lookeverywhere.report.distribution import Distribution, label_edges
from lookeverywhere.report.panel import BLUE, GREEN, GREY, ORANGE, RED, Panel, named
from lookeverywhere.report.prediction import pull_panels
from lookeverywhere.report.strength_limits import strength_panels
from lookeverywhere.results.labels import SCORE
from lookeverywhere.results.prediction import Stack
from lookeverywhere.results.significance import SignificanceResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LLR_BINS = 120


def panels(result: SignificanceResult) -> list[Panel]:
    plots = {
        "scores": ("The score's density in each sample, in the bins of the test.", _scores),
        "bins": (
            "Events in each bin relative to the background, with the bins drawn equally wide. "
            "The band is the background's uncertainty before the fit.",
            _bins,
        ),
    }
    if len(result.templates.channels) > 1:
        del plots["scores"]  # each channel has its stack
    if result.templates.signal.any():
        plots["llr"] = (
            "The log-likelihood ratio under both hypotheses, without nuisances. The shaded "
            "errors, alpha and beta, are equal.",
            _llr,
        )
        plots["luminosity"] = (
            "Asimov significance against luminosity, for the same simulated samples. Only the "
            "thick line has nuisances. The dot is the expected significance.",
            _luminosity,
        )
    own = [Panel(name, caption, partial(draw, result)) for name, (caption, draw) in plots.items()]
    return (
        _stacks(result) + strength_panels(result) + own + pull_panels(result.pulls, result.labels)
    )


def names_in_model(model: Model) -> list[str]:
    """Those that the plots show."""
    names = [one.name for one in model.processes] + [one.name for one in model.channels]
    return [SCORE, *names, model.signal_name, *model.nuisances]


def _stacks(result: SignificanceResult) -> list[Panel]:
    model, labels = Model.of(result.templates), result.labels
    # A single background has no stack in the result, so it is drawn as it was before the fit.
    data = np.full_like(model.background, np.nan) if model.observed is None else model.observed
    processes = {one.name: one.events for one in model.processes}
    errors = _relative_error(model) * model.background
    stacks = result.stacks or [Stack("Score", model.edges, data, processes, errors)]
    found = []
    for number, (stack, part) in enumerate(zip(stacks, model.parts, strict=True), start=1):
        label = named(labels, SCORE, "Score")
        if model.channels:
            label = f"{named(labels, part)}: {label}"
        signal = model.signal[model.parts[part]]
        shown = (model.signal_name, signal) if signal.any() else None
        plot = Distribution(stack, labels, label, signal=shown, equal_bins=True)
        caption = (
            f"{stack.feature}, in the bins of the test, drawn equally wide. The end bins are open. "
            f"The background is shown {'after' if result.pulls else 'before'} the fit"
            + (", and the signal as it was given." if shown else ".")
        )
        found.append(plot.panel(f"stack-{number}", caption, plot.has_data or bool(result.stacks)))
    return found


def _relative_error(model: Model) -> Floats:
    """Of the background in each bin, before the fit."""
    error = np.linalg.norm(model.effects[0], axis=-1) / model.background
    return np.hypot(error, model.constraints() ** -0.5) if model.simulation_statistics else error


def _scores(result: SignificanceResult, ax: "Axes") -> None:
    templates = Model.of(result.templates)
    edges, widths = templates.edges, np.diff(templates.edges)
    samples = {"Background": (templates.background, BLUE), "Signal": (templates.signal_sample, RED)}
    for label, (events, colour) in samples.items():
        if events.sum() > 0:
            ax.stairs(events / events.sum() / widths, edges, color=colour, label=label)
    if templates.observed is not None and templates.observed.any():
        scale = 1 / templates.observed.sum() / widths
        _observed_points(ax, (edges[1:] + edges[:-1]) / 2, templates.observed, scale)
    ax.set(xlabel=named(result.labels, SCORE, "Score"), ylabel="Density", yscale="log")
    ax.set_xlim(edges[0], edges[-1])
    axes.log_y(ax, *ax.get_ylim())


def _bins(result: SignificanceResult, ax: "Axes") -> None:
    templates = Model.of(result.templates)
    places = np.arange(len(templates.edges))
    error = _relative_error(templates)
    ax.stairs(1 + error, places, baseline=1 - error, fill=True, color=BLUE, alpha=0.2, lw=0)
    ax.axhline(1, color=BLUE, label="Background")
    ratio = 1 + templates.signal / templates.background
    ax.stairs(ratio, places, baseline=None, color=RED, label="Alternative")
    if templates.observed is not None:
        _observed_points(ax, places[1:] - 0.5, templates.observed, 1 / templates.background)
    if len(parts := templates.parts) > 1:
        names = [named(result.labels, name) for name in parts]
        ax.set_xticks([(x.start + x.stop) / 2 for x in parts.values()], names)
        ax.set_xticks(places, minor=True)
        for part in parts.values():
            ax.axvspan(part.start, part.start, color=GREY, lw=0.5)  # which ends at the legend
    else:
        label_edges(ax, templates.edges)
    ax.set(ylabel="Events / background", xlim=(0, places[-1]))
    ax.set_xlabel(named(result.labels, SCORE, "Score"))


def _observed_points(ax: "Axes", places: Floats, counts: Floats, scale: Floats) -> None:
    errors = axes.poisson_errors(counts) * scale
    ax.errorbar(places, counts * scale, errors, label="Data", **axes.POINTS)


def _llr(result: SignificanceResult, ax: "Axes") -> None:
    test = SimpleTest(result.templates.background, result.templates.signal)
    threshold, toys = result.llr.symmetric_threshold, result.toys
    hypotheses = (
        (test.null, "Background", BLUE, r"$\alpha$", toys.null if toys else None),
        (test.alternative, "Alternative", RED, r"$\beta$", toys.alternative if toys else None),
    )
    for means, label, colour, error, drawn in hypotheses:
        edges, density = _llr_density(test, means, threshold)
        ax.stairs(density, edges, color=colour, label=label)
        above = (edges[1:] + edges[:-1]) / 2 > threshold
        wrong = np.where(above == (means is test.null), density, 0)
        ax.stairs(wrong, edges, fill=True, color=colour, alpha=0.4, label=error)
        if drawn is not None:
            sampled = np.histogram(drawn, edges)[0] / len(drawn) / np.diff(edges)
            ax.plot((edges[1:] + edges[:-1]) / 2, sampled, ".", color=colour, ms=2)
    if toys is not None:
        ax.plot([], [], ".", color=GREY, ms=2, label="Toys")
    top = ax.get_ylim()[1]
    # Down to where the curves cross, or else alpha and beta would be too thin to see.
    bottom = top * np.clip(1e-2 * np.exp(-(result.llr.symmetric**2) / 2), 1e-6, 1e-3)
    ax.set(xlabel="Log-likelihood ratio", ylabel="Density")
    axes.log_y(ax, bottom, 1.2 * top)
    if result.llr.observed is not None:
        ax.vlines(result.llr.observed, bottom, top, color="black", label="Observed")


def _llr_density(test: SimpleTest, means: Floats, threshold: float) -> tuple[Floats, Floats]:
    """In bins that have an edge at the threshold, and that hold equally many lattice values."""
    counts = Counts.poisson(means)
    statistic = Statistic.resolving(test.weights, counts)
    grid, log_chances = statistic.distribution(counts)
    likely = log_chances > log_chances.max() - 16
    values, chances = (
        test.llr(grid[likely] * statistic.step),
        np.exp(log_chances[likely]),
    )
    spacing = np.median(np.diff(values)) if len(values) > 1 else 1.0
    width = spacing * np.ceil(np.ptp(values) / spacing / _LLR_BINS + 1e-9)
    origin = threshold - spacing / 2
    first, last = np.floor((values[[0, -1]] - origin) / width)
    edges = origin + width * np.arange(first, last + 2)
    return edges, np.histogram(values, edges, weights=chances)[0] / width


def _luminosity(result: SignificanceResult, ax: "Axes") -> None:
    templates = Model.of(result.templates).before_data()
    reachable = [factor for factor in result.luminosity_factors.values() if factor < 100]
    factors = np.linspace(0, np.sqrt(1.15 * max([1.3, *reachable])), 41)[1:] ** 2
    luminosities = factors * (result.luminosity or 1)
    plot = partial(ax.plot, luminosities)
    if templates.has_nuisances:
        plot(asimov_significance(templates, factors), color=RED, lw=2.5, label="With nuisances")
    plot(known_significance(templates, factors, 0.0), color=BLUE, label="Templates known")
    for shift in WHAT_IF_SHIFTS[:3]:
        low, high = (known_significance(templates, factors, sign * shift) for sign in (-1, 1))
        label = "Background ±10, 20, 30 %" if shift == WHAT_IF_SHIFTS[0] else None
        ax.fill_between(luminosities, low, high, color=BLUE, alpha=0.12, lw=0, label=label)
    counting = baselines(templates.background, templates.signal)
    styles = {
        "counting_asimov": ("Counting Asimov", GREEN, "-"),
        "s/sqrt(b)": (r"$s/\sqrt{b}$", ORANGE, "--"),
        "s/sqrt(s+b)": (r"$s/\sqrt{s+b}$", GREY, ":"),
    }
    for key, (label, colour, dashes) in styles.items():
        plot(counting[key] * np.sqrt(factors), color=colour, ls=dashes, lw=1, label=label)
    ax.plot(result.luminosity or 1, result.expected_significance, "o", color="black", ms=4)
    unit = (
        "Luminosity [fb$^{-1}$]" if result.luminosity else "Luminosity / that of the given yields"
    )
    ax.set(
        xlabel=unit, ylabel=r"Significance [$\sigma$]", xlim=(0, luminosities[-1]), ylim=(0, None)
    )
