"""The default search against three rivals, on signals that it was not tuned to."""

from itertools import combinations_with_replacement

import numpy as np
from common import print_table, run_parts
from scipy import linalg, special, stats
from scipy.spatial.distance import cdist, pdist
from signals import median_significance, repeated, search_significance

import lookeverywhere as le
from lookeverywhere.stats.tails import significance_of

EVENTS = 10_000
REPEATS = 60
NPLM_CENTRES = 200
NPLM_PENALTY = 1e-7
NPLM_TOYS = 100


def normal(features):
    return lambda rng, count: rng.normal(size=(count, features))


def exponential(features):
    return lambda rng, count: rng.exponential(size=(count, features))


def dijets(rng, count):
    return np.array([*le.datasets.dijets(count, rng=rng).values()]).T


def counts_and_tails(rng, count):
    return np.hstack([rng.poisson(2, (count, 3)), rng.standard_t(2, (count, 3))])


def correlated(rng, count):
    return np.sqrt(0.6) * rng.normal(size=(count, 1)) + np.sqrt(0.4) * rng.normal(size=(count, 8))


def kept_with(chance, background):
    def draw(rng, count):
        events = background(rng, 4 * count)
        return events[rng.random(len(events)) < chance(events)][:count]

    return draw


def ring(rng, count):
    angle, radius = rng.uniform(0, 2 * np.pi, count), rng.normal(1.5, 0.08, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)


def parabola(rng, count):
    events = rng.normal(size=(count, 5))
    events[:, 1] = events[:, 0] ** 2 - 1 + 0.1 * events[:, 1]
    return events


def busy(rng, count):
    return counts_and_tails(rng, count) + np.array([2, 2, 2, 2, 0, 0])


def cluster(rng, count):
    events = rng.normal(size=(count, 16))
    events[:, :6] = 0.5 * events[:, :6] + [0.8, -0.8] * 3
    return events


def oblique(rng, count):
    direction = np.random.default_rng(0).normal(size=30)
    return rng.normal(size=(count, 30)) + 3 * direction / np.linalg.norm(direction)


def three_peaks(rng, count):
    return rng.normal(rng.choice([0.6, 1.5, 2.6], (count, 1)), 0.06)


def spiral(rng, count):
    turn = rng.uniform(1, 8, count)
    return rng.normal(0.25 * turn * [np.cos(turn), np.sin(turn)], 0.12).T


def wedge(rng, count):
    events = rng.exponential(size=(100 * count, 3))
    return events[(events[:, 0] > events[:, 1]) & (events[:, 1] > events[:, 2] + 1)][:count]


# By name: the background, the signal, and how many of the data events it replaces.
# NPLM led on these three before the search had its family of patterns, so they are no fair test.
TUNED_ON = {
    "a ripple of 20 % on a falling spectrum": (
        exponential(1),
        kept_with(lambda x: 0.5 + 0.1 * np.sin(5 * x[:, 0]), exponential(1)),
        EVENTS,
    ),
    "a ring, 0.08 wide": (normal(2), ring, 900),
    "alternate octants 16 % up and down": (
        normal(3),
        kept_with(lambda x: 0.5 + 0.08 * np.sign(x.prod(axis=1)), normal(3)),
        EVENTS,
    ),
}
SIGNALS = {
    "three narrow peaks on a falling spectrum": (exponential(1), three_peaks, 330),
    "a spiral, 0.12 wide": (normal(2), spiral, 750),
    "a wedge: x > y > z + 1": (exponential(3), wedge, 230),
    "toy dijets with both masses 4 % high": (
        dijets,
        lambda rng, count: dijets(rng, count) * [1.04, 1.04, 1, 1],
        EVENTS,
    ),
    "a parabola, 0.1 wide": (normal(5), parabola, 520),
    "three counts and one heavy-tailed feature raised by 2": (counts_and_tails, busy, 170),
    "uncorrelated events among correlated ones": (correlated, normal(8), 200),
    "exponential features, all doubled": (
        exponential(10),
        lambda rng, count: rng.exponential(2, (count, 10)),
        170,
    ),
    "a cluster 0.5 wide in six features": (normal(16), cluster, 220),
    "a shift by 3 along a random direction": (normal(30), oblique, 260),
}


def sequential_bdt(data, template, rng):
    return search_significance(data, template, rng, method="bdt")


def moments_test(data, template, _rng):
    """Chi-squares of the normal scores, and of those with their products: twice the smaller p."""
    pooled = np.vstack([data, template])
    scores = special.ndtri((stats.rankdata(pooled, axis=0) - 0.5) / len(pooled)).astype("f4").T
    pairs = combinations_with_replacement(scores, 2)
    terms = np.array([*scores, *(first * second for first, second in pairs)])
    change = terms[:, : len(data)].mean(axis=1) - terms[:, len(data) :].mean(axis=1)
    covariance = np.cov(terms, dtype="f4") * (1 / len(data) + 1 / len(template))
    log_pvalues = [
        stats.chi2.logsf(change[:k] @ np.linalg.solve(covariance[:k, :k], change[:k]), k)
        for k in (len(scores), len(terms))
    ]
    return significance_of(min(0.0, np.log(2) + min(log_pvalues)))


def nplm_statistic(data, template, rng):
    """Twice the log likelihood ratio of a Nystroem logistic regression (arXiv:2204.02317).

    As there, the kernel's width is the 90th percentile of the distances between template events.
    """
    pooled = (np.vstack([data, template]) - template.mean(axis=0)) / template.std(axis=0)
    width = np.quantile(pdist(pooled[-300:]), 0.9)
    centres = pooled[rng.choice(len(pooled), NPLM_CENTRES, replace=False)]

    def kernel(events):
        return np.exp(cdist(events, centres, "sqeuclidean") / (-2 * width**2))

    values, vectors = np.linalg.eigh(kernel(centres))
    features = kernel(pooled) @ (vectors[:, values > 1e-9] / np.sqrt(values[values > 1e-9]))
    is_data, penalty = np.arange(len(pooled)) < len(data), 2 * NPLM_PENALTY * len(pooled)
    # The samples are equally large, so the first Hessian serves for all of Newton's steps.
    hessian = linalg.cho_factor(features.T @ features / 4 + penalty * np.eye(features.shape[1]))
    weights = np.zeros(features.shape[1])
    for _ in range(6):
        residuals = is_data - special.expit(features @ weights)
        weights += linalg.cho_solve(hessian, residuals @ features - penalty * weights)
    signed = np.where(is_data, 1, -1) * (features @ weights)
    return 2 * np.sum(special.log_expit(signed) + np.log(2))


def calibrated_nplm(background):
    """With a scaled chi-square fitted to toys, much as the paper does."""
    toys = repeated(
        lambda rng: nplm_statistic(background(rng, EVENTS), background(rng, EVENTS), rng), NPLM_TOYS
    )
    null = stats.gamma(toys.mean() ** 2 / toys.var(), scale=toys.var() / toys.mean())
    return lambda data, template, rng: significance_of(
        null.logsf(nplm_statistic(data, template, rng))
    )


def drawer(background, signal, count):
    def draw(rng):
        data = background(rng, EVENTS).astype(float)
        data[:count] = signal(rng, count)
        return data, background(rng, EVENTS)

    return draw


def rival_rows(signals):
    medians = []
    for name, (background, signal, count) in signals.items():
        tests = search_significance, sequential_bdt, moments_test, calibrated_nplm(background)
        draw = drawer(background, signal, count)
        medians.append([median_significance(draw, REPEATS, test)[0] for test in tests])
        features = background(np.random.default_rng(0), 1).shape[1]
        yield name, features, "" if count == EVENTS else count, *(f"{z:.1f}" for z in medians[-1])
    yield "mean", "", "", *(f"{z:.1f}" for z in np.mean(medians, axis=0))


HEADER = ["signal", "features", "events", "default", "sequential BDT", "moments", "NPLM"]


def new_signals():
    print_table(f"New signals: median global Z of {REPEATS}", HEADER, rival_rows(SIGNALS))


def tuned_on():
    print_table("Signals that were tuned on: the same", HEADER, rival_rows(TUNED_ON))


if __name__ == "__main__":
    run_parts([new_signals, tuned_on])
