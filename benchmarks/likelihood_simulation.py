"""Does `significance` stay valid when a simulated sample is too small, and what does that cost?

Every experiment redraws the observed events and all simulated samples, and bins them again. Run it
with `heavy`, `noise` or `cost` for one table only. The variable EXPERIMENTS sets their number.
"""

import math
import os
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from common import print_table, run_parts
from scipy import special

import lookeverywhere as le
from lookeverywhere.likelihood.binning import Histogram, Scores
from lookeverywhere.likelihood.inputs import Inputs
from lookeverywhere.likelihood.limits import quoted_limit
from lookeverywhere.likelihood.observed import observed_pvalue
from lookeverywhere.likelihood.templates import build_model

EXPERIMENTS = int(os.environ.get("EXPERIMENTS", "2000"))
LEVELS = (0.05, 0.01, special.ndtr(-3))
EDGES = np.linspace(0, 1, 11)


def falling(power):
    return lambda rng, size: 1 - rng.random(size) ** (1 / power)


def rising(power):
    return lambda rng, size: rng.random(size) ** (1 / power)


def mixed(common, rare, share):
    def draw(rng, size):
        count = rng.binomial(size, share)
        return np.append(common(rng, size - count), rare(rng, count))

    return draw


@dataclass(frozen=True)
class Process:
    draw: Callable
    events: float
    simulated: int
    negative: float = 0.0  # the share of negative weights

    def simulate(self, rng):
        signs = np.where(rng.random(self.simulated) < self.negative, -1.0, 1.0)
        return Scores(self.draw(rng, self.simulated), signs if self.negative else None)

    def observe(self, rng, scale=1.0):
        return self.draw(rng, rng.poisson(scale * self.events))


@dataclass(frozen=True)
class Case:
    name: str
    backgrounds: tuple
    signal: Process
    alternative: str = "additive"
    form: str = "separate"  # or "one sample", or "one histogram"
    uncertainty: float = 0.0

    def model(self, rng, has_signal):
        scale = (1 + self.uncertainty) ** rng.normal()
        seen = [one.observe(rng, scale) for one in self.backgrounds]
        if has_signal:
            seen = [*seen * (self.alternative == "additive"), self.signal.observe(rng)]
        samples = [one.simulate(rng) for one in self.backgrounds]
        yields, signal = [one.events for one in self.backgrounds], self.signal.simulate(rng)
        if self.form != "separate":
            weights = [
                np.full(one.simulated, one.events / one.simulated) for one in self.backgrounds
            ]
            scores = np.concatenate([one.values for one in samples])
            samples, yields = [Scores(scores, np.concatenate(weights))], [sum(yields)]
        if self.form == "one histogram":
            filled = (one.histogram(EDGES) for one in (samples[0], signal))
            *samples, signal = (
                Histogram.from_contents(h.values, h.variances, EDGES) for h in filled
            )
        observed = Scores(np.concatenate(seen), None)
        return build_model(
            {"": Inputs(samples, yields, signal, self.signal.events, observed)},
            bins=None,
            cut=None,
            alternative=self.alternative,
            background_uncertainty=self.uncertainty,
            simulation_statistics=True,
            notes=[],
        )


def faking(events, simulated, share):
    """A process at low scores, of which a share looks like the signal."""
    return Process(mixed(falling(30), rising(8), share), events, simulated)


def harder(share, events, simulated):
    return Process(mixed(falling(3), rising(2), share), events, simulated)


LIGHT, SIGNAL = Process(falling(4), 5000, 20_000), Process(rising(8), 40, 2000)
HEAVY = Case("weight 50, 25 fakes", (LIGHT, faking(5000, 100, 0.005)), SIGNAL)
HEAVY_CASES = [
    HEAVY,
    replace(HEAVY, name="the same in one weighted sample", form="one sample"),
    replace(HEAVY, name="the same in one histogram", form="one histogram"),
    Case("weight 3, 6 fakes", (LIGHT, faking(3000, 1000, 0.002)), SIGNAL),
    Case("three of weight 10, 8 fakes each", (LIGHT, *[faking(1000, 100, 0.008)] * 3), SIGNAL),
]
SM = (Process(falling(3), 5000, 20_000),)
NOISE_CASES = [
    Case(
        "replacement, 0.2 % harder, 2,000 simulated", SM, harder(0.002, 5050, 2000), "replacement"
    ),
    Case("replacement, 3 % harder, 2,000", SM, harder(0.03, 5050, 2000), "replacement"),
    Case("replacement, 10 % harder, 2,000", SM, harder(0.1, 5050, 2000), "replacement"),
    Case("replacement, 3 % harder, 20,000", SM, harder(0.03, 5050, 20_000), "replacement"),
    Case(
        "replacement, 100 events, 30 % harder, 150",
        (Process(falling(3), 100, 1000),),
        harder(0.3, 110, 150),
        "replacement",
    ),
    Case("additive, 400 events, 15 simulated", (LIGHT,), Process(rising(1), 400, 15)),
    Case(
        "additive, 300 events, 300 with 30 % negative, yield +-10 %",
        (LIGHT,),
        Process(rising(1), 300, 300, negative=0.3),
        uncertainty=0.1,
    ),
]


def percent(hits):
    rate = np.mean(hits)
    return f"{100 * rate:.2f} +- {100 * math.sqrt(rate * (1 - rate) / len(hits)):.2f}"


def validity_row(case):
    rng = np.random.default_rng(0)
    nulls = (case.model(rng, False) for _ in range(EXPERIMENTS))
    pvalues = np.exp([observed_pvalue(model, model.observed)[0] for model in nulls])
    signals = (case.model(rng, True) for _ in range(EXPERIMENTS))
    limits = np.array([quoted_limit(model, 0.95, slice(0))[0].observed for model in signals])
    alarms = (percent(pvalues <= level) for level in LEVELS)
    return case.name, *alarms, percent(limits < 1), float(np.median(limits))


def validity(title, cases):
    print_table(
        f"{title}: per cent of {EXPERIMENTS:,} experiments",
        [
            "Case",
            "p <= 5 %",
            "p <= 1 %",
            "3 sigma (0.135 %)",
            "Truth excluded (5 %)",
            "Median limit",
        ],
        map(validity_row, cases),
    )


def heavy():
    validity("A heavy process that can fake the signal", HEAVY_CASES)


def noise():
    validity("A small signal sample", NOISE_CASES)


def ordinary_cases(rng):
    """Backgrounds, the signal sample, the observed scores and the options of each."""
    light, peak, low = falling(4), rising(8), falling(30)
    signal, yields = peak(rng, 10_000), {"background_yield": 2000, "signal_yield": 15}
    observed = np.append(light(rng, rng.poisson(2000)), peak(rng, rng.poisson(15)))
    yield "Equal weights", light(rng, 30_000), signal, observed, yields
    for weight in (0.2, 1, 5):
        both = [light(rng, 30_000), low(rng, round(1000 / weight))]
        seen = np.append(observed, low(rng, rng.poisson(1000)))
        options = {**yields, "background_yield": [2000, 1000]}
        yield f"A second process of weight {weight}, at low scores", both, signal, seen, options
    for spread in (0.3, 1):
        weighted = {"score": light(rng, 30_000), "weight": rng.lognormal(0, spread, 30_000)}
        yield f"Log-normal weights of spread {spread}", weighted, signal, observed, yields
    flat = rng.random(30_000)
    weighted = {"score": flat, "weight": (1 - flat) ** 3 + 1e-4}
    yield "Generated flat in the score", weighted, signal, observed, yields
    yield "100 simulated signal events", light(rng, 30_000), signal[:100], observed, yields
    for size in (30_000, 3000):
        eft = harder(0.15, 230, size)
        options = {"background_yield": 200, "signal_yield": 30, "alternative": "replacement"}
        samples = falling(3)(rng, size), eft.simulate(rng).values, eft.observe(rng)
        yield f"Replacement, 200 events, {size:,} simulated of each", *samples, options


def without_and_with(result):
    expected, limit = result.expected_significance, result.limit.expected[2]
    missed, noisy = (result.costs.get(name) for name in ("missed_events", "signal_statistics"))
    return [
        (
            max((one.expected_significance for one in result.costs.values()), default=expected),
            expected,
        ),
        (
            -special.ndtri_exp(missed.raw_log_pvalue if missed else result.log_pvalue),
            result.significance,
        ),
        (noisy.expected_limit if noisy else limit, limit),
    ]


def cost():
    rng, figures = np.random.default_rng(0), {}
    for _ in range(max(EXPERIMENTS // 80, 3)):
        for name, background, signal, observed, options in ordinary_cases(rng):
            result = le.significance(background, signal, observed=observed, limit=True, **options)
            figures.setdefault(name, []).append(without_and_with(result))
    print_table(
        "Without the allowances, and with them: medians",
        ["Case", "Expected sigma", "Observed sigma", "Expected limit"],
        (
            (name, *(f"{before:.2f}, {after:.2f}" for before, after in np.median(rows, axis=0)))
            for name, rows in figures.items()
        ),
    )


if __name__ == "__main__":
    run_parts([heavy, noise, cost])
