"""The mass spectra of a scan: the whole of it, and a region's with its fit and pulls."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from lookeverywhere.arrays import Floats
from lookeverywhere.report import axes
from lookeverywhere.report.distribution import counted
from lookeverywhere.report.panel import BLUE, GREY, RED, SKY, UNSEEN, Column, Panel, named
from lookeverywhere.results.scan import ScanResult
from lookeverywhere.results.scan_parts import MassSpectrum, PeakFit

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def spectrum_panels(result: ScanResult) -> list[Panel]:
    label, found = named(result.labels, result.mass), []
    fits = {
        f"peak-{number}": (
            peak.fit,
            f"Peak {number}: the spectrum in its region, and the fit that gives its yield.",
        )
        for number, peak in enumerate(result.peaks, start=1)
    }
    if (fit := result.fit) is not None:
        fits["fit"] = (
            fit,
            "The spectrum in the best window's region, with a fit of the background. The region "
            "was chosen for its excess, so the pulls in that window are biased upward.",
        )
    for name, (fit, caption) in fits.items():
        found.append(
            Panel(name, caption, partial(_draw_fit, fit, label), partial(_fit_table, fit, label))
        )
    if (spectrum := result.spectrum) is not None:
        caption = "The mass spectrum, before and after selecting the best window's region."
        draw, table = partial(_draw_all, result, spectrum), partial(_table_of_all, result, spectrum)
        found.insert(0, Panel("spectrum", caption, draw, table))
    return found


def _counts(result: ScanResult, spectrum: MassSpectrum) -> dict[str, Floats]:
    """With NaN where the blind range hides any part of a bin."""
    samples = {"All events": spectrum.events}
    if spectrum.selected is not None and (spectrum.selected != spectrum.events).any():
        samples["Best region"] = spectrum.selected
    low, high = result.provenance.options.get("blind_range") or (np.inf, np.inf)
    hidden = (spectrum.edges[1:] > low) & (spectrum.edges[:-1] < high)
    return {name: np.where(hidden, np.nan, counts) for name, counts in samples.items()}


def _draw_all(result: ScanResult, spectrum: MassSpectrum, ax: "Axes") -> None:
    edges, label = spectrum.edges, named(result.labels, result.mass)
    axes.span_bins(ax, edges)
    samples = _counts(result, spectrum)
    for (name, counts), colour in zip(samples.items(), ("black", BLUE), strict=False):
        ax.stairs(counts, edges, baseline=None, color=colour, lw=1.1, label=name)
    marked = [peak.window for peak in result.peaks] or list(filter(None, [result.best_window]))
    for window in marked:
        entry = ("Peak" if result.peaks else "Best window") if window is marked[0] else None
        ax.axvspan(window.low, window.high, color=RED, alpha=0.13, lw=0, label=entry)
    if hidden := result.provenance.options.get("blind_range"):
        ax.axvspan(*np.clip(hidden, edges[0], edges[-1]), color=UNSEEN, lw=0, label="Blind")
    counts = np.concatenate([*samples.values(), [np.nan]])
    filled = counts[counts > 0] if (counts > 0).any() else np.ones(1)
    axes.log_y(ax, filled.min() / 2, 1.3 * filled.max())
    ax.set_ylabel(axes.per_bin(edges[:-1], edges[1:], label))
    axes.label_x(ax, label)
    axes.add_legend(ax)


def _table_of_all(result: ScanResult, spectrum: MassSpectrum) -> list[Column]:
    bins = np.stack([spectrum.edges[:-1], spectrum.edges[1:]], 1)
    columns = [counted(name, counts) for name, counts in _counts(result, spectrum).items()]
    return [Column(named(result.labels, result.mass), bins), *columns]


def pulls_of(counts: Floats, expected: Floats) -> Floats:
    """The signed root of the Poisson deviance, which is near normal even for few events."""
    return np.sign(counts - expected) * np.sqrt(2 * np.maximum(special.kl_div(counts, expected), 0))


def _draw_fit(fit: PeakFit, label: str, ax: "Axes") -> None:
    lower, events = axes.lower_panel(ax), fit.events.astype(float)
    axes.span_x(ax, fit.lows[0], fit.highs[-1], axes.is_wide(fit.lows[0], fit.highs[-1]))
    centres, widths = axes.centres_on(ax, fit.lows, fit.highs), fit.highs - fit.lows
    # The curves break where masked bins were left out.
    gaps = 1 + np.flatnonzero(fit.lows[1:] - fit.highs[:-1] > widths[1:] / 2)

    def curve(on: "Axes", values: Floats, **style: object) -> None:
        on.plot(np.insert(centres, gaps, np.nan), np.insert(values, gaps, np.nan), **style)  # type: ignore[arg-type]

    errors, total = axes.poisson_errors(events), fit.background + fit.peak
    ax.errorbar(centres, events, errors, label="Data", **axes.POINTS)
    curve(ax, fit.background, color=BLUE, ls="--", label="Background fit")
    pulls = pulls_of(events, fit.background)
    steps = np.stack([fit.lows, fit.lows, fit.highs, fit.highs], 1).ravel()
    lower.fill_between(steps, np.kron(pulls, [0, 1, 1, 0]), color=SKY, lw=0)
    lower.axhline(0, color=GREY, lw=0.8)
    if fit.peak.any():
        curve(ax, total, color=RED, label="Peak + background")
        curve(lower, pulls_of(total, fit.background), color=RED, lw=1.1)
    top = max((events + errors[1]).max(), total.max())
    if top > max(30, 25 * np.quantile(total, 0.3)):
        axes.log_y(ax, max(0.2, min(events.min(), fit.background.min()) / 2), 1.2 * top)
    else:
        ax.set_ylim(0, 1.02 * top)
    finite = pulls[np.isfinite(pulls)]
    lower.set_ylim(1.15 * finite.min(initial=-2.5), 1.15 * finite.max(initial=2.5))
    lower.set_ylabel("Pull", loc="center", fontsize="medium")
    ax.set_ylabel(axes.per_bin(fit.lows, fit.highs, label))
    axes.label_x(lower, label)
    axes.add_legend(ax)


def _fit_table(fit: PeakFit, label: str) -> list[Column]:
    curves = {"Background fit": fit.background} | ({"Peak fit": fit.peak} if fit.peak.any() else {})
    return [
        Column(label, np.stack([fit.lows, fit.highs], 1)),
        counted("Data", fit.events),
        *(Column("Events", x, qualifiers={"Sample": name}) for name, x in curves.items()),
        Column("Pull from the background", pulls_of(fit.events.astype(float), fit.background)),
    ]
