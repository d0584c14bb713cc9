"""Seeded toy samples, and the loader of the LHC Olympics features."""

from typing import Any

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.errors import check_count
from lookeverywhere.files.lhco import lhco

__all__ = ["dijets", "gaussian", "lhco"]


def gaussian(events: int, features: int = 2, *, rng: Any = None) -> Floats:
    """Independent unit Gaussians as events: the toy of [1]_.

    Parameters
    ----------
    events : int
        The number of rows.
    features : int, default 2
        The number of columns.
    rng : int, numpy.random.Generator or None
        The seed. None gives other events each time.

    Returns
    -------
    float32 array of shape (events, features)

    References
    ----------
    .. [1] Hein, Nachman and Shih, arXiv:2512.13787.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> le.datasets.gaussian(1000, 3, rng=0).shape
    (1000, 3)
    """
    shape = check_count("features", features), check_count("events", events, least=0)
    return np.random.default_rng(rng).standard_normal(shape, np.float32).T


def dijets(events: int, signal_events: int = 0, *, rng: Any = None) -> dict[str, Floats]:
    """A rough imitation of the LHC Olympics dijet features, for examples and tests.

    Parameters
    ----------
    events : int
        The number of events, signal included.
    signal_events : int, default 0
        This many events, at the end, have two two-pronged jets of 0.1 and 0.5 TeV.
    rng : int, numpy.random.Generator or None
        The seed. None gives other events each time.

    Returns
    -------
    dict of float32 arrays
        ``mj1`` is the lighter jet's mass and ``delta_mj`` the difference to the heavier one's, in
        TeV. ``tau21_j1`` and ``tau21_j2`` are low for a jet with two prongs.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> events = le.datasets.dijets(1000, signal_events=100, rng=0)
    >>> list(events)
    ['mj1', 'delta_mj', 'tau21_j1', 'tau21_j2']
    >>> round(float(events["delta_mj"][-100:].mean()), 1)
    0.4
    """
    signal = check_count("signal_events", signal_events, 0, check_count("events", events, least=0))
    rng = np.random.default_rng(rng)
    background_masses = rng.lognormal(np.log(0.14), 0.75, (events - signal, 2))
    signal_masses = rng.normal([0.1, 0.5], [0.012, 0.035], (signal, 2))
    masses = np.sort(np.concatenate([background_masses, signal_masses]), axis=1)
    typical_tau21 = 0.35 + 0.35 * np.exp(-masses / 0.2)
    typical_tau21[events - signal :] = 0.25, 0.17
    tau21 = rng.beta(7 * typical_tau21, 7 * (1 - typical_tau21))
    columns = {
        "mj1": masses[:, 0],
        "delta_mj": masses[:, 1] - masses[:, 0],
        "tau21_j1": tau21[:, 0],
        "tau21_j2": tau21[:, 1],
    }
    return {name: column.astype(np.float32) for name, column in columns.items()}
