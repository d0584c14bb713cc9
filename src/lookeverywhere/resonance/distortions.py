"""A candidate's region was chosen for its excess, so its spectrum flatters a peak.

An edge or a bend in the background acts on whole features. So give each its own best region,
window included. If one is seen there more clearly than any peak, that counts against the peak.
"""

from itertools import combinations

import numpy as np
from scipy import special

from lookeverywhere.resonance.closure import Sidebands
from lookeverywhere.resonance.fits import gaussians
from lookeverywhere.resonance.misfits import MisfitTest, binned, higher_terms
from lookeverywhere.resonance.slices import PER_WIDTH
from lookeverywhere.samples.pool import Columns

_STEPS = np.arange(-12, 13) / (2 * PER_WIDTH)
_STEP_WIDTHS = (0.02, 0.12)
_PEAK_CENTRES, _PEAK_WIDTHS = np.linspace(-0.375, 0.375, 7), (0.1, 0.2, 0.33)
_BY_CHANCE = 2.0  # the edges are more, and so reach a little further


def distortion_lead(sidebands: Sidebands, columns: Columns) -> float:
    """In Z squared, of the clearest edge or bend in `columns` over the clearest peak; 0 or more."""
    slices, degree = sidebands.slices, sidebands.degree
    if not columns or len(slices.places) < degree + 5:
        return 0.0
    steps = np.vstack([special.expit((slices.places - _STEPS[:, None]) / w) for w in _STEP_WIDTHS])
    bends = higher_terms(slices, degree, 2)
    peaks = gaussians(slices.places, _PEAK_CENTRES, _PEAK_WIDTHS)
    test = MisfitTest(slices, degree, np.vstack([steps, bends, peaks]))
    coarse = [binned(column, for_pairs=True) for column in columns.values()]
    regions = [*([binned(column)] for column in columns.values()), *combinations(coarse, 2)]
    sigmas = np.max([test.sigmas(*axes).max(axis=1) for axes in regions], axis=0)
    distortion, peak = sigmas[: -len(peaks)].max(), sigmas[-len(peaks) :].max()
    return max(0.0, float(distortion**2 - peak**2) - _BY_CHANCE)
