import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import lookeverywhere as le
from lookeverywhere.cli.app import VERBS


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, signal in {"data": 100, "template": 0, "signal": 2000}.items():
        events = pd.DataFrame(le.datasets.dijets(2000, signal, rng=signal))
        events[["mj1", "delta_mj"]].to_parquet(f"{name}.parquet")


def strict_json(finished):
    assert finished.status == 0, finished.stderr
    return json.loads(finished.stdout, parse_constant=pytest.fail)


def test_search_gives_what_python_gives(command, files):
    printed = strict_json(
        command("search", "data.parquet", "template.parquet", "--json", "--out", "run")
    )
    result = le.search("data.parquet", "template.parquet", rng=0)
    for key in ("pvalue", "log_pvalue", "significance", "kind"):
        assert printed[key] == getattr(result, key)
    assert le.load("run") == result


def test_scan_lists_its_windows(command, files):
    options = "--mass", "mj1", "--range", 0.07, 0.13, "--width", 0.04, "--json"
    printed = strict_json(command("scan", "data.parquet", *options))
    assert {"pvalue", "log_pvalue", "significance", "kind"} <= printed.keys()
    assert [(window["low"], window["high"]) for window in printed["windows"]] == [
        (0.07, 0.11),
        (0.09, 0.13),
    ]
    assert {"closed", "significance"} <= printed["windows"][0].keys()


def test_a_calibration_passes_from_verb_to_verb(command, files):
    options = "--events", 800, "--method", "binned", "--split", "all", "--bins", "0,0.1,0.3,2"
    made = command("calibrate", "template.parquet", "--toys", 99, "--out", "null", *options)
    assert "too small" in made.stdout
    injection = "inject", "template.parquet", "signal.parquet", "--signal-events", "0,200"
    printed = strict_json(command(*injection, "--calibration", "null", "--json", *options))
    assert printed["curves"][0]["significance"]["median"][1] == pytest.approx(2.326, abs=1e-3)


def test_known_probabilities_from_a_file(command, files):
    np.save("chances.npy", [0.5, 0.5])
    options = (
        "--features",
        "mj1",
        "--method",
        "binned",
        "--bins",
        "0,0.3,9",
        "--expected",
        "chances.npy",
    )
    assert strict_json(command("search", "data.parquet", "--json", *options))["significance"] > 10


def test_other_labels_redraw_a_finished_run(command, files, monkeypatch):
    drawn = []
    monkeypatch.setattr(le.report, "write_report", lambda result, _: drawn.append(result.labels))
    search = "search", "data.parquet", "template.parquet", "--out", "run"
    assert command(*search).status == 0
    first, toys = (
        le.load("run"),
        {x: (x.stat().st_ino, x.read_bytes()) for x in Path().glob("run/*/*.toys")},
    )
    labels = "--label", "mj1=$m_{J,1}$ [TeV]", "--label", "delta_mj=a=b", "--luminosity", 139
    assert "Export: tables" in command(*search, *labels, "--export", "tables").stdout
    assert toys and toys == {
        x: (x.stat().st_ino, x.read_bytes()) for x in Path().glob("run/*/*.toys")
    }
    assert le.load("run") == first
    assert "`redraw` exports" in command(*search, "--export", "tables").stderr

    Path("data.parquet").unlink()
    assert command("redraw", "run", "--experiment", "Toy").status == 0
    assert drawn[-1].names == {"mj1": "$m_{J,1}$ [TeV]", "delta_mj": "a=b"}
    assert (drawn[-1].experiment, drawn[-1].luminosity) == ("Toy", 139)
    assert command("redraw", "run/result.json", "--export", "upload.zip").status == 0
    assert Path("upload.zip").exists() and len(drawn) == 3


def test_demo_finds_its_signal_and_explains_the_trials(command):
    finished = command("demo")
    assert "at the level of a discovery" in finished.stdout
    assert "NO signal" in " ".join(finished.stdout.split())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("search missing.csv template.parquet", "missing.csv"),
        ("search data.parquet", "needs a template"),
        ("search data.parquet template.parquet --features mj", "mj1"),
        ("search data.parquet template.parquet --split kfold", "does not apply"),
        ("search data.parquet template.parquet --method bdt --cuts x", "--cuts takes numbers"),
        ("search data.parquet template.parquet --seed -1", "seed"),
        ("search data.parquet template.parquet --jobs 0", "jobs"),
        ("search data.parquet template.parquet --out data.parquet", "it is a file"),
        ("search data.parquet template.parquet --method bdt --calibration nowhere", "nowhere"),
        ("search data.parquet template.parquet --label mj1", "--label takes NAME=TEXT"),
        ("redraw nowhere", "Cannot read"),
        ("calibrate template.parquet --events 1001", "too small a pool"),
        ("scan data.parquet --mass m --range 0 1 --width 0.5", "'m'"),
    ],
)
def test_bad_input_gets_one_line_and_status_two(command, files, arguments, message):
    finished = command(*arguments.split())
    assert (finished.status, finished.stdout) == (2, "")
    assert message in finished.stderr
    assert finished.stderr.count("\n") == 1


@pytest.mark.parametrize("verb", VERBS)
def test_every_verb_has_help(command, verb):
    finished = command(verb, "--help")
    assert (finished.status, "Usage" in finished.stdout) == (0, True)


def test_help_loads_no_numerical_library():
    script = "import sys, lookeverywhere.cli.app; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_a_summary_loads_no_library_for_figures_or_exports():
    script = (
        "import sys, lookeverywhere as le; repr(le.load(sys.argv[1]));"
        "sys.exit(bool({'matplotlib', 'mplhep', 'hepdata_lib'} & set(sys.modules)))"
    )
    saved = Path(__file__).parents[1] / "results/format-1/scan"
    assert subprocess.run([sys.executable, "-c", script, saved]).returncode == 0
