"""Find the cut of a leaf that lowers the loss most, and the value of a leaf."""

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.models.bdt.histogram import GRADIENT_UNIT, SLOTS, FixedPoint
from lookeverywhere.models.bdt.intrinsics import kernel

MIN_HESSIAN = 1e-3  # of a leaf, as in scikit-learn and LightGBM: it bounds the leaf's value
LAST = SLOTS - 1  # the slot of a histogram that holds the leaf's totals


@kernel
def best_cut(histogram: Array, fixed: FixedPoint, min_leaf_events: int) -> tuple[float, int, int]:
    """The gain, feature and last bin on the left of the best cut. The gain is 0 if there is none.

    With sums G of gradients and H of hessians, the gain G_l^2 / H_l + G_r^2 / H_r - G^2 / H equals
    (G_l H_r - G_r H_l)^2 / (H_l H_r H), in which no large terms cancel. Its units are arbitrary.
    """
    total_gradient, total_packed = histogram[0, LAST].gradient, histogram[0, LAST].packed
    count_mask = (1 << fixed.count_bits) - 1
    if (total_packed & count_mask) < 2 * min_leaf_events:
        return 0.0, 0, 0
    min_hessian = MIN_HESSIAN * fixed.hessian_unit
    best_key, best_feature = np.int64(0), 0
    for feature in range(len(histogram)):
        feature_key = np.int64(0)
        for slot in range(SLOTS):
            left = histogram[feature, slot].packed
            right = total_packed - left
            hessian_left = float(left >> fixed.count_bits)
            hessian_right = float(right >> fixed.count_bits)
            gradient_left = float(histogram[feature, slot].gradient)
            gradient_right = float(total_gradient) - gradient_left
            imbalance = gradient_left * hessian_right - gradient_right * hessian_left
            gain = imbalance * imbalance / (hessian_left * hessian_right)
            enough_events = min(left & count_mask, right & count_mask) >= min_leaf_events
            allowed = enough_events & (hessian_left >= min_hessian) & (hessian_right >= min_hessian)
            # Positive floats sort as their bits do. With the bin in the last byte, one integer
            # maximum, which vectorises, finds both the best gain and the first bin that has it.
            key = (np.float64(gain if allowed else 0.0).view(np.int64) & ~LAST) | (LAST - slot)
            feature_key = max(feature_key, key)
        if (feature_key & ~LAST) > (best_key & ~LAST):
            best_key, best_feature = feature_key, feature
    if best_key == 0:
        return 0.0, 0, 0
    gain = np.int64(best_key).view(np.float64) / (total_packed >> fixed.count_bits)
    return gain, best_feature, LAST - int(best_key & LAST)


@kernel
def events_up_to(histogram: Array, fixed: FixedPoint, feature: int, last_bin: int) -> int:
    return histogram[feature, last_bin].packed & ((1 << fixed.count_bits) - 1)


@kernel
def newton_step(histogram: Array, fixed: FixedPoint) -> float:
    """The change of log odds, -G / H, that minimises the leaf's loss to second order."""
    gradient = histogram[0, LAST].gradient / GRADIENT_UNIT
    hessian = (histogram[0, LAST].packed >> fixed.count_bits) / fixed.hessian_unit
    return -gradient / hessian
