"""The kernel scan: its sensitivity and its speed."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bdt import pseudo_experiment, scikit_learn
from common import lhco_pools, measure_process, print_table, run_parts, seconds
from signals import BROAD, COMPACT, NPLM, median_significance
from threadpoolctl import threadpool_limits

import lookeverywhere as le

EVENTS = 80_000
REPEATS = 60


def with_noise(pool, count, seed):
    noise = le.datasets.gaussian(len(pool), count, rng=seed).T if count else []
    return pool.assign(**{f"noise{index}": column for index, column in enumerate(noise)})


def lhco_rows(noise, levels):
    pools = (with_noise(pool, noise, seed) for seed, pool in enumerate(lhco_pools(), start=1))
    study = le.inject(*pools, events=EVENTS, signal_events=levels, repeats=REPEATS, rng=0)
    band = study.curves[0].significance
    for level, median, low, high in zip(levels, band.median, band.low, band.high, strict=True):
        yield 4 + noise, level, median, f"{low:.1f} to {high:.1f}"


RESULTS = ["median global Z", "68 % of repeats"]


def lhco():
    rows = lhco_rows(0, [170, 190, 225, 310])
    print_table("LHC Olympics", ["features", "signal events", *RESULTS], rows)


def many_features():
    rows = (row for noise in (6, 26) for row in lhco_rows(noise, [300]))
    print_table("LHC Olympics with noise", ["features", "signal events", *RESULTS], rows)


def compact():
    rows = ((name, *median_significance(draw, REPEATS)) for name, draw in COMPACT.items())
    print_table("Compact signals", ["signal", *RESULTS], rows)


def broad():
    rows = ((name, *median_significance(draw, REPEATS)) for name, draw in BROAD.items())
    print_table("Tails, distortions and ridges", ["signal", *RESULTS], rows)


def nplm():
    rows = (
        (name, *median_significance(draw, 200), published)
        for name, (draw, published) in NPLM.items()
    )
    print_table("The cases of the NPLM paper", ["signal", *RESULTS, "NPLM"], rows)


def speed_cases():
    background, signal = lhco_pools()
    for noise in (0, 6, 26, 96):
        events, injected = with_noise(background, noise, 1), with_noise(signal[:300], noise, 2)
        data = pd.concat([events[: EVENTS - 300], injected], ignore_index=True)
        yield f"LHC Olympics, {4 + noise} features", data, events[EVENTS : 2 * EVENTS], noise < 96
    for events in (EVENTS, 10 * EVENTS):
        samples = (le.datasets.dijets(events, signal, rng=signal) for signal in (events // 200, 0))
        yield f"generated, {events:,} + {events:,}", *map(pd.DataFrame, samples), False


def speed_rows():
    for name, data, template, with_peer in speed_cases():
        search = partial(le.search, data, template, rng=0)
        repeats = 3 if data.shape[1] == 4 else 1
        cpu = seconds(partial(search, jobs=1), repeats, time.process_time)
        gain = seconds(partial(search, jobs=1), repeats) / seconds(partial(search, jobs=2), repeats)
        with tempfile.TemporaryDirectory() as folder:
            files = [Path(folder, f"{role}.parquet") for role in ("data", "template")]
            for sample, file in zip((data, template), files, strict=True):
                sample.to_parquet(file)
            *_, megabytes = measure_process(
                sys.executable, "-m", "lookeverywhere", "search", *files
            )
        peer = ["", ""]
        if with_peer:
            events = np.concatenate([data, template])
            fit = scikit_learn(events, np.arange(len(events)) < len(data))
            with threadpool_limits(1):
                one_toy = seconds(
                    partial(pseudo_experiment, fit, len(events)), 1, time.process_time
                )
            peer = [one_toy, cpu / one_toy]
        yield name, cpu, *peer, gain, round(megabytes)


def speed():
    header = [
        "sample",
        "CPU s",
        "one scikit-learn toy, CPU s",
        "ratio",
        "gain of 2 cores",
        "peak MB",
    ]
    print_table("Speed of a whole search", header, speed_rows())


def large():
    events, rows = 10_000_000, []
    le.search(le.datasets.dijets(5000, 200, rng=0), le.datasets.dijets(5000, rng=1), rng=0)
    for signal in (events // 200, 0):
        samples = le.datasets.dijets(events, signal, rng=1), le.datasets.dijets(events, rng=0)
        search = partial(le.search, *samples, rng=0, jobs=1)
        rows.append((signal, seconds(search, 1, time.process_time)))
    print_table("Ten million against ten million", ["signal events", "CPU s"], rows)


if __name__ == "__main__":
    run_parts([lhco, many_features, compact, broad, nplm, speed, large])
