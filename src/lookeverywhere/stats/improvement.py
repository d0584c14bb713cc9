"""The significance improvement characteristic, SIC = signal efficiency / sqrt(background's)."""

import numpy as np

from lookeverywhere.arrays import Floats


def max_sic(signal_scores: Floats, background_scores: Floats, fewest_background: int) -> float:
    """Over the cuts that `fewest_background` background events or more pass; 0 if there is none."""
    signal, background = np.sort(signal_scores), np.sort(background_scores)
    # The best cut lies on a signal event, or on the last background event that must pass.
    cuts = np.concatenate([signal, background[-fewest_background:][:1]])
    passing = len(background) - background.searchsorted(cuts)
    allowed = passing >= fewest_background
    efficiency = 1 - signal.searchsorted(cuts[allowed]) / len(signal)
    return float(np.max(efficiency / np.sqrt(passing[allowed] / len(background)), initial=0.0))
