"""Deal the events at random into a member's training and validation halves."""

from typing import NamedTuple

import numpy as np

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.jit import compiled
from lookeverywhere.models.bdt.intrinsics import kernel
from lookeverywhere.models.bdt.tree import padded
from lookeverywhere.simd import aligned_zeros


class Half(NamedTuple):
    """A member's training or validation events. The first `n_data` are data, the rest template."""

    n_data: int
    rows: Ints
    codes: Array
    odds: Floats

    @property
    def data_rows(self) -> Ints:
        return self.rows[: self.n_data]

    @property
    def template_rows(self) -> Ints:
        return self.rows[self.n_data :]


def empty_half(n_data: int, n_template: int, features: int) -> Half:
    events = n_data + n_template
    codes = aligned_zeros((features, padded(events)), np.uint8)
    return Half(n_data, np.empty(events, np.intp), codes, np.empty(events, np.float32))


@compiled
def deal(rows: Ints, rng: np.random.Generator, coins: Array, heads: Ints, tails: Ints) -> None:
    """Share `rows` between `heads` and `tails`, about equally long, with all ways equally likely.

    Tossing coins, then turning random ones until the count is right, takes one random number for
    32 rows where a shuffle takes one for each, and keeps the rows in order. `coins` is work space.
    """
    excess = -len(heads)  # of heads
    bits = 0
    for index in range(len(rows)):
        bits = bits >> 1 if index % 32 else int(rng.random() * 2**32)
        coins[index] = bits & 1
        excess += bits & 1
    while excess:
        index = int(rng.random() * len(rows))
        if coins[index] == (excess > 0):
            coins[index] ^= 1
            excess += -1 if excess > 0 else 1

    n_heads = n_tails = 0
    for index in range(len(rows)):
        # Writing to both sides avoids a branch that no processor could predict.
        if n_heads < len(heads):
            heads[n_heads] = rows[index]
        if n_tails < len(tails):
            tails[n_tails] = rows[index]
        n_heads += coins[index]
        n_tails += 1 - coins[index]


@kernel
def gather_codes(codes: Array, rows: Ints, gathered: Array) -> None:
    for feature in range(len(codes)):
        source, target = codes[feature], gathered[feature]
        for event in range(len(rows)):
            target[event] = source[np.uintp(rows[event])]
