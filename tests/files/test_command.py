"""The reader as the command line uses it."""

import json

import numpy as np
import pandas as pd
import pytest

import lookeverywhere as le

pytestmark = pytest.mark.filterwarnings("ignore::Warning:tables")


@pytest.fixture(scope="module")
def samples():
    rng = np.random.default_rng(2)
    return [
        pd.DataFrame({"a": rng.normal(shift, size=300), "b": rng.exponential(size=300)})
        for shift in (0.1, 0)
    ]


def outcome(result):
    return result["pvalue"], result["raw_pvalue"]


def test_every_format_gives_the_same_p_value(command, save, samples):
    finished = command("search", *map(save, samples), "--toys", 199, "--json")
    assert finished.status == 0, finished.stderr
    expected = le.search(*samples, toys=199, rng=0).to_dict()
    assert outcome(json.loads(finished.stdout)) == outcome(expected)
