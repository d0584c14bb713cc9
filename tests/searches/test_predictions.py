"""Searches against simulation: processes, signed and uneven weights, rates and variations."""

import json
from itertools import pairwise

import awkward as ak
import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import lookeverywhere as le
from lookeverywhere.events import Events
from lookeverywhere.runner.runner import Runner
from lookeverywhere.samples.comparisons import comparisons
from lookeverywhere.samples.near_copies import refuse_near_copies
from lookeverywhere.samples.pool import Pool
from lookeverywhere.samples.prediction import load_prediction
from lookeverywhere.samples.simulation import Simulation
from lookeverywhere.studies.predicted import draw_from

SCALE = ({"features": {"pt": "pt*1.03"}}, {"features": {"pt": "pt*0.97"}})


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def falling(rng, count, low=0.0, high=np.inf):
    true = -np.log(rng.uniform(np.exp(-high), np.exp(-low), count))
    return pd.DataFrame({"pt": true * rng.lognormal(0, 0.1, count), "x": rng.normal(size=count)})


def signed(rng, count):
    """30 % negative events, which take away a surplus at low pT."""
    surplus = falling(rng, 6 * count // 10)
    surplus = surplus.assign(pt=surplus.pt / 3, weight=np.resize([1.0, -1.0], len(surplus)))
    return pd.concat([falling(rng, 4 * count // 10).assign(weight=1.0), surplus], ignore_index=True)


def slices(rng, count):
    return [
        falling(rng, count, low, high).assign(weight=(np.exp(-low) - np.exp(-high)) / count)
        for low, high in pairwise([0, 2.3, 4.6, 6.9, np.inf])
    ]


def with_peak(rng, data, count, pt, width):
    peak = rng.normal([pt, 1], [width, 0.15], (count, 2))
    return pd.concat([data, pd.DataFrame(peak, columns=["pt", "x"])], ignore_index=True)


def search(data, template, **options):
    return le.search(data, template, **{"rng": 0, "jobs": 1, **options})


@pytest.mark.parametrize("template", [signed, lambda rng, n: pd.concat(slices(rng, n // 4))])
def test_every_pool_has_the_same_odds_everywhere(rng, template):
    data, table = falling(rng, 400_000), template(rng, 400_000)
    samples = (
        Events(
            {"pt": one.pt.to_numpy()},
            "",
            one.get("weight", pd.Series()).to_numpy() if weighted else None,
        )
        for one, weighted in ((data, False), (table, True))
    )
    for comparison in comparisons(*samples, Runner(0)):
        pool, edges = comparison.pool, [0, 0.2, 1, 2, 3, 4, 5, 6, 7, 8, 99]
        counts = [
            np.histogram(pool.columns["pt"][one], edges)[0] for one in (pool.is_data, ~pool.is_data)
        ]
        assert stats.chi2_contingency(counts).pvalue > 1e-3


@pytest.mark.parametrize("method", [{}, {"method": "binned", "split": "holdout"}])
@pytest.mark.parametrize("template", [signed, lambda rng, n: pd.concat(slices(rng, n // 4))])
def test_weights_raise_no_false_alarms(rng, template, method, search_pvalue, assert_valid):
    assert_valid(
        [search_pvalue(falling(rng, 400), template(rng, 1200), rng=0, **method) for _ in range(60)]
    )


def test_negative_events_are_never_shown_as_data(rng):
    data = with_peak(rng, falling(rng, 5000), 200, 0.3, 0.03)
    result = search(data, signed(rng, 50_000))
    assert result.significance > 5
    assert result.data_events == len(result.scores) == len(data)
    inside = result.region.contains(data)
    assert result.excess.observed == inside.sum()
    assert result.excess.expected == pytest.approx(inside[:5000].sum(), rel=0.35)
    for feature in result.histograms:
        counts = feature.everywhere
        np.testing.assert_array_equal(
            counts.data, np.histogram(data[feature.name], counts.edges)[0]
        )
        assert counts.template.sum() == pytest.approx(len(data), rel=0.03)


def test_light_slices_resolve_the_tail_only_if_the_heavy_ones_end(rng):
    data, parts = with_peak(rng, falling(rng, 10_000), 14, 8.2, 0.2), slices(rng, 2000)
    assert search(data, pd.concat(parts)).significance > 4.5

    def processes(confined):
        return [
            le.Process(one, name=f"slice {n}", confined=confined) for n, one in enumerate(parts)
        ]

    assert search(data, processes(True)).significance > 4.5
    wary = search(data, processes(False))
    assert wary.significance < 3
    assert any("may reach any region" in note for note in wary.notes)


def test_the_rate_counts_only_when_asked_for(rng):
    data, template = falling(rng, 1500), falling(rng, 10_000)
    process = le.Process(template, total=1000, uncertainty=0.1)
    assert search(data, process).significance < 3
    result = search(data, process, rate=True)
    spread = np.hypot(np.log(1.1), 0.01)

    def tail(sigmas):
        return stats.poisson.sf(1499, 1000 * np.exp(spread * sigmas)) * stats.norm.pdf(sigmas)

    assert result.pvalue == pytest.approx(2 * integrate.quad(tail, 0, 9, points=[4.2])[0], rel=0.01)
    assert (result.kind, result.excess) == ("asymptotic", None)
    assert search(data[:1000], process, rate=True).significance < 3
    # Weights that add up to the yield need no total.
    assert search(data, template.assign(weight=0.1), rate=True).significance > 10


def test_a_morphed_process_is_the_varied_sample(rng):
    table = falling(rng, 2000).assign(weight=rng.uniform(1, 2, 2000), up=rng.uniform(1, 2, 2000))
    other = falling(rng, 3000)
    variations = {
        "jes": SCALE,
        "pdf": ({"weight": "weight*up"}, None),
        "shower": ({"events": other, "weight": "1"}, None),
    }
    process = le.Process(table, name="top", total=50, uncertainty=0.1, variations=variations)
    simulation = Simulation(process, ["a=log(pt)"], "pt > 1")
    unit = 50 / table.weight[table.pt > 1].sum()

    morphed = simulation.at({"jes": -2, "pdf": -1, "top_rate": 2})
    passed = table[table.pt * 0.94 > 1]
    np.testing.assert_allclose(morphed.columns["a"], np.log(passed.pt * 0.94))
    np.testing.assert_allclose(morphed.weights, unit * 1.21 * passed.weight / passed.up)
    mixed = simulation.at({"shower": 0.25})
    means = [
        np.average(np.log(x.pt[x.pt > 1]), weights=x.get("weight", 0 * x.pt + 1)[x.pt > 1])
        for x in (table, other)
    ]
    assert mixed.weights.sum() == pytest.approx(50)
    assert np.average(mixed.columns["a"], weights=mixed.weights) == pytest.approx(
        np.dot([0.75, 0.25], means)
    )


def test_a_feature_from_a_list_can_be_varied(rng):
    jets = ak.unflatten(rng.exponential(size=300), np.resize([0, 1, 2], 300))
    process = le.Process(
        {"Jet_pt": jets}, variations={"jes": ({"features": {"lead": "1.1*lead"}}, None)}
    )
    morphed = Simulation(process, ["lead=Jet_pt[0]"], "lead > 0.5").at({"jes": 1})
    lead = 1.1 * ak.to_numpy(jets[ak.num(jets) > 0][:, 0])
    np.testing.assert_allclose(morphed.columns["lead"], lead[lead > 0.5])


@pytest.mark.parametrize("method", ["kernel", "bdt"])
@pytest.mark.parametrize("stored", [np.asarray, np.round], ids=["continuous", "whole GeV"])
def test_a_declared_energy_scale_is_fitted_and_keeps_a_signal(rng, method, stored):
    def events(count, scale=1.0, signal=0):
        table = with_peak(rng, falling(rng, count), signal, 2, 0.1)
        return table.assign(pt=stored(scale * (50 + 20 * table.pt)))

    data, template = events(20_000, 0.96), events(20_000)
    process, options = (
        le.Process(template, variations={"jes": SCALE}),
        {"method": method, "where": "pt > 40"},
    )
    result = search(data, process, **options)
    (pull,) = result.prediction.pulls
    assert result.prediction.nominal_significance > 5
    assert result.significance < 2.5
    assert pull.value == pytest.approx(-4 / 3, abs=0.1)
    assert search(events(20_000, 0.96, 400), process, **options).significance > 5


def test_a_variation_that_the_fit_cannot_see_is_profiled(rng):
    def events(count, factor):
        table = falling(rng, count * factor)
        narrow = (abs(table.pt - 1) < 0.1) & (abs(table.x) < 0.05)
        return table[narrow | (np.arange(len(table)) < count)]

    # 120 events where 30 are expected: two standard deviations of a factor of 2.
    data, template = events(10_000, 4), events(100_000, 1)
    doubled = {"weight": "where(abs(pt - 1) < 0.1 && abs(x) < 0.05, 2, 1)"}
    result = search(data, le.Process(template, variations={"spot": (doubled, None), "jes": SCALE}))
    assert result.prediction.nominal_significance > 7
    assert result.significance < 3


def test_nuisances_from_their_priors_raise_no_false_alarms(rng, assert_valid):
    def experiment():
        scale, tail = rng.normal(size=2)
        data = falling(rng, 12_000)
        data = data[12 * rng.random(len(data)) < np.where(data.pt > 4, 2.5**tail, 1)]
        variations = {
            "jes": ({"features": {"pt": "pt*1.1"}}, None),
            "tail": ({"weight": "where(pt > 4, 2.5, 1)"}, None),
        }
        return search(
            data.assign(pt=data.pt * (1 + 0.1 * scale)),
            le.Process(falling(rng, 4000), variations=variations),
        )

    results = [experiment() for _ in range(50)]
    assert_valid([result.pvalue for result in results])
    assert np.mean([result.prediction.nominal_significance > 1.64 for result in results]) > 0.15


def oversampled(rng, parents, times):
    values = np.repeat(rng.normal(size=(parents, 2)), times, axis=0)
    table = pd.DataFrame(values + rng.normal(0, 0.05, values.shape), columns=["a", "b"])
    return table.assign(parent=np.arange(len(table)) // times) if times > 1 else table


def test_an_oversampled_template_needs_its_option(rng):
    data, template = oversampled(rng, 5000, 1), oversampled(rng, 5000, 4)
    with pytest.raises(le.InputError, match=r"seems oversampled.*--group.*--generator-events"):
        search(data, template)
    assert search(data, template, group="parent").template_events == 5000
    with pytest.raises(le.InputError, match="needs the kernel scan"):
        search(data, template, generator_events=5000, method="bdt")
    data.iloc[:150] = rng.normal(1, 0.1, (150, 2))
    assert search(data, template, generator_events=5000).significance > 5


@pytest.mark.parametrize("options", [{"generator_events": 300}, {"group": "parent"}])
def test_oversampling_raises_no_false_alarms_with_its_option(
    rng, options, search_pvalue, assert_valid
):
    assert_valid(
        [
            search_pvalue(oversampled(rng, 900, 1), oversampled(rng, 300, 8), rng=0, **options)
            for _ in range(50)
        ]
    )


@pytest.mark.parametrize("features", [1, 2, 4])
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x + 0.3,
        lambda x: x * 1.3,
        lambda x: np.where(np.arange(len(x))[:, None] < 10_000, 0.03 * x + 1, x),
        lambda x: np.where(np.arange(len(x))[:, None] < 10_000, x[:, :1] + 0.01 * x, x),
        lambda x: x[abs(x[:, 0] - 0.5) > 0.1],
    ],
    ids=["shifted", "wider", "a huge peak", "a huge ridge", "a dead strip"],
)
def test_a_real_difference_is_not_taken_for_oversampling(rng, features, change):
    data, template = rng.normal(size=(2, 100_000, features))
    for first, second in ((change(data), template), (template, change(data))):
        pool = Pool.of(*(dict(zip("abcd", one.T, strict=False)) for one in (first, second)))
        assert refuse_near_copies(pool, "template") is None


DESCRIPTION = """
[[process]]
name = "top"
events = "top.parquet"
weight = "genWeight"
total = 200
uncertainty = 0.06
variations.jes = { up.features.pt = "pt*1.03", down.features.pt = "pt*0.97" }
variations.shower.up.events = "other.parquet"

[[process]]
name = "$qcd_"
events = ["qcd.parquet"]
"""


@pytest.fixture
def description(rng, tmp_path):
    for name in ("top", "other"):
        falling(rng, 1000).assign(genWeight=rng.uniform(1, 2, 1000)).to_parquet(
            tmp_path / f"{name}.parquet"
        )
    falling(rng, 4000).assign(weight=0.2).to_parquet(tmp_path / "qcd.parquet")
    with_peak(rng, falling(rng, 1000), 50, 2, 0.1).to_parquet(tmp_path / "data.parquet")
    (tmp_path / "prediction.toml").write_text(DESCRIPTION)
    return tmp_path / "prediction.toml"


def test_the_toml_form_gives_what_python_gives(description, command):
    folder = description.parent
    variations = {"jes": SCALE, "shower": ({"events": folder / "other.parquet"}, None)}
    processes = [
        le.Process(
            folder / "top.parquet",
            name="top",
            weight="genWeight",
            total=200,
            uncertainty=0.06,
            variations=variations,
        ),
        le.Process(folder / "qcd.parquet", name="$qcd_"),
    ]
    result = search(folder / "data.parquet", processes, rate=True)
    arguments = "--prediction", description, "--rate", "--json", "--out", folder / "run"
    printed = json.loads(command("search", folder / "data.parquet", *arguments).stdout)
    assert printed["significance"] == result.significance > 3
    assert le.load(folder / "run") == result
    assert [pull.name for pull in result.prediction.pulls] == ["top_rate", "jes", "shower"]
    assert result.prediction.yields["$qcd_"] == pytest.approx(800)
    assert {"pulls.pdf", "stack-1.pdf"} <= {path.name for path in (folder / "run").iterdir()}


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("total", "totl", "unknown key 'totl'"),
        ("200", "-200", "total must be a finite number, above 0"),
        ("0.06", "6", "fraction"),
        ("pt*1.03", "pT_up", "process top|top.parquet has no column 'pT_up'"),
        ("up.features.pt", "up.features.mass", "no column 'mass'"),
        ("up.features", "up.feature", "unknown key 'feature'"),
        ("shower.up", "shower.down", "must be a pair"),
        ('"$qcd_"', '"top"', "its own name"),
        ('"genWeight"', '"-genWeight"', "more than 0"),
        ('weight = "genWeight"', "", "may be weighted"),
        ("[[process]]", "[process]", "not valid TOML"),
        ('events = "top.parquet"', "", "has no events"),
    ],
)
def test_a_bad_description_names_its_fault(description, old, new, message):
    description.write_text(DESCRIPTION.replace(old, new, 1))
    with pytest.raises(le.InputError, match=message):
        search(description.parent / "data.parquet", description)


def test_a_default_value_does_not_scale(rng):
    def events(count, scale=1.0):
        table = falling(rng, count)
        return table.assign(pt=np.where(rng.random(count) < 0.3, -999, scale * table.pt))

    process = le.Process(events(20_000), variations={"jes": SCALE})
    assert search(events(10_000, 1.03), process).significance < 3
    # A jet that crosses its threshold appears whole.
    table = events(1000).assign(varied=lambda x: x.pt.where((x.pt > 0) | (x.x < 0), 5.0))
    process = le.Process(table, variations={"jes": ({"features": {"pt": "varied"}}, None)})
    morphed = Simulation(process, ["pt"], None).at({"jes": 0.5}).columns["pt"]
    assert set(morphed[table.pt < 0]) == {-999, 5}
    assert np.mean(morphed[table.pt < 0] == 5) == pytest.approx(0.25, abs=0.08)


def test_a_feature_that_redefines_its_column_follows_the_variation(rng):
    table = falling(rng, 100)
    simulation = Simulation(le.Process(table, variations={"jes": SCALE}), ["pt=pt/1000"], None)
    np.testing.assert_allclose(simulation.at({"jes": 1}).columns["pt"], 1.03e-3 * table.pt)


def test_a_skim_in_a_varied_column_needs_a_tighter_cut(rng):
    data, template = (
        falling(rng, 30_000).assign(pt=lambda x, s=s: s * x.pt).query("pt > 1") for s in (1.03, 1)
    )
    process = le.Process(template, variations={"jes": SCALE})
    with pytest.raises(le.InputError, match="'pt' ends sharply at 1 in"):
        search(data, process)
    assert search(data, process, where="pt > 1.1").significance < 3


def test_weights_are_not_rounded_like_another_processs(rng):
    first, second = falling(rng, 500), falling(rng, 500)
    weights = rng.integers(1, 20, 500), rng.uniform(0.03, 0.05, 500)
    processes = [
        le.Process(x.assign(weight=w), name=n)
        for x, w, n in zip((first, second), weights, "ab", strict=True)
    ]
    yields = search(falling(rng, 5000), processes, rate=True).prediction.yields
    assert list(yields.values()) == pytest.approx([one.sum() for one in weights])


def test_a_variation_never_drops_events(rng):
    table = {**falling(rng, 300), "pdf": ak.unflatten(np.ones(200), np.resize([0, 1, 1], 300))}
    process = le.Process(table, variations={"pdf": ({"weight": "pdf[0]"}, None)})
    with pytest.raises(le.InputError, match="100 selected events lack"):
        search(falling(rng, 300), process)


def test_a_process_may_have_no_selected_event(rng):
    first, _, last, _ = slices(rng, 500)
    processes = [le.Process(first, name="slice 0"), le.Process(last, name="slice 2")]
    result = search(falling(rng, 200, 4.6, 6.9), processes, where="pt > 4")
    assert result.prediction.yields["slice 0"] == 0


def test_a_small_other_sample_costs_what_it_differs_by(rng):
    data, template = with_peak(rng, falling(rng, 10_000), 300, 1, 0.1), falling(rng, 50_000)
    other = falling(rng, 3000)
    shower = {"shower": ({"events": other}, None)}
    result = search(data, le.Process(template, total=1e4, variations=shower))
    plain = search(data, template)
    # By counting: the samples' difference in the region adds to the variance of its excess.
    nominal, varied = (len(data) * plain.region.contains(one).mean() for one in (template, other))
    excess, local = plain.excess.observed - nominal, plain.raw_significance
    left = excess**2 / ((excess / local) ** 2 + (varied - nominal) ** 2)
    assert result.significance == pytest.approx(
        np.sqrt(plain.significance**2 - local**2 + left), rel=0.2
    )


def test_the_same_collisions_in_another_tree_count_once(rng):
    template, data = falling(rng, 20_000), falling(rng, 20_000)
    trees = [{"events": template.assign(pt=factor * template.pt)} for factor in (1.06, 0.94)]
    process = le.Process(template, variations={"jes": trees})
    mixed = Simulation(process, ["pt", "x"], None).at({"jes": 0.5})
    np.testing.assert_array_equal(
        np.sort(mixed.columns["x"][mixed.weights > 0]), np.sort(template.x)
    )
    assert search(data.assign(pt=1.03 * data.pt), process).significance < 3


def test_a_truncated_column_that_only_the_cut_uses(rng):
    data, template = (
        falling(rng, count).assign(pt=lambda x: 8 * x.pt) for count in (20_000, 40_000)
    )
    options = {"features": "x", "where": "pt < 5", "rate": True}
    for background in (template.assign(weight=0.5), le.Process(template.assign(weight=0.5))):
        assert search(data.assign(pt=np.floor(data.pt)), background, **options).significance < 3


def test_calibrate_draws_the_nuisances_and_profiles_them(rng):
    wide = {"jes": ({"features": {"pt": "pt*1.2"}}, None)}
    process = le.Process(falling(rng, 12_000), variations=wide)
    null = le.calibrate(process, events=2000, toys=30, features="pt", rng=0)
    assert null.template_events == 10_000
    assert null.curves[-1].verdict != "too small"
    data, template = draw_from(
        load_prediction([process], {}, {}, "pt,x", None, None)[1], 2000, 10_000, rng
    )
    assert not np.isin(data["x"], template.at({}).columns["x"]).any()
    assert len(template.at({})) == 10_000
    assert not np.isin(data["pt"], process.events.pt).any()


def test_a_prediction_alone_says_which_columns_it_left_out(rng):
    process = le.Process(falling(rng, 100).assign(event=np.arange(100)))
    prediction = load_prediction([process], {}, {}, None, None, None)[1]
    assert prediction.names == ("pt", "x")
    assert prediction.nominal.notes[0].startswith("Left out event,")


def test_inject_takes_its_signal_from_the_description(description, command, rng):
    with_peak(rng, None, 500, 2, 0.1).to_parquet(description.parent / "signal.parquet")
    description.write_text(DESCRIPTION + '[signal]\nevents = "signal.parquet"')
    options = "--events", 500, "--signal-events", "0,60", "--repeats", 3, "--json"
    printed = json.loads(command("inject", "--prediction", description, *options).stdout)
    without, with_signal = printed["curves"][0]["significance"]["median"]
    assert without < 2 < 4 < with_signal


def test_a_morph_that_breaks_shared_ties_is_not_refused(rng):
    values = rng.exponential(size=20_000)
    data, template = (falling(rng, 5000).assign(pt=rng.choice(values, 5000)) for _ in range(2))
    assert search(data, le.Process(template, variations={"jes": SCALE})).significance < 3


def test_a_wrong_total_does_not_hide_a_peak():
    rng = np.random.default_rng(0)
    data = {"x": np.append(rng.normal(size=3000), rng.normal(2, 0.05, 120))}
    result = le.search(data, le.Process({"x": rng.normal(size=9000)}, total=1500), rate=True, rng=0)
    assert result.rate_leads
    assert result.log_pvalue < result.log_shapes_pvalue < -20
    assert "Best region" in result.summary().facts
    assert result.select(data).sum() == result.excess.observed < 300
