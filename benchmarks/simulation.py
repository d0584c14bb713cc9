"""Searches against simulation: false alarms, sensitivity and speed."""

import time
from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
from common import data_folder, lhco_pools, print_table, run_parts, seconds

import lookeverywhere as le

LEVELS = (0.05, 0.01, 0.001)
SCALE = ({"features": {"pt": "pt*1.03"}}, {"features": {"pt": "pt*0.97"}})


def collisions(rng, count, low=0.0, high=np.inf):
    """A falling pT, smeared by 10 %, and a second feature. `low` and `high` slice the true pT."""
    true = -np.log(rng.uniform(np.exp(-high), np.exp(-low), count))
    return pd.DataFrame({"pt": true * rng.lognormal(0, 0.1, count), "x": rng.normal(size=count)})


def with_negative(rng, count, share):
    """As at NLO: too many events at low pT, and negative ones that take the surplus away."""
    negative = round(share * count)
    surplus = collisions(rng, 2 * negative).assign(weight=np.repeat([1.0, -1.0], negative))
    rest = collisions(rng, count - 2 * negative).assign(weight=1.0)
    return pd.concat([rest, surplus.assign(pt=surplus.pt / 2)], ignore_index=True)


def sliced(rng, count, edges=(0, 2.3, 4.6, 6.9, 9.2, np.inf)):
    """Equally large slices, whose weights span 1e4."""
    return pd.concat(
        collisions(rng, count, low, high).assign(weight=(np.exp(-low) - np.exp(-high)) / count)
        for low, high in pairwise(edges)
    ).reset_index(drop=True)


def smeared(rng, parents, times, width=0.05):
    values = np.repeat(parents, times, axis=0)
    values = values + rng.normal(0, width, values.shape)
    return pd.DataFrame(values, columns=["a", "b"])


def negative(share):
    return lambda rng: (collisions(rng, 600), with_negative(rng, 2500, share), {})


def log_normal(rng):
    template = collisions(rng, 4000)
    return collisions(rng, 600), template.assign(weight=rng.lognormal(0, 0.7, 4000)), {}


def slices(rng):
    return collisions(rng, 1000), sliced(rng, 400), {}


def nuisances(rng):
    """An energy scale, a second process's rate, and a factor of 2 above a pT of 4.5."""
    scale, rate, tail = rng.normal(size=3)

    def events(count, kind):
        table = collisions(rng, count)
        return table.assign(x=table.x + 2 * kind)

    data = pd.concat([events(rng.poisson(800 * 8), 0), events(rng.poisson(200 * 8 * 1.2**rate), 1)])
    data = data[8 * rng.random(len(data)) < np.where(data.pt > 4.5, 2.0**tail, 1)]
    shared = {"scale": SCALE, "tail": ({"weight": "where(pt > 4.5, 2, 1)"}, None)}
    prediction = [
        le.Process(events(3000, 0), name="first", total=800, variations=shared),
        le.Process(events(800, 1), name="second", total=200, uncertainty=0.2, variations=shared),
    ]
    return data.assign(pt=data.pt * (1 + 0.03 * scale)), prediction, {"features": "pt,x"}


def smeared_four_times(rng, count=600):
    data, parents = rng.normal(size=(2, count, 2))
    template = smeared(rng, parents, 4).assign(parent=np.arange(4 * count) // 4)
    return smeared(rng, data, 1), template, {"group": "parent"}


def kernel_density(rng, count=600, width=0.05):
    data, parents = rng.normal(size=(2, count, 2))
    template = smeared(rng, parents[rng.integers(count, size=4 * count)], 1, width)
    return smeared(rng, data, 1, 0), template, {"generator_events": count}


NULLS = {
    "10 % negative weights": negative(0.1),
    "30 % negative weights": negative(0.3),
    "log-normal weights": log_normal,
    "slices whose weights span 1e4": slices,
    "three nuisances from their priors": nuisances,
    "smeared four times, with group": smeared_four_times,
    "a kernel density, four times, with generator_events": kernel_density,
}


def searched(data, template, options, **more):
    return le.search(data, template, **{"jobs": 1, "rng": 0, **options, **more})


def false_alarms(experiments=2000, **method):
    def row(name, draw):
        pvalues, refused = [], 0
        for seed in range(experiments):
            try:
                pvalues.append(
                    searched(*draw(np.random.default_rng([1, seed])), rng=seed, **method).pvalue
                )
            except le.InputError:
                refused += 1
        return name, len(pvalues), refused, *(int(np.sum(np.array(pvalues) <= a)) for a in LEVELS)

    header = "Null", "Experiments", "Refused", *(f"p <= {a} ({a * experiments:g})" for a in LEVELS)
    cases = (x for x in NULLS.items() if not (method and "generator_events" in x[0]))
    print_table(f"False alarms {method or ''}", header, (row(*case) for case in cases))


def learned_false_alarms():
    false_alarms(200, method="bdt")


def refusals():
    def row(name, draw):
        outcomes = Counter()
        for seed in range(20):
            data, template, _ = draw(np.random.default_rng([2, seed]))
            try:
                outcomes["above 3 sigma"] += searched(data, template, {}).significance > 3
            except le.InputError:
                outcomes["refused"] += 1
        return name, outcomes["refused"], outcomes["above 3 sigma"]

    cases = {
        "smeared four times by 0.05": lambda rng: smeared_four_times(rng, 5000),
        "a kernel density of width 0.05": lambda rng: kernel_density(rng, 5000),
        "the same of width 0.1": lambda rng: kernel_density(rng, 5000, 0.1),
        "the same of Scott's width, 0.24": lambda rng: kernel_density(rng, 5000, 0.24),
    }
    header = "5,000 parents, without options", "Refused of 20", "Not refused, and above 3 sigma"
    print_table("Oversampled templates", header, (row(*case) for case in cases.items()))


def median(draw, repeats=20):
    return float(np.median([draw(np.random.default_rng([3, seed])) for seed in range(repeats)]))


def energy_scale():
    features = ["pt_h", "mt_zh"]
    events = le.read(data_folder() / "zh/sm.parquet", features)
    sides = [
        {"features": {name: f"{name}*{factor}" for name in features}} for factor in (1.03, 0.97)
    ]

    def significance(rng, scale, signal, declared):
        data, template = (events.iloc[rows] for rows in np.split(rng.permutation(len(events)), 2))
        peak = rng.normal([300, 750], [8, 20], (signal, 2))
        data = pd.concat([data, pd.DataFrame(peak, columns=features)]) * scale
        prediction = le.Process(template, variations={"scale": sides} if declared else {})
        return searched(data, prediction, {}).significance

    def row(name, scale, signal, declared):
        found = [
            significance(np.random.default_rng([3, seed]), scale, signal, declared)
            for seed in range(20)
        ]
        return name, float(np.median(found)), max(found)

    cases = [
        ("scaled by 3 %, undeclared", 1.03, 0, False),
        ("scaled by 3 %, declared", 1.03, 0, True),
        ("a compact signal, without systematics", 1, ZH_SIGNAL, False),
        ("the same, scaled by 3 % and declared", 1.03, ZH_SIGNAL, True),
    ]
    print_table(
        "An energy scale in ZH", ("Data", "Median Z", "Largest of 20"), (row(*x) for x in cases)
    )


ZH_SIGNAL = 70


def with_peak(rng, data, count, pt, width):
    peak = rng.normal([pt, 1.0], [width, 0.15], (count, 2))
    return pd.concat([data, pd.DataFrame(peak, columns=["pt", "x"])])


def sensitivity():
    def tail(template):
        def draw(rng):
            data = with_peak(rng, collisions(rng, 10_000), 10, 8.2, 0.25)
            return searched(data, template(rng), {}).significance

        return median(draw, 15)

    # The slice at that pT has 2,000 events for a share of 0.9e-3 of the spectrum.
    rows = [("slices", tail(lambda rng: sliced(rng, 2000)))]
    rows += [("unweighted, of the same local size", tail(lambda rng: collisions(rng, 2_200_000)))]
    rows += [("unweighted, of the slices' bulk size", tail(lambda rng: collisions(rng, 2200)))]
    print_table("Ten events in the tail", ("Template", "Median Z"), rows)

    def for_five_sigma(template):
        counts = (60, 80, 100, 130, 170)
        found = [
            median(
                lambda rng, n=n: (
                    searched(
                        with_peak(rng, collisions(rng, 10_000), n, 1, 0.1), template(rng), {}
                    ).significance
                ),
                30,
            )
            for n in counts
        ]
        return float(np.interp(5, found, counts))

    rows = [
        (
            "50,000 events, 20 % negative",
            for_five_sigma(lambda rng: with_negative(rng, 50_000, 0.2)),
        ),
        ("18,000 positive events", for_five_sigma(lambda rng: collisions(rng, 18_000))),
    ]
    print_table("Negative weights", ("Template", "Signal events for 5 sigma"), rows)

    def too_many(rng):
        prediction = le.Process(collisions(rng, 20_000), total=5000, uncertainty=0.1)
        return searched(collisions(rng, rng.poisson(7500)), prediction, {"rate": True}).significance

    print_table(
        "The rate",
        ("Data", "Median Z"),
        [("1.5 times a prediction known to 10 %", median(too_many))],
    )


def speed():
    background, signal = lhco_pools()
    rows = []
    for events, injected in ((5000, 80), (80_000, 0), (80_000, 400)):
        data = pd.concat([background[: events - injected], signal[:injected]])
        template = background[80_000 : 80_000 + events]
        variations = {}
        for name in template:
            variations[f"{name} scale"] = [
                {"features": {name: f"{name}*{x}"}} for x in (1.02, 0.98)
            ]
            variations[f"{name} slope"] = [{"weight": f"exp({x}*{name})"} for x in (0.3, -0.3)]
        variations["tail"] = [{"weight": "where(mj1 > 0.4, 1.3, 1)"}, None]
        prediction = le.Process(template, uncertainty=0.1, variations=variations)
        plain, profiled = (
            seconds(lambda x=x, data=data: searched(data, x, {}), clock=time.process_time)
            for x in (template, prediction)
        )
        rows.append(
            (
                f"{events:,} + {events:,}, {injected} of them signal",
                plain,
                profiled,
                profiled / plain,
            )
        )
    print_table("Ten nuisances", ("Events", "Plain, CPU-s", "With them", "Ratio"), rows)


if __name__ == "__main__":
    run_parts([false_alarms, learned_false_alarms, refusals, energy_scale, sensitivity, speed])
