"""Redraw figures 1 and 3 to 6 of Hein, Nachman and Shih, arXiv:2512.13787.

    python examples/look_everywhere_figures.py OUT [--size paper] [--background B --signal S]

Without files, generated dijet events stand in for the LHC Olympics ones. Every study is kept in
OUT, so an interrupted run goes on where it stopped.
"""

import argparse
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import lookeverywhere as le
from lookeverywhere.report.calibrate import plot_curve
from lookeverywhere.report.inject import plot_sic, plot_significance
from lookeverywhere.report.panel import PALETTE


@dataclass(frozen=True)
class Size:
    gaussian_events: int
    dijet_events: int
    toys: dict[str, int]  # by method
    signal_events: tuple[int, ...]
    repeats: int


SIZES = {
    "tiny": Size(200, 200, {"binned": 100, "bdt": 20, "mlp": 20}, (0, 20), 1),
    "quick": Size(1200, 5000, {"binned": 100_000, "bdt": 1000, "mlp": 100}, (0, 40, 80, 120), 5),
    "paper": Size(
        25_000,
        120_000,
        dict.fromkeys(("binned", "bdt", "mlp"), 100_000),
        tuple(range(0, 901, 75)),
        10,
    ),
}
FEATURES = ["mj1", "delta_mj", "tau21_j1", "tau21_j2"]
SPLITS = {"training set": ("all", None), "test set": ("holdout", None), "5 folds": ("kfold", 5)}
FOLDS = {f"{folds} folds": ("kfold", folds) for folds in (2, 5, 10)}
# Each row of a figure: a method, and its settings of early stopping.
GAUSSIAN_ROWS = [("binned", [None]), ("mlp", [False, True]), ("bdt", [False, True])]
DIJET_ROWS = [("mlp", [True]), ("mlp", [False]), ("bdt", [True])]


def name_of(method, stops):
    return method + {None: "", True: ", early stopping", False: ", no early stopping"}[stops]


def grid(rows, columns):
    figure = Figure(figsize=(4 * columns, 3.2 * rows), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


class Studies:
    def __init__(self, out, size, background, signal):
        self.out, self.size, self.background, self.signal = out, size, background, signal

    def calibration(self, on_gaussian, method, stops, split, folds):
        sample = "gaussian" if on_gaussian else "dijets"
        return le.calibrate(
            "gaussian" if on_gaussian else self.background,
            events=self.size.gaussian_events if on_gaussian else self.size.dijet_events,
            toys=self.size.toys[method],
            method=method,
            early_stopping=stops,
            split=split,
            folds=folds,
            rng=0,
            out=self.out / f"{sample}-{method}-{stops}-{split}-{folds}",
        )

    def injection(self, method, stops, split, folds):
        null = self.calibration(False, method, stops, split, folds)
        return le.inject(
            self.background,
            self.signal,
            events=self.size.dijet_events,
            signal_events=self.size.signal_events,
            repeats=self.size.repeats,
            method=method,
            early_stopping=stops,
            split=split,
            folds=folds,
            calibration=None if split == "holdout" else null,
            rng=0,
            out=self.out / f"injection-{method}-{stops}-{split}",
        )

    def calibration_figure(self, on_gaussian, rows, columns):
        figure, axes = grid(len(rows), len(columns))
        for row, (method, settings) in zip(axes, rows, strict=True):
            for ax, (title, split) in zip(row, columns.items(), strict=True):
                for stops in settings:
                    draw_cuts(self.calibration(on_gaussian, method, stops, *split), stops, ax)
                ax.set(title=f"{method}, {title}", ylabel="log10 of the empirical p-value")
                ax.legend(fontsize="x-small", loc="lower right", framealpha=0.5)
        return figure

    def injection_figure(self, plot):
        figure, axes = grid(1, len(DIJET_ROWS))
        for ax, (method, (stops,)) in zip(axes[0], DIJET_ROWS, strict=True):
            parts = [self.injection(method, stops, *split) for split in SPLITS.values()]
            plot(replace(parts[0], curves=tuple(part.curves[0] for part in parts)), ax)
            ax.set_title(name_of(method, stops))
            ax.legend(fontsize="x-small")
        return figure


def draw_cuts(calibration, stops, ax):
    """Each cut's raw p-value and, thin, the fit that corrects it."""
    names = [curve.name for curve in calibration.curves]
    cuts = [index for index, name in enumerate(names) if name not in ("raw, best cut", "global")]
    for index, colour in zip(cuts, PALETTE, strict=False):
        style = {"color": colour, "ls": "--" if stops else "-"}
        calculated = plot_curve(
            calibration, index, ax=ax, label=name_of(names[index], stops), **style
        )
        fitted = calibration.curves[index].correction(calculated * np.log(10)) / np.log(10)
        ax.plot(calculated, fitted, color=colour, lw=0.4)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--size", choices=SIZES, default="quick")
    parser.add_argument("--background", help=f"events with the columns {', '.join(FEATURES)}")
    parser.add_argument("--signal")
    parser.add_argument(
        "--figures", type=int, nargs="+", choices=[1, 3, 4, 5, 6], default=[1, 3, 4, 5, 6]
    )
    arguments = parser.parse_args()
    if bool(arguments.background) != bool(arguments.signal):
        parser.error("give both --background and --signal, or neither")
    size = SIZES[arguments.size]
    background = arguments.background or le.datasets.dijets(10 * size.dijet_events, rng=0)
    signal = arguments.signal or le.datasets.dijets(20_000, 20_000, rng=1)
    studies = Studies(arguments.out, size, le.read(background, FEATURES), le.read(signal, FEATURES))
    figures = {
        1: lambda: studies.calibration_figure(True, GAUSSIAN_ROWS, SPLITS),
        3: lambda: studies.calibration_figure(False, DIJET_ROWS, SPLITS),
        4: lambda: studies.injection_figure(plot_sic),
        5: lambda: studies.injection_figure(plot_significance),
        6: lambda: studies.calibration_figure(True, GAUSSIAN_ROWS, FOLDS),
    }
    for number in arguments.figures:
        path = arguments.out / f"figure-{number}.png"
        figures[number]().savefig(path, dpi=80)
        print(path)


if __name__ == "__main__":
    main()
