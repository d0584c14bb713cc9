"""`significance` with channels, processes and variations: against pyhf, and on null experiments.

Run: python benchmarks/likelihood_shapes.py [agreement] [speed] [null_rates]
"""

import time

import numpy as np
import pandas as pd
import pyhf
from common import print_table, run_parts, seconds
from scipy import optimize

import lookeverywhere as le

CHANNELS = {"ee": "pt > 50 and flavour == 0", "mm": "pt > 50 and flavour == 1"}
EDGES = [0, 0.3, 0.55, 0.75, 1]
# The parameters of the score's beta distribution, the share of muons, and the total.
PROCESSES = {
    "top": (2, 4, 0.5, 3000),
    "wjets": (1, 4, 0.7, 5000),
    "diboson": (2, 2, 0.4, 1000),
    "signal": (5, 2, 0.5, 200),
}
RATES = {"top": 0.06, "wjets": 0.15, "diboson": 0.2, "signal": 0.1}
LUMINOSITY = 0.02
VARIED = {
    "top": ("jes", "scale", "shower", "muons"),
    "wjets": ("jes", "scale", "tail", "muons"),
    "diboson": ("jes", "muons"),
    "signal": ("jes", "muons"),
}
WEIGHTS = {
    "scale": ("1 + 0.2*score", "1 - 0.15*score"),
    "muons": ("1 + 0.03*flavour", "1 - 0.03*flavour"),
    "tail": ("1 + 0.5*(score > 0.7)", "1 - 0.3*(score > 0.7)"),
}


def simulate(name, count, rng, harder=0.0):
    a, b, muons, _ = PROCESSES[name]
    columns = {
        "score": rng.beta(a + harder, b, count),
        "flavour": (rng.random(count) < muons).astype(int),
        "pt": 20 + rng.exponential(80, count),
    }
    return pd.DataFrame(columns)


class Analysis:
    """Two channels, three processes and five variations, with `scale` times the usual yields."""

    def __init__(self, rng, scale=1.0, simulated_per_event=20):
        self.rng, self.totals = rng, {name: scale * one[3] for name, one in PROCESSES.items()}
        sizes = {name: round(one[3] * simulated_per_event) for name, one in PROCESSES.items()}
        sizes["signal"] = sizes["wjets"]
        self.samples = {name: simulate(name, size, rng) for name, size in sizes.items()}
        self.shower = simulate("top", sizes["top"], rng, harder=0.1)

    def process(self, name):
        moves = [{"pt": f"pt*{x}", "score": f"score**{1 / x}"} for x in (1.03, 0.97)]
        every = {x: [{"weight": text} for text in pair] for x, pair in WEIGHTS.items()}
        every["jes"] = [{"features": one} for one in moves]
        every["shower"] = [{"events": self.shower}, None]
        variations = {nuisance: every[nuisance] for nuisance in VARIED[name]}
        total, rate = self.totals[name], RATES[name]
        return le.Process(
            self.samples[name], name=name, total=total, uncertainty=rate, variations=variations
        )

    def data(self, strength=0.0, pulls=None):
        """Fresh events, with the nuisances at these values."""
        pulls, parts = pulls or {}, []
        for name, total in self.totals.items():
            own = {x: pulls.get(x, 0.0) * (x in VARIED[name]) for x in (*WEIGHTS, "jes", "shower")}
            total *= (1 + RATES[name]) ** pulls.get(f"{name}_rate", 0)
            total *= (1 + LUMINOSITY) ** pulls.get("luminosity", 0)
            count = self.rng.poisson(8 * total * (strength if name == "signal" else 1))
            events = simulate(name, count, self.rng, harder=0.1 * own["shower"])
            chances = np.full(count, 1 / 8)
            for nuisance, pair in WEIGHTS.items():
                chances *= events.eval(pair[int(own[nuisance] < 0)]) ** abs(own[nuisance])
            events = events[self.rng.random(count) < chances]
            factor = 1 + 0.03 * own["jes"]
            parts.append(events.assign(pt=events.pt * factor, score=events.score ** (1 / factor)))
        return pd.concat(parts, ignore_index=True)

    def run(self, data, **options):
        *backgrounds, signal = map(self.process, PROCESSES)
        options = {"channels": CHANNELS, "luminosity_uncertainty": LUMINOSITY, **options}
        return le.significance(backgrounds, signal, observed=data, jobs=1, **options)

    def by_hand(self, data):
        """The workspace that a user of pyhf would write, with NumPy's histograms and staterror."""

        def counts(events, flavour, weights=1.0):
            weights = weights * ((events.pt > 50) & (events.flavour == flavour)).astype(float)
            return np.histogram(events.score, EDGES, weights=weights)[0]

        def rate(name, hi, lo):
            return {"name": name, "type": "normsys", "data": {"hi": hi, "lo": lo}}

        def sample(name, channel, flavour):
            events = self.samples[name]
            weight = self.totals[name] / len(events)
            nominal, other = (counts(one, flavour, weight) for one in (events, self.shower))
            sides = {
                x: [counts(events, flavour, weight * events.eval(text)) for text in pair]
                for x, pair in WEIGHTS.items()
            }
            sides["shower"] = other, 2 * nominal - other
            moved = (
                events.assign(pt=events.pt * x, score=events.score ** (1 / x)) for x in (1.03, 0.97)
            )
            sides["jes"] = [counts(one, flavour, weight) for one in moved]
            kappas = {f"{name}_rate": 1 + RATES[name], "luminosity": 1 + LUMINOSITY}
            modifiers = [rate(x, kappa, 1 / kappa) for x, kappa in kappas.items()]
            for nuisance in VARIED[name]:
                up, down = sides[nuisance]
                hi, lo = up.sum() / nominal.sum(), down.sum() / nominal.sum()
                shape = {"hi_data": list(up / hi), "lo_data": list(down / lo)}
                modifiers += [
                    rate(nuisance, hi, lo),
                    {"name": nuisance, "type": "histosys", "data": shape},
                ]
            if name == "signal":
                modifiers.append({"name": "mu", "type": "normfactor", "data": None})
            else:
                largest = np.maximum(nominal, other) if name == "top" else nominal
                errors = list(np.sqrt(largest * weight))
                modifiers.append({"name": f"stat_{channel}", "type": "staterror", "data": errors})
            return {"name": name, "data": list(nominal), "modifiers": modifiers}

        channels = list(enumerate(CHANNELS))
        return {
            "version": "1.0.0",
            "channels": [
                {"name": x, "samples": [sample(name, x, flavour) for name in PROCESSES]}
                for flavour, x in channels
            ],
            "observations": [{"name": x, "data": list(counts(data, k))} for k, x in channels],
            "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": []}}],
        }


def with_pyhf(specification):
    workspace = pyhf.Workspace(specification)
    model = workspace.model()
    return workspace.data(model), model


def pyhf_significance(data, model):
    settings = (
        model.config.suggested_init(),
        model.config.suggested_bounds(),
        model.config.suggested_fixed(),
    )
    return float(np.sqrt(pyhf.infer.test_statistics.q0(0, data, model, *settings)))


def pyhf_limit(data, model, near, band=None):
    """Interpolated between two values of CLs, 2 % to either side of `near`."""
    strengths, logs = near * np.array([1.02, 0.98]), []
    for strength in strengths:
        observed, expected = pyhf.infer.hypotest(strength, data, model, return_expected_set=True)
        logs.append(np.log(observed if band is None else expected[band]))
    return float(np.polyval(np.polyfit(logs, strengths, 1), np.log(0.05)))


def agreement():
    def rows():
        for seed, strength in enumerate((0.0, 1.0, 2.0)):
            analysis = Analysis(np.random.default_rng(seed))
            data = analysis.data(strength, {"jes": 0.7, "wjets_rate": -0.5, "scale": 1.0})
            ours, theirs = (
                analysis.run(data, bins=EDGES, limit=True),
                with_pyhf(analysis.by_hand(data)),
            )
            limit, sigma = ours.limit, pyhf_significance(*theirs)
            observed = limit.observed / pyhf_limit(*theirs, limit.observed)
            expected = limit.expected[2] / pyhf_limit(*theirs, limit.expected[2], 2)
            sigmas = sigma, ours.fit.asymptotic_significance, ours.significance
            ratios = (f"{100 * (one - 1):+.2f} %" for one in (observed, expected))
            yield strength, *(f"{one:.4f}" for one in sigmas), *ratios

    header = "True strength", "pyhf's sqrt(q0)", "Ours", "Our `significance`"
    print_table("Against a workspace written by hand", (*header, "Limit", "Expected limit"), rows())


def speed():
    """pyhf gets the smaller workspace, with staterror, and finds only the observed limit's root."""
    analysis = Analysis(np.random.default_rng(0))
    data = analysis.data(1.0)
    ours = seconds(lambda: analysis.run(data, bins=EDGES, limit=True), clock=time.process_time)
    theirs = with_pyhf(analysis.by_hand(data))

    def fit():
        pyhf_significance(*theirs)
        optimize.brentq(lambda mu: pyhf.infer.hypotest(mu, *theirs) - 0.05, 0.5, 4, rtol=1e-3)

    taken = seconds(fit, 1, time.process_time)
    header = "Ours, from events, with six limits", "pyhf, from histograms, with one limit", "Ratio"
    print_table("CPU seconds with shapes", header, [(ours, taken, ours / taken)])


if __name__ == "__main__":
    run_parts([agreement, speed])
