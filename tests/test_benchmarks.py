"""The benchmarks use the package's inner names, which a change can take from them unnoticed."""

import runpy
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "benchmarks"


@pytest.mark.parametrize("script", sorted(FOLDER.glob("*.py")), ids=lambda path: path.name)
def test_it_imports(script, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    try:
        assert runpy.run_path(str(script))["__doc__"]
    except ModuleNotFoundError as error:
        if error.name not in ("lightgbm", "torch"):
            raise
        pytest.skip(f"{error.name} comes with the benchmarks extra")
