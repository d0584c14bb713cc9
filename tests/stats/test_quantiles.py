import numpy as np
import pytest

from lookeverywhere.stats.quantiles import bin_numbers


@pytest.mark.parametrize("events", [1000, 150_000])  # by bisection, and by a table
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bin_numbers_agree_with_numpy(events, dtype):
    rng = np.random.default_rng(0)
    normal = rng.normal(size=events)
    extremes = [0.0, -0.0, 1e-44, -1e-44, 9e37, -9e37]
    for values in (
        normal,
        np.round(3 * normal),
        1e5 + normal,
        np.sinh(10 * normal),
        1e-41 * normal,
    ):
        values = np.append(extremes, values).astype(dtype)
        some = np.unique(values[:700]).astype(float)
        for edges in (some, some[:0], np.nextafter(some, np.inf), np.append(some, [np.inf] * 999)):
            assert np.array_equal(bin_numbers(edges, values), edges.searchsorted(values, "right"))
