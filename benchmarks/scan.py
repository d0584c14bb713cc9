"""False discoveries and real ones in `scan`, on public data and on generated drifts."""

import numpy as np
import pandas as pd
from common import LHCO_FEATURES, data_folder, print_table, run_parts
from scipy import stats

import lookeverywhere as le
from lookeverywhere.runner.runner import Runner, available_cores

SHIFTED = ["m1=mj1 + 0.1*mjj", "dm=delta_mj + 0.1*mjj", "tau21_j1", "tau21_j2"]
REPEATS = 500
DRIFTS = {
    "none, tied features": [0],
    "linear": [0.2, 0.6, 2.0],
    "curved": [0.02, 0.035, 0.08],
    "curved about the window": [0.02, 0.035, 0.05],
    "threshold": [0.15, 0.3, 0.6],
}


def real_rows():
    background = pd.read_parquet(data_folder() / "lhco/full_background.parquet")
    signal = pd.read_parquet(data_folder() / "lhco/full_signal.parquet")
    with_signal = pd.concat([background, signal.sample(600, random_state=0)])
    dimuons = data_folder() / "cms/dimuons.parquet"
    dijet = {"mass": "mjj", "range": (2.7, 4.5), "width": 0.4, "step": 0.2}
    same_sign = {"mass": "mass", "range": (4.5, 19.5), "width": 1.5, "where": "!opposite_sign"}
    jpsi = {"mass": "mass", "range": (2.9, 3.3), "width": 0.4, "sideband": 0.25}
    for name, events, features, options in [
        ("LHC Olympics background", background, LHCO_FEATURES, dijet),
        ("the same, 0.1 mjj added to the masses", background, SHIFTED, dijet),
        ("the same, with delta_r", background, [*LHCO_FEATURES, "delta_r"], dijet),
        ("CMS same-sign pairs", dimuons, ["pt", "max_abs_eta"], same_sign),
        ("LHC Olympics with 600 signal events", with_signal, LHCO_FEATURES, dijet),
        ("the same, 0.1 mjj added to the masses", with_signal, SHIFTED, dijet),
        ("CMS J/psi", dimuons, ["pt", "max_abs_eta", "opposite_sign"], jpsi),
    ]:
        result = le.scan(events, features=features, rng=0, **options)
        closed = f"{sum(window.closed for window in result.windows)} of {len(result.windows)}"
        significance = result.significance and max(0.0, result.significance)
        yield name, closed, str(result.best_window), significance


def drifting_sample(drift, strength, rng, events=20_000):
    """A falling spectrum on [0, 3] around the window [1, 2]. Strengths are standard deviations."""
    mass = stats.truncexpon.rvs(2, scale=1.5, size=events, random_state=rng)
    if drift.startswith("none"):
        undefined = np.where(rng.random(events) < 0.4, -999, rng.normal(size=events))
        return {"mass": mass, "jets": rng.poisson(2, events), "x": undefined}
    shape = {
        "linear": mass,
        "curved": (mass - rng.uniform(0, 3)) ** 2,
        "curved about the window": (mass - 1.5) ** 2,
        "threshold": mass > rng.uniform(1, 2),
    }[drift]
    # One bell-shaped feature, and one with a sharp edge and a long tail.
    first, second = rng.normal(size=events), rng.gamma(2, size=events) / np.sqrt(2)
    return {"mass": mass, "x": first + strength * shape, "y": second + strength * shape}


def drift_rows():
    for drift, strengths in DRIFTS.items():
        for strength in strengths:

            def toy(_index, rng, drift=drift, strength=strength):
                sample = drifting_sample(drift, strength, rng)
                result = le.scan(sample, mass="mass", range=(1, 2), width=1, rng=rng, jobs=1)
                return (1 if result.pvalue is None else result.pvalue), result.windows[0].closed

            runner = Runner(0, available_cores())
            pvalues, closed = runner.run(f"{drift} {strength}", toy, REPEATS).T
            alarms = {level: int(np.sum(pvalues <= level)) for level in (0.05, 0.01)}
            tests = (stats.binom.sf(hits - 1, REPEATS, level) for level, hits in alarms.items())
            rates = (hits / REPEATS for hits in alarms.values())
            yield drift, strength, f"{closed.mean():.1%}", *rates, float(min(tests))


def real():
    print_table("Public data", ["sample", "closed", "best window", "global Z"], real_rows())


def drift():
    header = ["drift", "strength", "closed", "p <= 0.05", "p <= 0.01", "binomial test"]
    print_table(f"Generated drifts, {REPEATS} repeats of one window", header, drift_rows())


if __name__ == "__main__":
    run_parts([real, drift])
