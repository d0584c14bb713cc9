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


def test_one_command_selects_and_derives_from_the_cms_file(command, real_data):
    path = real_data / "cms" / "MuRun2010B_0.csv"
    finished = command(
        *("scan", path, "--where", "Q1*Q2 < 0"),
        *("--features", "pt=sqrt((px1+px2)^2 + (py1+py2)^2)"),
        *("--mass", "M", "--range", 8, 12, "--width", 2, "--toys", 99, "--json"),
    )
    assert finished.status == 0, finished.stderr
    found = json.loads(finished.stdout)

    pairs = pd.read_csv(path).rename(columns=str.strip).query("Q1 != Q2")
    prepared = {"pt": np.hypot(pairs.px1 + pairs.px2, pairs.py1 + pairs.py2), "M": pairs.M}
    expected = le.scan(prepared, mass="M", range=(8, 12), width=2, toys=99, rng=0).to_dict()
    assert found["windows"] == expected["windows"]
    assert f"kept {len(pairs):,} of 10,000 events" in found["notes"][0]


def test_a_bad_file_gets_one_line_and_status_2(command, tmp_path):
    (tmp_path / "a.csv").write_text("pt;eta\n1,500;2\n2,500;3\n")
    finished = command("search", tmp_path / "a.csv", tmp_path / "a.csv")
    assert finished.status == 2
    assert "decimal commas" in finished.stderr
    assert finished.stderr.count("\n") == 1
