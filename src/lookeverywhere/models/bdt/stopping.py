"""Judge a member on its validation half."""

import math

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.jit import compiled
from lookeverywhere.models.bdt.intrinsics import kernel
from lookeverywhere.models.bdt.sampling import Half

MIN_IMPROVEMENT = 1e-7  # of the mean loss, as in scikit-learn

# A float64 is 2^exponent times a mantissa from 1 to 2.
MANTISSA_BITS = 52
EXPONENT_BIAS = 1023
EVENTS_PER_LOG = 960  # a product of under 1,024 mantissas cannot overflow


@kernel
def has_improved(losses: Floats) -> bool:
    """Whether any later loss is clearly under the first."""
    improved = False
    for later in range(1, len(losses)):
        improved |= losses[later] < losses[0] - MIN_IMPROVEMENT
    return improved


@compiled(error_model="numpy", fastmath={"reassoc"})
def mean_loss(half: Half) -> float:
    """The mean of log(1 / p), where p is the probability given to an event's own class.

    Adding the exponents of 1 / p and multiplying its mantissas spares nearly all logarithms.
    """
    one = np.float32(1)
    total = 0.0
    for start in range(0, len(half.odds), EVENTS_PER_LOG):
        odds = half.odds[start : start + EVENTS_PER_LOG]
        exponents, mantissas = np.int64(0), np.float64(1)
        for event in range(len(odds)):
            own_odds = odds[event] if event < half.n_data - start else one
            bits = np.float64((one + odds[event]) / own_odds).view(np.int64)
            exponent = (bits >> MANTISSA_BITS) - EXPONENT_BIAS
            exponents += exponent
            mantissas *= np.int64(bits - (exponent << MANTISSA_BITS)).view(np.float64)
        total += exponents * math.log(2) + math.log(mantissas)
    return total / max(len(half.odds), 1)
