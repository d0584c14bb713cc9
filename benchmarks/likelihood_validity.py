"""Are the observed p-values of `significance` valid, down to 1e-4?

Each pseudo-experiment redraws the observed events and all simulated samples under the null, and
goes through the default binning again. To reach 1e-4 in few draws, most are drawn with too much
signal-like data or too little signal-like simulation, and weighted back (importance sampling).
A number as the argument multiplies the draws.
"""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from common import print_table
from scipy import special

import lookeverywhere as le
from lookeverywhere.likelihood.binning import Scores
from lookeverywhere.likelihood.inputs import Inputs
from lookeverywhere.likelihood.observed import observed_pvalue
from lookeverywhere.likelihood.templates import build_model

LEVELS = (1e-2, 1e-3, 1e-4)
PUSHES = np.array([0.0, 2.6, 3.7])  # in sigma
# The background is uniform in the score, which loses nothing: the binning goes by ranks.
CELLS = np.concatenate([[0], special.expit(np.linspace(-9, 9, 300)), [1]])
CENTRES, WIDTHS = (CELLS[1:] + CELLS[:-1]) / 2, np.diff(CELLS)


def peaked(scores):
    return (1 - scores) ** -0.7


def in_both_tails(scores):
    return peaked(scores) + peaked(1 - scores)


def sloped(scores):
    return 1 + 0.3 * scores


@dataclass
class Case:
    name: str
    background: float
    signal: float
    # Each background sample's number of events and share of the yield.
    simulated: tuple = ((200, 1.0),)
    shape: Callable = peaked
    weights: Callable | None = None
    uncertainty: float = 0.0
    bins: int | None = None
    alternative: str = "additive"
    # Whether the samples' sizes fluctuate and the yield with them, as after a selection.
    selected: bool = False
    draws: int = 3000
    signal_events: int = 1000


def log_normal(rng, size):
    return rng.lognormal(0, 1, size)


def one_fifth_negative(rng, size):
    return rng.choice([1.0, -1.0], size, p=[0.8, 0.2])


MANY = {"background": 20_000, "signal": 2000, "simulated": ((400, 1),)}
WEIGHTED = {"background": 200, "signal": 40, "simulated": ((1000, 1),), "draws": 1500}
UNCERTAIN = {"background": 300, "signal": 50, "simulated": ((1000, 1),), "uncertainty": 0.2}
REPLACED = {"shape": sloped, "alternative": "replacement", "signal_events": 20_000}
CASES = [
    Case("3 events, 200 simulated", 3, 5),
    Case("50 events, 60 simulated", 50, 20, ((60, 1),), draws=1500),
    Case("200 events, 5,000 simulated", 200, 20, ((5000, 1),)),
    Case("200 events, 100 simulated, which give the yield", 200, 40, ((100, 1),), selected=True),
    Case("20,000 events, 400 simulated", **MANY, draws=1500),
    Case("the same, and they give the yield", **MANY, selected=True),
    Case("that, signal shaped almost as background", **MANY, shape=sloped, selected=True),
    Case("that, signal in both tails", **MANY, shape=in_both_tails, selected=True),
    Case("100 events, 200 simulated, 30 equal bins", 100, 30, bins=30, draws=1500),
    Case("200 events, 1,000 simulated, log-normal weights", **WEIGHTED, weights=log_normal),
    Case("the same, but a fifth of the weights negative", **WEIGHTED, weights=one_fifth_negative),
    Case("300 events, two samples of 3,000 and 60", 300, 50, ((3000, 0.5), (60, 0.5))),
    Case("30,000 events, of 5,000 and 100", 30_000, 1000, ((5000, 0.8), (100, 0.2)), draws=1500),
    Case("30,000 events, of 20,000 and 22", 30_000, 1000, ((20_000, 0.9), (22, 0.1)), draws=1500),
    Case("5 events, 200 simulated, yield +-30 %", 5, 6, uncertainty=0.3, draws=750),
    Case("300 events, 1,000 simulated, yield +-20 %", **UNCERTAIN),
    Case("the same, signal shaped almost as background", **UNCERTAIN, shape=sloped),
    Case("replacement, 100 events, 800 simulated", 100, 120, ((800, 1),), **REPLACED),
    Case(
        "replacement, 5,000 events, 400 simulated", 5000, 5500, ((400, 1),), **REPLACED, draws=1500
    ),
]


def scores_in(cells, rng):
    return np.repeat(CELLS[:-1], cells) + np.repeat(WIDTHS, cells) * rng.random(cells.sum())


class Sampler:
    """Null experiments, pushed towards a false discovery by each of PUSHES in turn."""

    def __init__(self, case):
        self.case = case
        self.signal = case.shape(CENTRES) * WIDTHS / (case.shape(CENTRES) @ WIDTHS)
        excess = case.signal * self.signal / WIDTHS / case.background
        excess -= case.alternative == "replacement"
        top = 1 / case.bins if case.bins else 25 / sum(size for size, _ in case.simulated)
        for tail in top > CENTRES, 1 - top < CENTRES:  # an end bin cannot tell these cells apart
            excess[tail] = excess[tail] @ WIDTHS[tail] / WIDTHS[tail].sum()
        direction, self.spread = np.log1p(excess), np.log1p(case.uncertainty)
        information = self.spread**2 * case.background
        direction -= information / (1 + information) * (direction @ WIDTHS)
        strengths = np.geomspace(1e-3, 5, 300) / np.abs(direction).max()
        reached = [self.distance(strength * direction) for strength in strengths]
        self.tilts = np.interp(PUSHES, [0, *reached], [0, *strengths])[:, None] * direction

    def laws(self, tilt):
        """The expected data and simulated events in each cell, and the mean of theta."""
        case = self.case
        samples = []
        for size, share in case.simulated:
            cells = size * WIDTHS * np.exp(-tilt * case.background * share / size)
            samples.append(cells if case.selected else size * cells / cells.sum())
        theta = self.spread * case.background * (tilt @ WIDTHS)
        return case.background * WIDTHS * np.exp(tilt), samples, theta

    def distance(self, tilt):
        rates, samples, theta = self.laws(tilt)
        total = special.kl_div(rates, self.case.background * WIDTHS).sum() + theta**2 / 2
        for (size, _), cells in zip(self.case.simulated, samples, strict=True):
            total += special.kl_div(cells, size * WIDTHS).sum()
        return np.sqrt(2 * max(total, 0))

    def draw(self, push, laws, rng):
        """One p-value, and the weight that makes it a draw from the null."""
        case, (rates, samples, mean_theta) = self.case, laws[push]
        observed, theta = rng.poisson(rates), rng.normal(mean_theta)
        sizes, shares = zip(*case.simulated, strict=True)
        cells = [
            rng.poisson(means) if case.selected else rng.multinomial(size, means / means.sum())
            for size, means in zip(sizes, samples, strict=True)
        ]
        drawn = np.array([observed, *cells])
        log_chances = [
            np.sum(drawn * np.log([rates, *samples]) - [rates, *samples]) - (theta - mean) ** 2 / 2
            for rates, samples, mean in laws
        ]
        weight = len(PUSHES) * special.softmax(log_chances)[0]
        # The stated yield is a measurement of the true one, with the stated uncertainty.
        stated = case.background * np.exp(-self.spread * theta) * np.sum(cells) / sum(sizes)
        backgrounds = [
            Scores(scores_in(one, rng), case.weights and case.weights(rng, one.sum()))
            for one in cells
        ]
        signal = Scores(scores_in(rng.multinomial(case.signal_events, self.signal), rng), None)
        yields, data = [stated * share for share in shares], Scores(scores_in(observed, rng), None)
        inputs = Inputs(backgrounds, yields, signal, case.signal, data)
        model = build_model(
            {"": inputs},
            bins=case.bins,
            cut=None,
            alternative=case.alternative,
            background_uncertainty=case.uncertainty,
            simulation_statistics=True,
            notes=[],
        )
        return np.exp(observed_pvalue(model, model.observed)[0]), weight


def row(case, rng, effort):
    sampler = Sampler(case)
    laws = [sampler.laws(tilt) for tilt in sampler.tilts]
    draws = len(PUSHES) * round(effort * case.draws / len(PUSHES))
    pvalues, weights = np.transpose(
        [sampler.draw(n % len(PUSHES), laws, rng) for n in range(draws)]
    )
    cells = []
    for level in LEVELS:
        alarms = (pvalues <= level) * weights / level
        cells.append(f"{alarms.mean():.2f} +- {alarms.std() / np.sqrt(draws):.2f}")
    return case.name, f"{draws:,}", *cells


def coverage_row(background, signal, simulated, uncertainty, rng, draws):
    """How often the 95 % limit excludes the signal that is there."""
    excluded = 0
    for _ in range(draws):
        events = rng.poisson([background, signal])
        result = le.significance(
            rng.random(simulated),
            rng.beta(8, 1, 2000),
            observed=np.append(rng.random(events[0]), rng.beta(8, 1, events[1])),
            background_yield=background * (1 + uncertainty) ** rng.normal(),
            signal_yield=signal,
            background_uncertainty=uncertainty,
            limit=True,
        )
        excluded += result.limit.observed < 1
    rate = excluded / draws
    found = f"{100 * rate:.1f} +- {100 * np.sqrt(rate * (1 - rate) / draws):.1f}"
    return background, signal, simulated, f"{uncertainty:.0%}", draws, found


if __name__ == "__main__":
    effort = float(sys.argv[1]) if len(sys.argv) > 1 else 1.0
    rng = np.random.default_rng(0)
    print_table(
        "False alarms, as a multiple of the level (valid: at most 1)",
        ["Null", "Draws", *(f"p <= {level:g}" for level in LEVELS)],
        (row(case, rng, effort) for case in CASES),
    )
    print_table(
        "True signals that the 95 % CLs limit excludes (valid: at most 5 %)",
        ["Background", "Signal", "Simulated", "Yield +-", "Draws", "Excluded, %"],
        (
            coverage_row(*setting, rng, round(250 * effort))
            for setting in [(3, 8, 200, 0.0), (60, 30, 100, 0.0), (20, 15, 1000, 0.3)]
        ),
    )
