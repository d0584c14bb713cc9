import gc
import os
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import matplotlib
import numpy as np
import pytest
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from scipy import stats

import lookeverywhere as le
from lookeverywhere.cli.app import main
from lookeverywhere.methods import outcome
from lookeverywhere.runner.runner import _InlineRunner
from lookeverywhere.verbs import frame

# Numba, JAX and Matplotlib keep millions of objects alive, which each full collection goes through.
gc.set_threshold(100_000)
matplotlib.use("Agg")
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")
# Hypothesis also draws the constants of whichever modules are loaded, which depends on the tests'
# order. It has no setting for that.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope="session")
def real_data():
    """The folder of public samples that docs/data.md lists."""
    if not os.environ.get("LOOKEVERYWHERE_DATA"):
        pytest.skip("LOOKEVERYWHERE_DATA is not set to the folder of public samples")
    return Path(os.environ["LOOKEVERYWHERE_DATA"])


@dataclass
class Finished:
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def command(capsys):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit:
            main([str(argument) for argument in arguments])
        return Finished(exit.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def no_report(monkeypatch):
    """Results are saved without their page and plots, which take a second or more."""
    monkeypatch.setattr(le.report, "write_report", lambda result, folder: None)


class Concluded(BaseException):
    pass


@pytest.fixture
def search_pvalue():
    """`le.search(...).pvalue` for null tests: without threads, and ended once the p-value is known.

    A test's first two searches also run in full, and must agree.
    """
    conclude, checks = outcome.conclude, iter(range(2))

    def stop(*arguments, **options):
        raise Concluded(conclude(*arguments, **options).pvalue.log)

    def search(*samples, rng, **options):
        seed = rng if isinstance(rng, int) else int(rng.integers(2**53))
        with (
            mock.patch.object(outcome, "conclude", stop),
            mock.patch.object(frame, "Runner", _InlineRunner),
            pytest.raises(Concluded) as concluded,
        ):
            le.search(*samples, rng=seed, jobs=1, **options)
        (log_pvalue,) = concluded.value.args
        if next(checks, None) is not None:
            assert le.search(*samples, rng=seed, jobs=1, **options).log_pvalue == log_pvalue
        return np.exp(log_pvalue)

    return search


@pytest.fixture
def assert_valid():
    """Fails if p <= a comes more often than a, beyond what chance does once in 2,000 times."""

    def check(pvalues, levels=(0.01, 0.05, 0.2, 0.5)):
        for level in levels:
            alarms = int(np.sum(np.asarray(pvalues) <= level))
            chance = stats.binom.sf(alarms - 1, len(pvalues), level)
            assert chance > 5e-4, f"p <= {level} in {alarms} of {len(pvalues)} null samples"

    return check
