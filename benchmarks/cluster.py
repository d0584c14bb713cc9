"""Threads and Dask on BDT pseudo-experiments, the runner's own cost, and that of long runs."""

import sys
from contextlib import nullcontext

import numpy as np
from common import measure_process, print_table, seconds
from scipy import stats

import lookeverywhere as le
from lookeverywhere.runner.cluster import connect

PAPER_EVENTS, PAPER_TOYS = 120_000, 100_000
# 100 toys beyond 5 sigma give its p-value to 10 %.
FIVE_SIGMA_TOYS = round(100 / stats.norm.sf(5))


def seconds_per_toy(events, toys, workers, scheduler):
    """The wall time of a whole `calibrate`, sending the events included, once it is compiled."""
    pool = np.random.default_rng(0).normal(size=(10 * events, 4))
    with connect(scheduler, workers) if scheduler else nullcontext() as client:

        def calibrate(events):
            options = {"method": "bdt", "split": "kfold", "jobs": workers, "client": client}
            le.calibrate(pool, events=events, toys=toys, rng=0, **options)

        calibrate(events=500)
        return seconds(lambda: calibrate(events), repeats=1) / toys


def scaling(events, toys):
    threads, dask = (
        [seconds_per_toy(events, toys, workers, scheduler) for workers in (1, 2)]
        for scheduler in (None, "local")
    )
    print_table(
        f"{toys} 5-fold BDT toys of {events:,} + {events:,} events with 4 features",
        ["Toys run on", "1 worker, ms per toy", "2 workers, ms per toy", "Speed-up"],
        [
            *(
                (name, 1e3 * one, 1e3 * two, one / two)
                for name, (one, two) in {"Threads": threads, "Dask": dask}.items()
            ),
            ("Dask / threads", dask[0] / threads[0], dask[1] / threads[1], ""),
        ],
    )
    return dask[1]


def long_runs(core_seconds):
    runs = {"The paper's calibration": PAPER_TOYS, "100 toys beyond 5 sigma": FIVE_SIGMA_TOYS}
    print_table(
        f"Projected from {core_seconds:.3g} core-seconds per toy",
        ["Run", "Toys", "Core-hours"],
        [(name, f"{toys:,}", f"{toys * core_seconds / 3600:,.0f}") for name, toys in runs.items()],
    )


def cheap_toys(count):
    script = (
        "import sys; from lookeverywhere.runner.runner import Runner\n"
        "Runner(0, 2).run('toys', lambda index, rng: rng.random(), int(sys.argv[1]))"
    )
    few, many = (measure_process(sys.executable, "-c", script, toys) for toys in (10, count))
    values = 8 * count / 2**20
    print_table(
        f"{count:,} toys of one random number, on 2 threads, beyond a run of 10",
        ["Microseconds per toy", "Their values, MB", "All other memory, MB"],
        [(1e6 * (many[0] - few[0]) / count, values, many[2] - few[2] - values)],
    )


if __name__ == "__main__":
    scaling(events=5_000, toys=200)
    long_runs(core_seconds=2 * scaling(PAPER_EVENTS, toys=40))
    cheap_toys(1_000_000)
