"""The usual dijet features, from the official LHC Olympics 2020 feature file."""

from typing import TYPE_CHECKING

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.files.reader import Source, column_names, read

if TYPE_CHECKING:
    import pandas as pd

GEV_PER_TEV = 1000


def lhco(path: Source) -> "pd.DataFrame":
    """Turn the LHC Olympics 2020 feature file into the features that most papers use.

    Parameters
    ----------
    path : path, list of paths, or table in memory
        ``events_anomalydetection_v2.features.h5`` from Zenodo record 4536377, or any input with its
        columns: ``pxj1, pyj1, pzj1, mj1, tau1j1, tau2j1`` and the same for ``j2``, in GeV.

    Returns
    -------
    pandas.DataFrame
        ``mjj``, ``mj1`` and ``delta_mj`` in TeV, ``tau21_j1``, ``tau21_j2``, and ``label`` if the
        input has one. Jet 1 is the lighter jet. tau21 is 0 for a jet whose tau1 is 0.
    """
    import pandas as pd

    quantities = ("px", "py", "pz", "m", "tau1", "tau2")
    names = [f"{quantity}j{jet}" for quantity in quantities for jet in (1, 2)]
    label = [name for name in column_names(path) if name.lower() == "label"]
    table = read(path, names + label).to_numpy(dtype=float).T
    px, py, pz, mass, tau1, tau2 = table[: len(names)].reshape(len(quantities), 2, -1)

    energy = np.sqrt(px**2 + py**2 + pz**2 + mass**2)
    mjj_squared = energy.sum(0) ** 2 - px.sum(0) ** 2 - py.sum(0) ** 2 - pz.sum(0) ** 2
    tau21 = np.divide(tau2, tau1, out=np.zeros_like(tau2), where=tau1 != 0)

    def by_mass(jets: Floats) -> Floats:
        return np.where(mass[0] <= mass[1], jets, jets[::-1])

    (lighter, heavier), (tau21_j1, tau21_j2) = by_mass(mass), by_mass(tau21)
    features = {
        "mjj": np.sqrt(np.maximum(mjj_squared, 0)) / GEV_PER_TEV,
        "mj1": lighter / GEV_PER_TEV,
        "delta_mj": (heavier - lighter) / GEV_PER_TEV,
        "tau21_j1": tau21_j1,
        "tau21_j2": tau21_j2,
    }
    return pd.DataFrame(features | ({"label": table[-1]} if label else {}))
