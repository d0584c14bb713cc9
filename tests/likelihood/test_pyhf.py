"""pyhf, on the exported workspace, gives our asymptotic numbers."""

import numpy as np
import pyhf
import pytest
from scipy import stats

import lookeverywhere as le

BACKGROUND = np.array([400.0, 90, 20, 4])
SIMULATED = np.array([800, 200, 50, 25])
OBSERVED = [420, 95, 29, 9]
SIGNALS = {
    "additive": np.array([2.0, 5, 8, 6]),
    "replacement": np.array([390.0, 98, 30, 10]),
}

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def precise_fits():
    pyhf.set_backend("numpy", pyhf.optimize.scipy_optimizer(tolerance=1e-12))
    yield
    pyhf.set_backend("numpy", "scipy")


def model_and_data(result):
    workspace = pyhf.Workspace(result.to_pyhf())
    return workspace.model(), workspace.data(workspace.model())


def pyhf_significance(result):
    model, data = model_and_data(result)
    pvalue = pyhf.infer.hypotest(0, data, model, test_stat="q0")
    return stats.norm.isf(pvalue)


@pytest.mark.parametrize("alternative", SIGNALS)
@pytest.mark.parametrize("uncertainty", [0, 0.1])
@pytest.mark.parametrize("simulation", [False, True])
def test_significances_and_limits(alternative, uncertainty, simulation):
    samples = {"events": BACKGROUND, "variance": BACKGROUND**2 / SIMULATED}, SIGNALS[alternative]
    options = {
        "histograms": True,
        "alternative": alternative,
        "background_uncertainty": uncertainty,
        "simulation_statistics": simulation,
    }
    expected = le.significance(*samples, **options)
    assert pyhf_significance(expected) == pytest.approx(expected.asimov_significance, abs=1e-3)
    result = le.significance(*samples, observed=OBSERVED, limit=True, **options)
    assert pyhf_significance(result) == pytest.approx(result.fit.asymptotic_significance, abs=1e-3)

    model, data = model_and_data(result)
    limit = result.limit.asymptotic
    # CLs falls at least as fast as 1 / mu^2 here, so this holds mu to 1e-3.
    at_limit = pytest.approx(0.05, rel=2e-3)
    assert pyhf.infer.hypotest(limit.observed, data, model) == at_limit
    for band in (0, 2, 4):
        cls = pyhf.infer.hypotest(limit.expected[band], data, model, return_expected_set=True)[1]
        assert cls[band] == at_limit


def test_workspace_leaves_room_for_the_limit_on_a_tiny_signal():
    result = le.significance([28.0], [0.005], histograms=True, limit=True)
    model, _ = model_and_data(result)
    assert model.config.suggested_bounds()[model.config.poi_index][1] > result.limit.expected[-1]


@pytest.mark.parametrize(
    ("background", "signal", "options"),
    [
        ([1000.0, 500, 200], [1000.0, 500, 220], {"background_uncertainty": 0.1}),
        ({"n": [100, 10, 0.05], "variance": [1, 0.1, 0.0025]}, [0.0, 0, 4], {}),
        ({"n": [100, 10, 0.5], "variance": [1, 0.1, 0.25]}, [1.0, 2, 300], {}),
        ([1e4, 10], [0, 20.0], {"background_uncertainty": 0.05, "observed": [5000, 30]}),
        ([100, 10], [1e-3, 1e-3], {"background_uncertainty": 0.1, "observed": [400, 200]}),
    ],
)
def test_no_bound_clips_a_large_significance(background, signal, options):
    result = le.significance(background, signal, histograms=True, **options)
    model, data = model_and_data(result)
    config = model.config
    settings = config.suggested_init(), config.suggested_bounds(), config.suggested_fixed()
    ours = result.fit.q0 if result.fit else result.asimov_significance**2
    assert ours > 16
    assert pyhf.infer.test_statistics.q0(0, data, model, *settings) == pytest.approx(ours, rel=1e-3)


@pytest.mark.parametrize("alternative", SIGNALS)
@pytest.mark.parametrize("background_is_exact", [False, True])
def test_the_signals_statistics_are_exported(alternative, background_is_exact):
    background = {"events": BACKGROUND, "variance": BACKGROUND * 0.1 * (not background_is_exact)}
    signal = {"events": SIGNALS[alternative], "variance": 0.3 * SIGNALS[alternative]}
    options = {"alternative": alternative, "background_uncertainty": 0.1, "limit": True}
    result = le.significance(background, signal, observed=OBSERVED, histograms=True, **options)
    assert result.templates.signal_statistics
    assert pyhf_significance(result) == pytest.approx(result.fit.asymptotic_significance, abs=1e-3)
    model, data = model_and_data(result)
    cls = pyhf.infer.hypotest(result.limit.asymptotic.observed, data, model)
    assert cls == pytest.approx(0.05, rel=2e-3)
