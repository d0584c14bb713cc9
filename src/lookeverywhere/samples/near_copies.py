"""Recognise an oversampled template, whose events come in clumps around their parents.

Data and template then differ more than chance allows in small cells everywhere. A signal does
that in few cells, and a smooth difference does it most in large ones.
"""

import math
from itertools import combinations

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import InputError
from lookeverywhere.samples.pool import Pool
from lookeverywhere.stats.quantiles import bin_numbers

_MOST_FEATURES, _MOST_BITS = 4, 20
_FEWEST_FREEDOM = 100  # in the first level that counts as fine
_FIRST_FINE_LEVEL = 2  # eight bins a feature
_SIGMAS, _HINT = 4.5, 1.5
_LEAST_RISE = 0.03  # of the variance, under which clumps do no harm


def refuse_near_copies(pool: Pool, source: str) -> None:
    clipped, excess, freedom, *clumpings = _excess_by_level(pool).T
    sigmas = clipped / np.sqrt(2 * np.maximum(freedom, 1))
    fine = [x for x in range(_FIRST_FINE_LEVEL, len(freedom)) if freedom[x] >= _FEWEST_FREEDOM]
    for first, end in combinations([*fine, *(last + 1 for last in fine[-1:])], 2):
        differs, *clumps = (
            x[first:end].sum() / math.sqrt(end - first) for x in (sigmas, *clumpings)
        )
        least = max(2 * excess[: fine[0]].sum(), _LEAST_RISE * freedom[first:end].sum())
        if differs > _HINT and max(clumps) > _SIGMAS and clipped[first:end].sum() > least:
            raise InputError(
                f"{source} seems oversampled: in small cells everywhere, it differs from the data "
                "more than independent events do, which fakes an excess. If events share a parent, "
                "name the column of parents with --group (group=). If they come from a generator "
                "fitted to N events, give --generator-events N. If it is the data that hold "
                "several rows per collision, keep one of each."
            )


def _excess_by_level(pool: Pool) -> Floats:
    """From coarse to fine: chi-square less its mean, clipped and whole; that mean; two clumpings.

    Each level halves the bins of every feature, and tests each cell against the one that it is in.
    """
    names = pool.canonical_names()[:_MOST_FEATURES]
    bits = max(1, min(15, int(min(_MOST_BITS, math.log2(len(pool)) + 1) // len(names))))
    cells = np.zeros(len(pool), np.int32)
    for name in names:
        column = pool.columns[name]
        some = np.sort(column[:: 1 + len(column) // 50_000]).astype(np.float32)
        edges = some[np.arange(1, 2**bits) * len(some) // 2**bits]
        cells <<= bits
        cells += bin_numbers(edges, column.astype(np.float32, copy=False))
    size, count = 2 ** (bits * len(names)), len(names)
    data = np.bincount(cells[: pool.data_events], minlength=size).astype(float)
    events = data + np.bincount(cells[pool.data_events :], minlength=size)
    levels = []
    for bit in range(bits, 0, -1):
        halves = [*range(0, 2 * count, 2), *range(1, 2 * count, 2)]
        events, data = (
            x.reshape((2 ** (bit - 1), 2) * count).transpose(halves).reshape(-1, 2**count)
            for x in (events, data)
        )
        total, marked = events.sum(axis=1), data.sum(axis=1)
        mixed = (marked > 0) & (marked < total) & (total > 2)
        own, share = events[mixed], (marked / np.maximum(total, 1))[mixed, None]
        squares = (data[mixed] - share * own) ** 2 / (np.maximum(own, 1) * share * (1 - share))
        freedom = np.count_nonzero(own, axis=1) - 1
        excess = squares.sum(axis=1) * (1 - 1 / total[mixed]) - freedom  # 0 on average, exactly
        clipped = np.minimum(excess, 4 * np.sqrt(2 * freedom))
        ratio = pool.template_events / pool.data_events
        clumpings = _clumping(data, events - data, ratio), _clumping(events - data, data, 1 / ratio)
        levels.append([clipped.sum(), excess.sum(), freedom.sum(), *clumpings])
        events, data = total, marked
    return np.array(levels[::-1])


def _clumping(data: Floats, template: Floats, ratio: float) -> float:
    """In sigma, how much likelier a template event shares its cell with another than with data.

    The counts are (larger cell, cell within it). The largest tenth of the terms are clipped,
    so that a real feature, such as a dead strip, cannot give many sigma.
    """

    def surplus(data: Floats, template: Floats) -> Floats:
        return template * (template - 1 - ratio * data)

    totals = data.sum(axis=1), template.sum(axis=1)
    pairs = surplus(data, template).sum(axis=1) - surplus(*totals) / data.shape[1]
    pairs /= np.maximum(totals[0] + totals[1], 1)
    pairs = np.minimum(pairs, np.quantile(np.abs(pairs[totals[0] + totals[1] > 0]), 0.9))
    return float(pairs.sum() / math.sqrt(pairs @ pairs or 1))
