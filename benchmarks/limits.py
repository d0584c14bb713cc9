"""Limits by injection: their coverage, their reach and their speed."""

import time
from functools import partial

import numpy as np
import pandas as pd
from bdt import pseudo_experiment, scikit_learn
from common import LHCO_FEATURES, data_folder, lhco_pools, print_table, run_parts, seconds
from scipy import stats
from threadpoolctl import threadpool_limits

import lookeverywhere as le
from lookeverywhere.runner.runner import Runner, available_cores

# Half the default, which doubles the variance that the limits must allow for.
LIMIT = {"limit": True, "limit_toys": 120, "jobs": 1}


def falling(rng, events):
    return {"x": rng.gamma(2, size=events)}


def peak(rng, events):
    return {"x": 3.5 + 0.15 * rng.standard_t(5, events)}


def joined(*samples):
    return {name: np.concatenate([one[name] for one in samples]) for name in samples[0]}


def plain_search(signal, rng):
    data = joined(falling(rng, 1000), peak(rng, rng.poisson(signal)))
    return le.search(data, falling(rng, 1000), signal=peak(rng, 1000), toys=32, rng=rng, **LIMIT)


def simulated_search(signal, rng):
    """A tenth of the weights are negative, and the data's scale is drawn from its 5 % prior."""
    background = {"x": falling(rng, 1000)["x"] * (1 + 0.05 * rng.normal())}
    data = joined(background, peak(rng, rng.poisson(signal)))
    simulation = falling(rng, 3000) | {"weight": np.where(rng.random(3000) < 0.1, -1.0, 1.0)}
    scale = {"features": {"x": "x*1.05"}}, {"features": {"x": "x*0.95"}}
    process = le.Process(simulation, variations={"scale": scale})
    return le.search(data, process, signal=peak(rng, 1000), toys=32, rng=rng, **LIMIT)


def drifting_scan(signal, rng):
    def resonance(events):
        return {"m": rng.normal(1.55, 0.09, events), "x": rng.normal(4, 0.3, events)}

    mass = rng.exponential(1, 8000)
    background = {"m": mass, "x": rng.gamma(2, size=len(mass)) * (1 + 0.1 * mass)}
    data, window = joined(background, resonance(rng.poisson(signal))), (1.3, 1.7)
    options = {"mass": "m", "range": window, "width": 0.4, "toys": 32}
    return le.scan(data, signal=resonance(1000), rng=rng, **options, **LIMIT)


def coverage_table(name, analysis, signal, experiments):
    def toy(_index, rng):
        limit = analysis(signal, rng).limit
        return limit.observed, limit.expected[2]

    observed, expected = Runner(1, available_cores()).run(name, toy, experiments).T
    excluded = int(np.sum(observed < signal))
    chance = stats.binom.sf(excluded - 1, experiments, 0.05)
    header = ["analysis", "true signal", "expected limit", "excluded", "binomial test of 5 %"]
    row = name, signal, float(np.median(expected)), f"{excluded} of {experiments}", float(chance)
    print_table("Coverage", header, [row])


def search_coverage():
    coverage_table("a search", plain_search, 80, 500)


def scan_coverage():
    coverage_table("a scan", drifting_scan, 80, 500)


def simulation_coverage():
    coverage_table("a search with a nuisance and negative weights", simulated_search, 85, 150)


def reach():
    """The W' in the real background. The window is the one of the whole scan that holds it."""
    files = (data_folder() / f"lhco/full_{name}.parquet" for name in ("background", "signal"))
    background, signal = (le.read(file, ["mjj", *LHCO_FEATURES]) for file in files)
    window = {"mass": "mjj", "range": (3.3, 3.7), "width": 0.4, "signal": signal, "limit": True}
    cases = {
        "the default": (background, {"limit_toys": 480}),
        "5-fold BDT": (
            background,
            {"method": "bdt", "split": "kfold", "toys": 20, "limit_toys": 480},
        ),
        "the inclusive bump hunt alone": (background[["mjj"]], {"limit_toys": 2000}),
    }

    def rows():
        for name, (events, options) in cases.items():
            limit = le.scan(events, rng=0, **window, **options).limit
            low, median, high = (round(one) for one in limit.expected[1:4])
            yield name, median, f"{low} to {high}", round(limit.observed)

    print_table("Limits on the W', in events", ["scan", "expected", "68 %", "observed"], rows())


def speed():
    background, signal = lhco_pools()
    data, template = background[:80_000], background[80_000:160_000]
    le.search(data[:2000], template[:2000], rng=0)  # compiles
    events = pd.concat([data, template]).to_numpy()
    with threadpool_limits(1):
        fit = scikit_learn(events, np.arange(len(events)) < len(data))
        one_toy = seconds(partial(pseudo_experiment, fit, len(events)), 1, time.process_time)

    def row(method):
        search = partial(le.search, data, template, method=method, signal=signal, limit=True)
        cpu = seconds(partial(search, rng=0, jobs=1), 1, time.process_time)
        return method, cpu, one_toy, cpu / one_toy

    header = ["method", "CPU s", "one scikit-learn toy, CPU s", "ratio"]
    print_table("A search with its limit and bands", header, map(row, ("kernel", "bdt")))


if __name__ == "__main__":
    run_parts([search_coverage, scan_coverage, simulation_coverage, reach, speed])
