"""False discoveries and real ones in `scan`, on public data and on generated backgrounds."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import LHCO_FEATURES, data_folder, measure_process, print_table, run_parts
from scan_backgrounds import DRIFTS, HARDEST, SHAPES, UNTUNED
from scipy import stats

import lookeverywhere as le
from lookeverywhere.runner.runner import Runner, available_cores

SEED, MILLION_SEED = 3000, 2000
SHIFTED = ["m1=mj1 + 0.1*mjj", "dm=delta_mj + 0.1*mjj", "tau21_j1", "tau21_j2"]
DIJET = {"mass": "mjj", "range": (2.7, 4.5), "width": 0.4}
DIMUON = {"mass": "mass", "range": (2.3, 100), "width": [0.05, 0.1, 0.2], "relative": True}
WINDOWS, INJECTIONS, NULL_SCANS = 8, 20, 100


def repeated(name, toy, count):
    """The toys' values, as (value, repeat)."""
    return Runner(SEED, available_cores()).run(name, toy, count).T


def lhco(name):
    return pd.read_parquet(data_folder() / f"lhco/full_{name}.parquet")


def million_file(number):
    """A smooth stand-in for the challenge's million events, kept for the next run."""
    path = Path(tempfile.gettempdir()) / f"lookeverywhere-million-{MILLION_SEED + number}.parquet"
    if not path.exists():
        script = data_folder() / "lhco/million.py"
        subprocess.run([sys.executable, script, path, str(MILLION_SEED + number)], check=True)
    return path


def with_signal(background, signal, events, rng):
    """From one stream, a larger signal holds the events of a smaller one."""
    injected = signal.iloc[rng.permutation(len(signal))[:events]][background.columns]
    return pd.concat([background, injected]), injected


def global_z(result):
    """Corrected for the eight windows of the whole scan, whose best is at least this one."""
    log_pvalue = min(0, result.best_window.log_pvalue + np.log(WINDOWS))
    return max(0, stats.norm.isf(np.exp(max(log_pvalue, -700))))


def injections(name, backgrounds, events, span=(3.3, 3.7), repeats=INJECTIONS):
    """Each scan's Z, and the pull of its yield."""
    signal = lhco("signal")

    def toy(index, rng):
        sample, injected = with_signal(backgrounds[index % len(backgrounds)], signal, events, rng)
        result = le.scan(sample, features=LHCO_FEATURES, rng=rng, jobs=1, **DIJET | {"range": span})
        if not result.peaks:
            return global_z(result), 0
        peak = result.peaks[0]
        truth = result.select(injected).sum()
        return global_z(result), (peak.events - truth) / peak.events_error

    return repeated(name, toy, repeats)


def injection_row(label, events, z, pulls):
    low, median, high = np.quantile(z, [0.16, 0.5, 0.84])
    pulls = pulls[z >= 5]
    covered = f"{np.sum(np.abs(pulls) <= 1)} of {len(pulls)}"
    mean_pull = f"{pulls.mean():+.1f}" if len(pulls) else "-"
    return label, events, median, f"{low:.1f} to {high:.1f}", covered, mean_pull


INJECTION_HEADER = [
    "background",
    "signal",
    "median Z",
    "68 % of scans",
    "yield covers",
    "mean pull",
]


def injection_table(label, backgrounds, signals):
    rows = (injection_row(label, n, *injections(f"{label} {n}", backgrounds, n)) for n in signals)
    print_table("Injected signal", INJECTION_HEADER, rows)


def stand_ins():
    """Thirty independent backgrounds as large as the real one."""
    size, millions = len(lhco("background")), map(pd.read_parquet, map(million_file, range(3)))
    return [one.iloc[part * size :][:size] for one in millions for part in range(10)]


def reach():
    real = [lhco("background")[["mjj", *LHCO_FEATURES]]]
    injection_table("LHC Olympics", real, (200, 240, 600, 1200, 2500, 6000))


def yields():
    """An interval allows for the background's fluctuations, so each scan needs its own."""
    injection_table("stand-ins", stand_ins(), (300, 600, 1200, 6000))


def off_grid():
    """The same events on the grid, and with 15 % more signal a quarter width off it."""
    backgrounds = stand_ins()
    on = injections("pairs", backgrounds, 220, repeats=len(backgrounds))
    off = injections("pairs", backgrounds, 253, (3.2, 3.8), len(backgrounds))
    rows = [injection_row("on the grid", 220, *on), injection_row("off the grid", 253, *off)]
    print_table("Injected signal", INJECTION_HEADER, rows)
    gain = off[0] - on[0]
    print(f"\nOff the grid less on it: {gain.mean():+.2f} +- {stats.sem(gain):.2f} sigma")


def million_reach():
    injection_table("a million", [pd.read_parquet(million_file(n)) for n in range(10)], (550, 750))


def plain_sidebands():
    """A 5-fold BDT against half a width on either side, with no correction but for the windows."""
    backgrounds, signal = [pd.read_parquet(million_file(n)) for n in range(5)], lhco("signal")

    def row(events):
        def toy(index, rng):
            sample = with_signal(backgrounds[index % 5], signal, events, rng)[0]
            inside, near = sample.mjj.between(3.3, 3.7), sample.mjj.between(3.1, 3.9)
            options = {"method": "bdt", "split": "kfold", "toys": 1, "rng": rng, "jobs": 1}
            result = le.search(
                sample[inside], sample[near & ~inside], features=LHCO_FEATURES, **options
            )
            return max(0, stats.norm.isf(min(1, WINDOWS * result.raw_pvalue)))

        z = repeated(f"plain sidebands {events}", toy, 5)
        return events, float(np.median(z)), f"{z.min():.1f} to {z.max():.1f}"

    header = ["signal", "median Z, best of three cuts", "range of 5"]
    print_table("A 5-fold BDT on the million", header, map(row, (0, 750, 1500)))


def scan_row(name, result):
    searched = sum(window.pvalue is not None for window in result.windows)
    peaks = ", ".join(f"{peak.mass:.4g} ({peak.significance:.1f})" for peak in result.peaks)
    return name, f"{searched} of {len(result.windows)}", result.pvalue, peaks or "none"


SCAN_HEADER = ["sample", "windows with a p-value", "global p", "peaks (global Z)"]


def real():
    background, dimuons = lhco("background"), data_folder() / "cms/dimuons.parquet"
    cases = {
        "LHC Olympics background": (background, DIJET | {"features": LHCO_FEATURES}),
        "the same, 0.1 mjj added to the masses": (background, DIJET | {"features": SHIFTED}),
        "the same, with delta_r": (background, DIJET | {"features": [*LHCO_FEATURES, "delta_r"]}),
        "the same, all seven features": (background, DIJET),
        "the same, all seven, bdt": (background, DIJET | {"method": "bdt"}),
        "CMS muon pairs": (dimuons, DIMUON),
        "CMS same-sign pairs": (dimuons, DIMUON | {"where": "!opposite_sign"}),
    }
    rows = (scan_row(name, le.scan(x, rng=SEED, **options)) for name, (x, options) in cases.items())
    print_table("Public data", SCAN_HEADER, rows)


def million():
    rows = (scan_row(f"seed {n}", le.scan(million_file(n), rng=SEED, **DIJET)) for n in range(10))
    print_table("A million background events", SCAN_HEADER, rows)


def null_row(name, generate, strength, scans=NULL_SCANS, **options):
    def toy(_index, rng):
        sample = generate(strength, rng)
        result = le.scan(
            sample, mass="mass", range=(-0.5, 0.5), width=1, rng=rng, jobs=1, **options
        )
        return (1, 0) if result.pvalue is None else (result.pvalue, 1)

    pvalues, searched = repeated(f"{name} {strength}", toy, scans)
    alarms = {level: int(np.sum(pvalues <= level)) for level in (0.05, 0.01)}
    test = min(stats.binom.sf(hits - 1, scans, level) for level, hits in alarms.items())
    rates = (hits / scans for hits in alarms.values())
    beyond, largest = np.sum(pvalues <= stats.norm.sf(3)), max(0.0, stats.norm.isf(pvalues.min()))
    return name, strength, f"{searched.mean():.0%}", *rates, beyond, largest, float(test)


def null_table(title, cases, **options):
    header = [
        "background",
        "strength",
        "searched",
        "p <= 0.05",
        "p <= 0.01",
        "3 sigma",
        "largest Z",
        "binomial test",
    ]
    rows = (
        null_row(name, generate, strength, **options)
        for name, (generate, strengths) in cases.items()
        for strength in strengths
    )
    print_table(title, header, rows)


def drifts():
    null_table(f"Drifting features, {NULL_SCANS} scans of one window", DRIFTS)


def shapes():
    null_table(f"Other backgrounds, {NULL_SCANS} scans of one window", SHAPES)


def hardest():
    null_table("The hardest backgrounds, 300 scans of one window", HARDEST, scans=300)


def untuned():
    null_table(f"Untuned backgrounds, {NULL_SCANS} scans of one window", UNTUNED)


def learned():
    strongest = {name: (x[0], x[1][-1:]) for name, x in (DRIFTS | SHAPES).items()}
    cases = {name: strongest[name] for name in ("linear", "threshold", "swell", "moving peak")}
    null_table("With bdt, 20 scans of one window", cases, scans=20, method="bdt")


def speed():
    scan = [sys.executable, "-m", "lookeverywhere", "scan"]
    dijet = [million_file(0), "--mass", "mjj", "--range", 2.7, 4.5, "--width", 0.4]
    dimuon = [data_folder() / "cms/dimuons.parquet", "--mass", "mass", "--range", 2.3, 100]
    commands = {
        "a million events, 8 windows": dijet,
        "100,000 muon pairs, 274 windows": [*dimuon, "--width", "0.05,0.1,0.2", "--relative"],
    }
    rows = ((name, *measure_process(*scan, *arguments)) for name, arguments in commands.items())
    print_table("The whole command", ["scan", "seconds", "CPU seconds", "MB"], rows)


if __name__ == "__main__":
    run_parts(
        [
            *(reach, yields, off_grid, million_reach, plain_sidebands, real, million),
            *(drifts, shapes, hardest, untuned, learned, speed),
        ]
    )
