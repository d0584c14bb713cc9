"""What the figures show, read back from their artists."""

import io
import re
from dataclasses import replace

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import lookeverywhere as le
from lookeverywhere.report.axes import poisson_errors


def line(ax, label):
    (found,) = (one for one in ax.lines if one.get_label() == label)
    return np.array(found.get_data(), float)


def test_error_bars_end_where_the_poisson_tails_are_one_sigma():
    counts = np.array([0, 1, 7, 500])
    down, up = poisson_errors(counts)
    assert stats.poisson.cdf(counts, counts + up) == pytest.approx(stats.norm.sf(1), rel=1e-4)
    tails = stats.poisson.sf(counts - 1, counts - down)
    assert (down[0], tails[1:]) == (0, pytest.approx(stats.norm.sf(1), rel=1e-4))


def test_a_window_without_a_result_is_a_gap(scanned):
    ax = scanned.plot("pvalue").axes[0]
    drawn = np.concatenate([line(ax, "Width 0.5")[1], line(ax, "Width 1")[1]])
    pvalues = np.array([window.pvalue for window in scanned.windows], float)
    assert np.isnan(pvalues).any()
    np.testing.assert_allclose(10**drawn, pvalues)
    windows = scanned.plot("windows").axes[0].containers[0]
    assert len(windows.lines[0].get_xdata()) == np.isfinite(pvalues).sum()


def test_the_lines_of_global_significance_agree_with_the_result(scanned):
    ax = scanned.plot("pvalue").axes[0]
    (height,) = (text.xy[1] for text in ax.texts if text.get_text().startswith("3"))
    trials = len(scanned.windows)
    assert 10**height * trials == pytest.approx(stats.norm.sf(3))
    assert scanned.pvalue == pytest.approx(min(1, scanned.best_window.pvalue * trials))


def test_a_blind_range_is_not_drawn_as_empty(scanned):
    counts, edges, _ = scanned.plot("spectrum").axes[0].patches[0].get_data()
    assert list(np.isnan(counts)) == list((edges[:-1] >= 2) & (edges[1:] <= 2.5))


def test_the_fit_without_a_peak_has_pulls(scanned):
    spectrum, pulls = scanned.plot("fit").axes
    background = line(spectrum, "Background fit")[1]
    assert background[np.isfinite(background)] == pytest.approx(scanned.fit.background)
    assert pulls.get_ylabel() == "Pull"


def test_an_infinite_limit_is_a_gap_and_a_luminosity_gives_fb(limited):
    ax = limited.plot("limits", luminosity=5).axes[0]
    np.testing.assert_array_equal(line(ax, "Observed")[1, ::2], [2, 4, np.nan, 8, 10])
    assert line(ax, "Predicted")[1, 0] == 60
    assert [(x.get_label(), x.get_x() + x.get_width() / 2) for x in ax.patches] == [("No limit", 3)]
    assert ax.get_ylabel() == "Cross-section [fb]"
    outer = np.concatenate([path.vertices for path in ax.collections[1].get_paths()])
    assert set(np.round(outer[:, 0])) == {1, 2, 4}
    assert limited.plot("cls-2").axes[0].get_xlabel() == "Signal events"


def test_signals_without_masses_are_named_on_the_axis(limited):
    unordered = replace(limited, limits=tuple(replace(x, mass=None) for x in limited.limits))
    ax = unordered.plot("limits", labels={"100-50": "$Z'$"}).axes[0]
    assert [text.get_text() for text in ax.get_xticklabels()][:2] == ["$Z'$", "200-50"]


def test_cls_of_significance_crosses_at_its_limits(fitted):
    ax = fitted.plot("cls").axes[0]
    assert np.interp(fitted.limit.observed, *line(ax, "Observed")) == pytest.approx(0.05)
    assert np.interp(fitted.limit.expected[2], *line(ax, "Expected")) == pytest.approx(0.05)


def test_cls_of_a_count_follows_poisson():
    result = le.significance([4.0], [5.0], observed=[3], histograms=True, limit=True)
    strengths, drawn = line(result.plot("cls").axes[0], "Observed")
    exact = stats.poisson.cdf(3, 4 + 5 * strengths) / stats.poisson.cdf(3, 4)
    assert drawn[exact > 0.006] == pytest.approx(exact[exact > 0.006], rel=0.02)


def test_the_ratio_is_data_over_background(fitted):
    _, ratio = fitted.plot("stack-1").axes
    assert list(ratio.containers[0].lines[0].get_ydata()) == pytest.approx([85 / 90, 1.2, 0])


@pytest.mark.parametrize(
    ("draw", "scale"),
    [
        (lambda rng: rng.exponential(size=4000), "linear"),
        (lambda rng: rng.lognormal(0, 1.5, 4000), "log"),
        (lambda rng: rng.standard_cauchy(4000), "symlog"),
        (lambda rng: np.round(rng.lognormal(2, 1.5, 4000)), "symlog"),
    ],
)
def test_long_tails_get_logarithmic_bins(draw, scale):
    rng = np.random.default_rng(0)
    result = le.search({"x": draw(rng)}, {"x": draw(rng)}, method="binned", rng=0)
    counts = result.histograms[0].everywhere.data
    assert counts.max() < 0.2 * counts.sum() and counts.sum() > 0.99 * 4000
    assert result.plot("feature-1").axes[0].get_xscale() == scale


def test_pdfs_embed_truetype_and_the_users_settings_stay(searched, tmp_path):
    before = dict(matplotlib.rcParams.copy())
    labels = {"labels": {"pt": r"$p_\mathrm{T}$ [GeV]"}, "experiment": "Toy Data", "luminosity": 3}
    searched.save(tmp_path, **labels)
    searched.plot("null", **labels).savefig(own := io.BytesIO(), format="pdf")
    for pdf in (own.getvalue(), *(path.read_bytes() for path in tmp_path.glob("*.pdf"))):
        assert set(re.findall(rb"/Subtype\s*/(\w*Type\d)", pdf)) == {b"Type0", b"CIDFontType2"}
    assert dict(matplotlib.rcParams.copy()) == before
    loaded = le.load(tmp_path)
    assert (loaded, loaded.labels.luminosity) == (searched, 3)
    upper, lower = loaded.plot("feature-1", energy=13).axes
    assert lower.get_xlabel() == r"$p_\mathrm{T}$ [GeV]"
    assert re.fullmatch(r"Events / [\d.]+ GeV", upper.get_ylabel())
    assert [text.get_text() for text in upper.texts] == ["Toy", "Data", "3 fb$^{-1}$ (13 TeV)"]


def test_a_null_result_shows_its_best_region_only_when_asked(searched):
    def regions(result):
        return [text for ax in result.plot().axes for text in ax.get_legend_handles_labels()[1]]

    null = replace(searched, log_pvalue=np.log(0.3))
    assert "Best region" in regions(searched) and "Best region" not in regions(null)
    assert null.plot("region-1").axes


def test_no_label_leaves_its_panel(limited):
    long = (
        replace(x, mass=None, name=f"a_signal_with_a_long_name_{x.mass}") for x in limited.limits
    )
    figure = replace(limited, limits=tuple(long)).plot(experiment="Toy Data", luminosity=139)
    for ax in figure.axes:
        corners = ax.get_tightbbox().get_points() / figure.dpi / (5.2, 4.2)
        assert np.array_equal(*np.floor(corners))


def test_a_lower_panel_stays_in_the_place_of_the_users_axes(searched):
    figure = Figure()
    searched.plot("feature-1", ax=figure.add_axes((0.5, 0.4, 0.3, 0.5)))
    upper, lower = (ax.get_position() for ax in figure.axes)
    assert (lower.x0, lower.y0, upper.x1, upper.y1) == pytest.approx((0.5, 0.4, 0.8, 0.9))
    assert lower.y1 < upper.y0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"labels": {"pt": r"$\nosuch$"}}, "label of 'pt' cannot be drawn.*Unknown symbol"),
        ({"labels": {"pt": "$p_T [GeV]"}}, "no partner"),
        ({"labels": {"pT": "x"}}, "No figure shows 'pT'.*Choose from pt"),
        ({"labels": ["x"]}, "a text for each name"),
        ({"experiment": "CMS $x^$"}, "experiment cannot be drawn"),
        ({"energy": -1}, "energy must be"),
        ({"export": "model.json"}, "name a folder"),
        ({"export": "run", "out": "run"}, "gets the report"),
        ({"export": "."}, "folder of its own"),
        ({"export": "notes/hepdata"}, "Not a directory"),
    ],
)
def test_labels_and_exports_are_refused_before_the_run(options, message, tmp_path, monkeypatch):
    class Untrainable:
        def fit(self, *_):
            pytest.fail("the run began")

        predict_proba = fit

    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").write_text("mine")
    data, template = np.random.default_rng(0).normal(size=(2, 500))
    with pytest.raises(le.InputError, match=message):
        le.search({"pt": data}, {"pt": template}, method=Untrainable(), **options)


def test_a_luminosity_that_was_computed_with_cannot_be_relabelled():
    result = le.significance([3.0], [8.0], histograms=True, background_yield=3, luminosity=10)
    with pytest.raises(le.InputError, match="computed for a luminosity of 10"):
        result.plot("bins", luminosity=20)
