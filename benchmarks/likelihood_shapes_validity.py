"""False alarms and false exclusions of `significance` with named nuisances.

Run: python benchmarks/likelihood_shapes_validity.py [null_rates] [coverage] [from_events]
"""

from dataclasses import dataclass, field

import numpy as np
from common import print_table, run_parts
from likelihood_shapes import PROCESSES, VARIED, Analysis

from lookeverywhere.likelihood.binning import Histogram
from lookeverywhere.likelihood.inputs import Described, Inputs
from lookeverywhere.likelihood.limits import quoted_limit
from lookeverywhere.likelihood.observed import observed_pvalue
from lookeverywhere.likelihood.templates import build_model

LEVELS = (0.2, 0.05, 0.01)


@dataclass(frozen=True)
class Case:
    """Each experiment draws the nuisances from their priors, and then the simulation and data."""

    backgrounds: list  # the true events per bin of each process
    signal: list
    factors: dict  # by nuisance: the process (the signal is -1), and its factors up and down
    weight: float = 0.0  # of a simulated event; 0 for exact templates
    own_samples: dict = field(default_factory=dict)  # by nuisance, the weight in its up sample

    def model(self, rng, strength=0.0):
        truth = [np.array(one, float) for one in (*self.backgrounds, self.signal)]
        samples = [_simulated(rng, one, self.weight) for one in truth[:-1]]
        samples.append(_simulated(rng, truth[-1], 0))
        varied, own, means = [{} for _ in truth], [() for _ in truth], [*truth]
        for name, (process, up, down) in self.factors.items():
            pull, nominal = rng.normal(), samples[process].values
            means[process] = means[process] * np.power(up if pull > 0 else down, abs(pull))
            sides = [_simulated(rng, nominal * np.array(side), 0) for side in (up, down)]
            if name in self.own_samples:
                other = _simulated(rng, truth[process] * up, self.own_samples[name])
                sides = other, _simulated(rng, 2 * nominal - other.values, 0)
                own[process] += ((name, 0),)
            varied[process][name] = tuple(sides)
        observed = _simulated(rng, rng.poisson(sum(means[:-1]) + strength * means[-1]) * 1.0, 0)
        described = [
            Described(f"p{k}", *pair) for k, pair in enumerate(zip(varied, own, strict=True))
        ]
        inputs = Inputs(
            samples[:-1], [None] * len(self.backgrounds), samples[-1], None, observed, {}, described
        )
        return build_model(
            {"": inputs},
            bins=None,
            cut=None,
            alternative="additive",
            background_uncertainty=0.0,
            simulation_statistics=True,
            notes=[],
        )

    def pvalue(self, rng):
        model = self.model(rng)
        return np.exp(observed_pvalue(model, model.observed)[0])

    def is_excluded(self, rng):
        return quoted_limit(self.model(rng, 1.0), 0.95, slice(2, 3))[0].observed < 1


def _simulated(rng, means, weight):
    values = weight * rng.poisson(means / weight) if weight else means
    return Histogram.from_contents(values, weight * values, None)


FALLING = 4000 * 0.5 ** np.arange(10)
TILT = np.linspace(1, 1.3, 10)
CASES = {
    "One bin of 0.5 events, two rates of 5 %": Case(
        [[0.3], [0.2]],
        [5],
        {"a": (0, 1.05, 1 / 1.05), "b": (1, 1.05, 1 / 1.05), "s": (-1, 1.3, 1 / 1.3)},
    ),
    "Three bins of 3, 1 and 0.3 events, 50 % in rate and shape": Case(
        [[2, 0.5, 0.1], [1, 0.5, 0.2]],
        [1, 2, 3],
        {
            "a": (0, 1.5, 1 / 1.5),
            "shape": (1, [0.9, 1.2, 1.5], [1.1, 0.8, 0.6]),
            "s": (-1, 1.2, 1 / 1.2),
        },
        weight=0.05,
    ),
    "A control bin of 1,000 and a signal bin of 1, 100 % in the tail alone": Case(
        [[700, 30, 0.6], [300, 20, 0.4]],
        [0, 2, 7],
        {"a": (0, 1.3, 1 / 1.3), "b": (1, 1.1, 1 / 1.1), "tail": (0, [1, 1, 2], [1, 1, 0.5])},
        weight=0.1,
    ),
    "Ten bins of 6,000 to 12 events, three shapes and rates": Case(
        [FALLING, FALLING / 2],
        np.linspace(0, 15, 10),
        {
            "a": (0, 1.2, 1 / 1.2),
            "tilt": (1, TILT, 1 / TILT),
            "tail": (0, TILT**4 / TILT[5] ** 4, TILT[5] ** 3 / TILT**3),
            "s": (-1, 1.15, 1 / 1.15),
        },
        weight=0.3,
    ),
    "A variation that raises the signal's bin on both sides": Case(
        [[1000, 100]], [0, 50], {"both": (0, [1, 1.2], [1, 1.2])}
    ),
    "A variation from its own sample, a third the size of the data": Case(
        [10 * FALLING],
        np.linspace(0, 60, 10),
        {"shower": (0, TILT**0.5, TILT**-0.5)},
        0.1,
        {"shower": 3.0},
    ),
}


def _rates(pvalues):
    return [f"{100 * np.mean(np.array(pvalues) <= level):.1f}" for level in LEVELS]


def _pvalues(case, count):
    rng = np.random.default_rng(0)
    return [case.pvalue(rng) for _ in range(count)]


def null_rates(count=300):
    rows = ((name, *_rates(_pvalues(case, count))) for name, case in CASES.items())
    header = "Case", *(f"p <= {level}" for level in LEVELS)
    print_table(f"Per cent of {count} null experiments", header, rows)


def coverage(count=100):
    rng = np.random.default_rng(0)
    rows = (
        (name, f"{100 * np.mean([case.is_excluded(rng) for _ in range(count)]):.1f}")
        for name, case in list(CASES.items())[:4]
    )
    print_table(f"Per cent of {count} true signals excluded at 95 %", ("Case", "Excluded"), rows)


def from_events(count=50):
    """The whole verb, with its default bins, on the analysis of likelihood_shapes.py."""
    rng = np.random.default_rng(0)
    names = {
        "luminosity",
        *(f"{x}_rate" for x in PROCESSES),
        *(x for one in VARIED.values() for x in one),
    }

    def pvalue(scale):
        analysis = Analysis(rng, scale, simulated_per_event=1)
        return analysis.run(analysis.data(0, {x: rng.normal() for x in sorted(names)})).pvalue

    rows = ((f"{9000 * x:,.0f}", *_rates([pvalue(x) for _ in range(count)])) for x in (0.01, 1))
    header = "Events", *(f"p <= {level}" for level in LEVELS)
    print_table(f"Per cent of {count} null experiments from events", header, rows)


if __name__ == "__main__":
    run_parts([null_rates, coverage, from_events])
