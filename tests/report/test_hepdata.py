"""HEPData's own validator accepts each export, and the tables hold the results' numbers."""

import socket
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from hepdata_validator.full_submission_validator import FullSubmissionValidator

import lookeverywhere as le

OLD = Path(__file__).parents[1] / "results/format-1"


@pytest.fixture(autouse=True)
def offline_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(socket, "socket", lambda *_, **__: pytest.fail("it opened a socket"))


def check(**place):
    validator = FullSubmissionValidator(autoload_remote_schemas=False)
    is_valid = validator.validate(**place)
    assert is_valid, [str(x) for each in validator.get_messages().values() for x in each]


def exported(result, name, **options):
    """The columns of one table, of an export that is valid as a whole."""
    result.to_hepdata("hepdata", **options)
    check(directory="hepdata")
    table = yaml.safe_load(Path("hepdata", f"{name}.yaml").read_text())
    return [*table["independent_variables"], *table["dependent_variables"]]


def values(column):
    return [entry["value"] for entry in column["values"]]


def test_limits_in_fb_with_dashes_for_none(limited):
    labels = {"m": "$m_{jj}$ [TeV]"}
    mass, observed, *bands = exported(limited, "limits", labels=labels, luminosity=5, energy=13)
    assert (mass["header"], values(mass)) == ({"name": "$m_{jj}$", "units": "TeV"}, [1, 2, 3, 4, 5])
    assert (observed["header"]["units"], values(observed)) == ("fb", [2, 4, "-", 8, 10])
    assert values(bands[2]) == [2.2, 4.4, "-", 8.8, 11]
    assert values(bands[4]) == [4, 8, "-", 16, "-"]
    assert {"name": "SQRT(S)", "units": "GeV", "value": 13000} in observed["qualifiers"]
    assert [path.name for path in Path().iterdir()] == ["hepdata"]


def test_names_that_look_like_ranges_are_valid(limited):
    unordered = replace(limited, limits=tuple(replace(x, mass=None) for x in limited.limits))
    assert values(exported(unordered, "limits")[0])[0] == '"100-50"'


def test_pvalues_of_all_windows(scanned):
    deep = replace(scanned.windows[0], log_pvalue=-2000.0)
    result = replace(scanned, windows=(deep, *scanned.windows[1:]))
    mass, _, pvalues, logarithms, *_ = exported(result, "pvalue")
    assert [(x["low"], x["high"]) for x in mass["values"]] == [
        (x.low, x.high) for x in result.windows
    ]
    expected = [pytest.approx(x.pvalue, rel=1e-4) if x.pvalue else "-" for x in result.windows]
    assert values(pvalues) == expected
    assert values(logarithms)[0] == -868.59


def test_a_distribution_with_its_errors(fitted):
    _, data, background, signal = exported(fitted, "stack-1")
    assert (values(data), values(background)) == ([85, 24, 0], [90, 20, 3])
    assert values(signal) == [1, 3, 6]
    assert data["values"][2]["errors"][0]["asymerror"] == {"minus": 0, "plus": 1.841}


def test_users_text_stays_text():
    name = "!!null $a$ {b}: #c\x1b\n- d"
    data, template = np.random.default_rng(0).normal(size=(2, 500))
    result = le.search({name: data}, {name: template}, method="binned", rng=0)
    assert exported(result, "feature-1")[0]["header"] == {"name": r"!!null \$a\$ {b}: #c\x1b\n- d"}


@pytest.mark.parametrize("verb", ["search", "scan", "significance"])
def test_results_of_format_1_as_archives(verb):
    le.load(OLD / verb).to_hepdata("upload.zip")
    check(archive="upload.zip")


def test_only_an_export_is_replaced_and_only_when_asked(limited, searched):
    limited.to_hepdata("hepdata")
    with pytest.raises(le.InputError, match="exists"):
        searched.to_hepdata("hepdata")
    assert exported(searched, "feature-1", overwrite=True)  # invalid, if an old table had stayed
    Path("hepdata/mine.yaml").write_text("mine")
    with pytest.raises(le.InputError, match=r"holds mine\.yaml"):
        searched.to_hepdata("hepdata", overwrite=True)
    with pytest.raises(le.InputError, match="not of calibrate"):
        le.load(OLD / "calibrate").to_hepdata("other")
