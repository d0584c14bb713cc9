"""The made-up signals of the kernel scan's benchmarks. Each case draws (data, template)."""

import numpy as np

from lookeverywhere.methods.registry import make_method
from lookeverywhere.options import MethodOptions
from lookeverywhere.runner.runner import Runner, available_cores
from lookeverywhere.samples.pool import Pool
from lookeverywhere.stats.tails import significance_of

EVENTS = 20_000


def repeated(experiment, repeats):
    """`experiment(rng)` for seeds 0, 1, 2, ..., on all cores."""
    runner = Runner(0, available_cores())
    return np.array(
        runner.map(lambda seed: experiment(np.random.default_rng(seed)), range(repeats))
    )


def finding_of(data, template, rng, **options):
    """What `search` computes, without its checks of the input and its description."""
    pool = Pool.of(*({f"x{i}": x for i, x in enumerate(each.T)} for each in (data, template)))
    return make_method(MethodOptions(**options)).run(pool, Runner.within_toy(rng))


def search_significance(data, template, rng, **options):
    return significance_of(finding_of(data, template, rng, **options).pvalue.log)


def median_significance(draw, repeats, test=search_significance):
    """The median, and the range of 68 % of the repeats. A deficit counts as 0 sigma."""
    values = np.maximum(0, repeated(lambda rng: test(*draw(rng), rng), repeats))
    median, low, high = np.quantile(values, [0.5, 0.16, 0.84])
    return float(median), f"{low:.1f} to {high:.1f}"


def gaussian(features, change, events=EVENTS):
    """Unit Gaussians. `change` edits the data in place."""

    def draw(rng):
        data, template = rng.normal(size=(2, events, features))
        change(data, rng)
        return data, template

    return draw


def blob(count, centre, width):
    def change(data, rng):
        data[:count, : len(centre)] = rng.normal(centre, width, (count, len(centre)))

    return change


def linear(shift=0.0, scale=1.0, features=slice(1)):
    def change(data, _rng):
        data[:, features] = scale * data[:, features] + shift

    return change


def correlated(correlation):
    def change(data, _rng):
        data[:, 1] = correlation * data[:, 0] + np.sqrt(1 - correlation**2) * data[:, 1]

    return change


def line(count, slope, offset, width):
    def change(data, rng):
        data[:count, 1] = slope * data[:count, 0] + rng.normal(offset, width, count)

    return change


def far_tail(count, events):
    def draw(rng):
        samples = np.stack([rng.exponential(size=(2, events)), rng.normal(size=(2, events))], -1)
        samples[0, :count, 0] = rng.normal(20, 0.5, count)
        return tuple(samples)

    return draw


def falling_spectrum(mean_count, signal):
    """Appendix C of Letizia et al., arXiv:2204.02317, with Poisson counts."""

    def draw(rng):
        background = rng.exponential(1 / 8, rng.poisson(2000))
        data = np.append(background, signal(rng, rng.poisson(mean_count)))
        return data[:, None], rng.exponential(1 / 8, (200_000, 1))

    return draw


BROAD = {
    "30 at 20 on a unit exponential, 100,000 + 100,000": far_tail(30, 100_000),
    "60 such events, 300,000 + 300,000": far_tail(60, 300_000),
    "one of 4 features shifted by 0.06": gaussian(4, linear(shift=0.06)),
    "one of 4 wider by 4.5 %": gaussian(4, linear(scale=1.045)),
    "two of 4 correlated by 0.06": gaussian(4, correlated(0.06)),
    "all of 10 shifted by 0.022": gaussian(10, linear(shift=0.022, features=slice(10))),
    "150 shifted by 1 in all of 12": gaussian(12, blob(150, [1] * 12, 1)),
    "330 on y = 0.4 x + 0.8, 0.02 wide, in 4": gaussian(4, line(330, 0.4, 0.8, 0.02)),
}

# With the published median significance of NPLM, which also uses the known rate.
NPLM = {
    "10 at 0.8, width 0.02": (falling_spectrum(10, lambda rng, n: rng.normal(0.8, 0.02, n)), 2.43),
    "90 at 0.2, width 0.02": (falling_spectrum(90, lambda rng, n: rng.normal(0.2, 0.02, n)), 2.82),
    "90 as x^2 exp(-8 x)": (falling_spectrum(90, lambda rng, n: rng.gamma(3, 1 / 8, n)), 3.04),
}

COMPACT = {
    "140 at (1.5, 1), width 0.1": gaussian(2, blob(140, [1.5, 1], 0.1), 25_000),
    "60 at (0.3, -0.5), width 0.02": gaussian(2, blob(60, [0.3, -0.5], 0.02), 25_000),
    "60 at (2, 2, 2, 2), width 0.5": gaussian(4, blob(60, [2] * 4, 0.5), 25_000),
    "450 on the diagonal, width 0.05": gaussian(2, line(450, 1, 0, 0.05), 25_000),
}
