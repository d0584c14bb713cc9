"""The findings of arXiv:2512.13787 from our own runs, and what that paper left open."""

import time
from functools import partial

import numpy as np
from common import lhco_pools, print_table, run_parts, seconds
from scipy import special, stats

import lookeverywhere as le


def rates(calibration, name, levels):
    (curve,) = (curve for curve in calibration.curves if curve.name == name)
    measured = {rate.level: rate.rate for rate in curve.rates}
    return [measured.get(level, "") for level in levels]


def binned_rows():
    for split, folds in [
        ("all", None),
        ("holdout", None),
        ("kfold", 2),
        ("kfold", 5),
        ("kfold", 10),
    ]:
        events = 50_000 if split == "holdout" else 25_000  # so that 25,000 are counted
        options = {"method": "binned", "split": split, "folds": folds}
        calibration = le.calibrate("gaussian", events=events, toys=400_000, rng=0, **options)
        yield calibration.procedure, *rates(calibration, "raw", (0.05, 0.01, 0.001))


def binned():
    header = ["procedure", "p <= 0.05", "p <= 0.01", "p <= 0.001"]
    print_table("The binned toy, 400,000 pseudo-experiments", header, binned_rows())


def finding_rows():
    runs = [
        ("bdt", None, split, 25_000, 1000) for split in ("all", "holdout", "kfold", "sequential")
    ]
    runs += [
        ("mlp", stops, split, 5000, 300)
        for split in ("all", "holdout", "kfold")
        for stops in (False, True)
    ]
    for method, stops, split, events, toys in runs:
        options = {"method": method, "early_stopping": stops, "split": split, "cuts": (0.1, 0.01)}
        calibration = le.calibrate("gaussian", events=events, toys=toys, rng=0, **options)
        at = partial(rates, calibration, levels=(0.05, 0.01))
        name = calibration.procedure + (", early stopping" if stops else "")
        corrected = at("global") if split in ("holdout", "sequential") else ["", ""]
        yield name, f"{events:,}", toys, *at("raw, top 10 %"), *at("raw, top 1 %"), *corrected


def findings():
    curves = [
        f"{name} <= {level}" for name in ("10 % cut", "1 % cut", "global") for level in (0.05, 0.01)
    ]
    header = ["procedure", "events", "toys", *curves]
    print_table("False alarms on the Gaussian toy", header, finding_rows())


LEVELS = [0, 125, 175, 225, 275, 325, 400]


def print_sensitivity(title, **options):
    sizes = {"events": 60_000, "signal_events": LEVELS, "repeats": 20, "toys": 2000}
    study = le.inject(*lhco_pools(), rng=0, **sizes, **options)
    rows = (
        (
            curve.procedure,
            *(f"{median:.1f}" for median in curve.significance.median),
            *(round(n) if n else "" for n in (curve.signal_for_3_sigma, curve.signal_for_5_sigma)),
            curve.max_sic.median[-1],
        )
        for curve in study.curves
    )
    header = ["procedure", *map(str, LEVELS), "3 sigma at", "5 sigma at", f"SIC at {LEVELS[-1]}"]
    print_table(title, header, rows)


def sensitivity():
    title = "Median global Z against signal events, 60,000 + 60,000"
    print_sensitivity(title, method=["kernel", "bdt"], split=["all", "kfold", "sequential"])


def tightest_cut():
    print_sensitivity("The same with the 0.1 % cut alone", method="bdt", split="all", cuts=0.001)


def pool_rows():
    events, toys, pools = 2500, 500, 8
    options = {"events": events, "method": "bdt", "split": "kfold", "folds": 2}
    fresh = le.calibrate("gaussian", toys=toys * pools, rng=0, **options).log_pvalues[:, 0]
    yield "fresh events", float(np.mean(fresh <= np.log(0.01))), "", ""
    for ratio in (5, 2, 1):
        samples = (le.datasets.gaussian(2 * events * ratio, rng=[ratio, n]) for n in range(pools))
        calibrations = (
            le.calibrate(pool, toys=toys, rng=n + 1, **options) for n, pool in enumerate(samples)
        )
        logs = np.array([calibration.log_pvalues[:, 0] for calibration in calibrations])
        same_as_fresh = stats.mannwhitneyu(logs.ravel(), fresh).pvalue
        yield (
            ratio,
            float(np.mean(logs <= np.log(0.01))),
            float(same_as_fresh),
            float(stats.kruskal(*logs).pvalue),
        )


def pool_reuse():
    header = ["pool over data + template", "raw p <= 0.01", "as fresh events, p", "pools alike, p"]
    print_table("Reusing a finite pool: 8 pools of 500 toys each", header, pool_rows())


def histogram_loop(toys):
    """The 5-fold binned toy from events, with the quickest histogram that NumPy has."""
    rng, edges = np.random.default_rng(0), np.linspace(-2, 2, 6)
    chances = np.outer(*[np.diff(special.ndtr(edges))] * 2).ravel()
    folds = np.arange(25_000) % 5
    for _ in range(toys):
        first, second = np.floor((rng.standard_normal((2, 25_000), np.float32) + 2) / 0.8).astype(
            int
        )
        inside = (first >= 0) & (first < 5) & (second >= 0) & (second < 5)
        counts = np.bincount((folds * 25 + first * 5 + second)[inside], minlength=125).reshape(
            5, 25
        )
        best = np.argmax((counts.sum(axis=0) - counts) / chances, axis=1)
        special.bdtrc(counts[np.arange(5), best].sum() - 1, 25_000, chances[best].mean())


def speed():
    options = {"events": 25_000, "method": "binned", "split": "kfold", "rng": 0, "jobs": 1}
    ours = seconds(partial(le.calibrate, "gaussian", toys=10**6, **options), 2, time.process_time)
    loop = 500 * seconds(partial(histogram_loop, 2000), 2, time.process_time)
    header = ["calibrate, CPU s", "a loop over events, CPU s (2,000 timed)", "ratio"]
    print_table("A million 5-fold binned pseudo-experiments", header, [(ours, loop, loop / ours)])


if __name__ == "__main__":
    run_parts([binned, findings, sensitivity, tightest_cut, pool_reuse, speed])
