import math
from dataclasses import replace

import numpy as np
import pytest
from matplotlib import pyplot

import lookeverywhere as le
from lookeverywhere.results.limit import CLsCurve, SignalLimit


@pytest.fixture(autouse=True)
def no_open_figures():
    yield
    pyplot.close("all")


@pytest.fixture(scope="session")
def searched():
    rng = np.random.default_rng(0)
    data, template = rng.normal(size=(2, 2000))
    data[:150] = rng.normal(1, 0.1, 150)
    return le.search({"pt": data}, {"pt": template}, rng=0)


@pytest.fixture(scope="session")
def scanned():
    """Two widths, with a blind range in which no window has a result."""
    masses = np.random.default_rng(0).exponential(2, 6000)
    options = {"range": (1, 4), "width": [0.5, 1], "blind_range": (2, 2.5)}
    return le.scan({"m": masses}, mass="m", rng=0, **options)


@pytest.fixture(scope="session")
def fitted():
    return le.significance(
        [90.0, 20.0, 3.0], [1.0, 3.0, 6.0], observed=[85, 24, 0], histograms=True, limit=True
    )


@pytest.fixture(scope="session")
def limited(scanned):
    """Limits of 10, 20, none, 40 and 50 events. The last has no upper edge to its outer band."""

    def limit(mass):
        events = math.inf if mass == 3 else 10.0 * mass
        expected = [events * factor for factor in (0.5, 0.7, 1.1, 1.4, 2)]
        steps = np.linspace(0, 100, 20)
        falling = np.exp(-3 * steps / np.array([[events], *zip(expected)]))
        return SignalLimit(
            name=f"{mass}00-50",
            mass=float(mass),
            observed=events,
            expected=(*expected[:4], math.inf if mass == 5 else expected[4]),
            efficiency=1.0,
            predicted=300 / mass**2,
            curve=CLsCurve(steps, falling[0], falling[1:]),
        )

    return replace(scanned, limits=tuple(map(limit, range(1, 6))))
