import math

import pandas as pd
import pytest

from lookeverywhere.files.lhco import lhco


@pytest.mark.filterwarnings("ignore::Warning:tables")
def test_the_jets_are_ordered_by_mass_and_given_in_tev(tmp_path):
    # Back to back with |p| = 1200 GeV: the energies are 1300 and 1500 GeV, so mjj = 2.8 TeV.
    light = {"px": 720.0, "py": 0.0, "pz": 960.0, "m": 500.0, "tau1": 0.5, "tau2": 0.1}
    heavy = {"px": -720.0, "py": 0.0, "pz": -960.0, "m": 900.0, "tau1": 0.4, "tau2": 0.3}
    pairs = [(light, heavy), (heavy, light), (light | {"tau1": 0.0, "tau2": 0.0}, light)]
    official = pd.DataFrame(
        {f"{name}j{i}": value for i, jet in enumerate(pair, 1) for name, value in jet.items()}
        for pair in pairs
    )
    official.assign(label=[0.0, 1.0, 0.0]).to_hdf(tmp_path / "features.h5", key="df")
    expected = {
        "mjj": [2.8, 2.8, math.sqrt(2.6**2 - 2.4**2)],
        "mj1": [0.5, 0.5, 0.5],
        "delta_mj": [0.4, 0.4, 0],
        "tau21_j1": [0.2, 0.2, 0],
        "tau21_j2": [0.75, 0.75, 0.2],
        "label": [0.0, 1.0, 0.0],
    }
    pd.testing.assert_frame_equal(lhco(tmp_path / "features.h5"), pd.DataFrame(expected))
    assert "label" not in lhco(official)
