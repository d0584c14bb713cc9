import numpy as np
import pytest

from lookeverywhere.stats.repeats import repeated_counts


@pytest.mark.parametrize("dtype", [np.float32, np.uint64])
def test_repeated_counts_agree_with_counting(dtype):
    rng = np.random.default_rng(0)
    for _ in range(300):
        first, second = (
            np.sort(rng.integers(12, size=rng.integers(15))).astype(dtype) for _ in "ab"
        )
        counts = np.array([np.bincount(x.astype(int), minlength=12) for x in (first, second)])
        assert np.array_equal(repeated_counts(first, second), counts[:, counts.sum(axis=0) > 1])
