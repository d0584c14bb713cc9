"""The kernel scan's p-values against brute force, for each family and for the whole search."""

import math

import numpy as np
from common import print_table, run_parts
from signals import finding_of, repeated

from lookeverywhere.methods.kernel.directions import Outskirts
from lookeverywhere.methods.kernel.draws import counts_of, permuted_marks
from lookeverywhere.methods.kernel.regions import Regions
from lookeverywhere.methods.kernel.ridges import best_ridge
from lookeverywhere.methods.kernel.smooth import Smooth
from lookeverywhere.methods.kernel.statistic import log_statistics
from lookeverywhere.methods.kernel.tail import sampled_tail
from lookeverywhere.runner.runner import Runner, available_cores

RUNNER = Runner(0, available_cores())
SIZES = [(300, 300), (40, 4000)]
BATCHES = 62_500  # of 32 permutations
LEVELS = (1e-2, 1e-3, 1e-4, 1e-5)
DRAWS = 20_000
SEARCHES = 500


def awkward_events(rng, count):
    """A Cauchy feature, a count, and a rounded log-normal one that is often undefined."""
    rounded = np.where(rng.random(count) < 0.3, -9, rng.lognormal(size=count).round(1))
    return np.stack([rng.standard_cauchy(count), rng.poisson(3, count), rounded], axis=1)


def families_of(finding):
    """Each view stays as it was chosen for these marks. The p-value counts all possible views."""
    setting = finding.setting
    outskirts = Outskirts(setting)
    views = best_ridge(setting, diagonal_only=False), outskirts.direction(), outskirts.distance()
    return {
        "boxes and tails": Regions.of_features(setting, 0.0, {(0,): 1, (1,): 1, (0, 1): 2}),
        **{each.name: each for each in finding.families if isinstance(each, Smooth)},
        **{view.name: Regions.of_view(setting, 0.0, view) for view in views},
    }


def statistic_of(family):
    """From a word of marks per event to ln T in each lane."""
    sampler = family.sampler
    if isinstance(family, Smooth):
        table = np.hstack([values for _, values in sampler.monomials.blocks(sampler.codes)])
        table = (table.T - sampler.means.astype("f4")) * math.sqrt(1 - 1 / table.shape[1])

        def smooth(marks):
            bits = np.unpackbits(marks.view(np.uint8), bitorder="little").reshape(-1, 32)
            return sampler.log_statistic(sampler.chi_squares(bits.astype("f4").T @ table))

        return smooth
    parts = list(zip(sampler.subsets, sampler.cells, np.log(sampler.shares), strict=True))
    return lambda marks: np.max(
        [
            log_statistics(subset, counts_of(marks, cells, len(subset.events))) + log_share
            for subset, cells, log_share in parts
        ],
        axis=0,
    )


def brute_force_rows(data, template):
    rng = np.random.default_rng(0)
    samples = awkward_events(rng, data), awkward_events(rng, template)
    families = families_of(finding_of(*samples, rng))
    statistics = [statistic_of(family) for family in families.values()]

    def batch(_index, rng):
        marks = permuted_marks(data + template, data, rng)
        return np.array([statistic(marks) for statistic in statistics])

    permuted = RUNNER.run("batches", batch, BATCHES).swapaxes(0, 1).reshape(len(families), -1)
    for (name, family), values in zip(families.items(), permuted, strict=True):
        ratios = []
        for observed in np.quantile(values, 1 - np.array(LEVELS), method="higher"):
            tail = sampled_tail(family.sampler, observed, -observed, DRAWS, RUNNER, "")
            ratios.append(math.exp(tail.pvalue.log) / np.mean(values >= observed))
        yield f"{data:,} + {template:,}", name, *ratios


def brute_force():
    rows = (row for sizes in SIZES for row in brute_force_rows(*sizes))
    title = f"Sampled p over the share of {32 * BATCHES:,} permutations"
    print_table(title, ["events", "family", *(f"at {level:g}" for level in LEVELS)], rows)


def false_alarm_row(data, template):
    def log_pvalue(rng):
        return finding_of(awkward_events(rng, data), awkward_events(rng, template), rng).pvalue.log

    pvalues = np.exp(repeated(log_pvalue, SEARCHES))
    return f"{data:,} + {template:,}", *(np.mean(pvalues <= x) for x in (0.5, 0.1, 0.01))


def false_alarms():
    rows = (false_alarm_row(*sizes) for sizes in [*SIZES, (4000, 40)])
    header = ["events", "p <= 0.5", "p <= 0.1", "p <= 0.01"]
    print_table(f"{SEARCHES:,} whole searches of background", header, rows)


if __name__ == "__main__":
    run_parts([brute_force, false_alarms])
