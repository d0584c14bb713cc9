"""The kernel scan: its p-value against brute force, its sensitivity, and its speed."""

import math
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from bdt import pseudo_experiment, scikit_learn
from common import lhco_pools, measure_process, print_table, run_parts, seconds
from threadpoolctl import threadpool_limits

import lookeverywhere as le
from lookeverywhere.methods.kernel.mixture import sample_tail
from lookeverywhere.methods.registry import make_method
from lookeverywhere.options import MethodOptions
from lookeverywhere.runner.runner import Runner, available_cores
from lookeverywhere.samples.pool import Pool

RUNNER = Runner(0, available_cores())
EVENTS = 80_000


def brute_force_rows():
    for data, template, features, batches, levels in [
        (500, 500, 2, 200_000, (1e-2, 1e-3, 1e-4, 1e-5)),
        (EVENTS, EVENTS, 4, 2000, (1e-2, 1e-3)),
    ]:
        columns = dict(enumerate(le.datasets.gaussian(data + template, features, rng=0).T))
        pool = Pool({str(name): column for name, column in columns.items()}, data)
        mixture = make_method(MethodOptions()).run(pool, RUNNER).mixture
        permuted, independent = (
            RUNNER.run("batches", partial(mixture.null_draws, total), batches).ravel()
            for total in (data, None)
        )
        for level in levels:
            observed = np.quantile(permuted, 1 - level)
            tail = sample_tail(mixture, observed, data, 20_000, RUNNER, "")
            sampled, same_null = math.exp(tail.pvalue.log), np.mean(independent >= observed)
            sample = f"{data:,} + {template:,}, {features} features"
            yield sample, f"{len(permuted):,}", level, float(same_null), sampled, sampled / level


def brute_force():
    header = ["sample", "draws", "permutations", "independent marks", "sampled p", "ratio"]
    print_table("Importance sampling against brute force", header, brute_force_rows())


def with_noise(pool, count, seed):
    noise = le.datasets.gaussian(len(pool), count, rng=seed).T if count else []
    return pool.assign(**{f"noise{index}": column for index, column in enumerate(noise)})


def gaussian_signals():
    rng = np.random.default_rng(0)
    along = rng.normal(size=20_000)
    ridge = np.stack([along, along + rng.normal(0, 0.05, 20_000)], axis=1)
    yield "140 at (1.5, 1), width 0.1", 140, rng.normal([1.5, 1], 0.1, (20_000, 2))
    yield "60 at (0.3, -0.5), width 0.02", 60, rng.normal([0.3, -0.5], 0.02, (20_000, 2))
    yield "60 at (2, 2, 2, 2), width 0.5", 60, rng.normal(2, 0.5, (20_000, 4))
    yield "450 on the diagonal, width 0.05", 450, ridge


def band_rows(name, background, signal, events, levels, repeats):
    study = le.inject(
        background, signal, events=events, signal_events=levels, repeats=repeats, rng=0
    )
    band = study.curves[0].significance
    for level, median, low, high in zip(levels, band.median, band.low, band.high, strict=True):
        yield name, level, repeats, median, f"{low:.1f} to {high:.1f}"


def sensitivity_rows():
    background, signal = lhco_pools()
    yield from band_rows("LHC Olympics", background, signal, EVENTS, [225, 310], 40)
    for name, events, pool in gaussian_signals():
        gaussian = le.datasets.gaussian(500_000, pool.shape[1], rng=1)
        yield from band_rows(f"Gaussian, {name}", gaussian, pool, 25_000, [events], 40)


def many_feature_rows():
    background, signal = lhco_pools()
    for noise in (6, 26):
        pools = with_noise(background, noise, 1), with_noise(signal, noise, 2)
        yield from band_rows(f"LHC Olympics, {noise} noise features", *pools, EVENTS, [300], 40)


SENSITIVITY_HEADER = ["sample", "signal events", "repeats", "median global Z", "68 % of repeats"]


def sensitivity():
    print_table("Sensitivity", SENSITIVITY_HEADER, sensitivity_rows())


def many_features():
    print_table("Sensitivity with many features", SENSITIVITY_HEADER, many_feature_rows())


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


if __name__ == "__main__":
    run_parts([brute_force, sensitivity, many_features, speed])
