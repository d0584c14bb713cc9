"""The speed of `significance`, beside pyhf and NumPy toys, and against the number of scores.

Run it with `peers`, `sizes` or `agreement` for one table only.
"""

import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyhf
from common import data_folder, measure_process, print_table, run_parts, seconds
from scipy import stats

import lookeverywhere as le
from lookeverywhere.likelihood.limits import upper_limits
from lookeverywhere.likelihood.llr import SimpleTest
from lookeverywhere.likelihood.model import Model
from lookeverywhere.likelihood.profile import Likelihood

TOYS = 100_000
# Templates, luminosity in 1/fb, and simulated events if their statistics count.
CASES = {
    "top, 99 bins": ("top_cnn_avg99", 10, None),
    "top, 11 bins": ("top_cnn_doubling25", 10, None),
    "top, 11 bins, simulation statistics": ("top_cnn_doubling25", 10, 29_982),
    "ZH, 11 bins, few events": ("eft_dnn_doubling25", 2, None),
}
STUDIES = {
    "top": (("cnn_qcd", "cnn_top"), {"background_yield": 488_292, "signal_yield": 531.684}),
    "ZH": (
        ("dnn_sm", "dnn_eft"),
        {"background_yield": 196.126, "signal_yield": 43.624, "alternative": "replacement"},
    ),
}


def templates(name, luminosity):
    table = pd.read_csv(data_folder() / f"scores/templates/{name}.csv")
    null = table.h0_fb.to_numpy() * luminosity
    return null, table.h1_fb.to_numpy() * luminosity - null


def compared(task, peer_alone, alone, peer_whole, verb):
    cells = [task]
    for peer, ours in (peer_alone, alone), (peer_whole, verb):
        theirs, mine = seconds(peer, 2), seconds(ours, 10)
        cells += [f"{1e3 * theirs:,.1f}", f"{1e3 * mine:.2f}", f"{theirs / mine:,.1f}"]
    return cells


def against_pyhf(case, name, luminosity, simulated):
    null, excess = templates(name, luminosity)
    variance = null * null.sum() / simulated if simulated else 0 * null

    def verb(**options):
        background = {"events": null, "variance": variance}
        return le.significance(
            background, excess, histograms=True, background_uncertainty=0.1, **options
        )

    def row(task, infer, alone, **options):
        specification = verb(**options).to_pyhf()
        built = data_and_model(specification)
        return compared(
            f"{task}: {case}",
            lambda: infer(*built),
            alone,
            lambda: infer(*data_and_model(specification)),
            lambda: verb(**options),
        )

    observed = np.rint(null)
    model = Model.of(verb(observed=observed).templates)
    likelihood = Likelihood.of(model)
    q0 = partial(pyhf.infer.hypotest, 0, test_stat="q0")
    yield row("Expected significance", q0, likelihood.asimov_q0)
    limit = partial(upper_limits, model, 0.95)
    scan = pyhf.infer.intervals.upper_limits.upper_limit
    yield row("Limit with bands", scan, limit, observed=observed, limit=True)


def data_and_model(specification):
    workspace = pyhf.Workspace(specification)
    model = workspace.model()
    return workspace.data(model), model


def against_toys():
    null, excess = templates("top_cnn_avg99", 10)

    def toys():
        rng, weights = np.random.default_rng(0), np.log1p(excess / null)
        under = [rng.poisson(means, (TOYS, len(null))) @ weights for means in (null, null + excess)]
        return np.mean(under[0] >= np.median(under[1]))

    def exact():
        test = SimpleTest(null, excess)
        return test.expected(), test.symmetric()

    verb = partial(le.significance, null, excess, histograms=True)
    return compared(f"LLR tails against {TOYS:,} toys: top, 99 bins", toys, exact, toys, verb)


def peers():
    warnings.simplefilter("ignore")
    rows = (row for case, settings in CASES.items() for row in against_pyhf(case, *settings))
    print_table(
        "Milliseconds, with 10 % on the background",
        ["Task", "Peer, model built", "That number", "Ratio", "Peer in all", "The verb", "Ratio"],
        [*rows, against_toys()],
    )


def agreement_row(study, files, options, uncertainty, simulation):
    options = {
        **options,
        "background_uncertainty": uncertainty,
        "simulation_statistics": simulation,
    }
    files = [data_folder() / f"scores/{name}.txt" for name in files]
    expected = le.significance(*files, **options)
    pvalue = pyhf.infer.hypotest(0, *data_and_model(expected.to_pyhf()), test_stat="q0")
    templates = expected.templates
    centres = (templates.edges[1:] + templates.edges[:-1]) / 2
    observed = np.repeat(centres, np.rint(templates.background + templates.signal / 3).astype(int))
    result = le.significance(*files, observed=observed, limit=True, **options)
    ours, built = result.limit.asymptotic.observed, data_and_model(result.to_pyhf())
    nearby = ours * np.array([1.01, 0.99])
    log_cls = [np.log(pyhf.infer.hypotest(strength, *built)) for strength in nearby]
    theirs = np.interp(np.log(0.05), log_cls, nearby)
    differences = stats.norm.isf(pvalue) - expected.asimov_significance, theirs / ours - 1
    return (
        study,
        f"{uncertainty:.0%}",
        "yes" if simulation else "no",
        *(f"{one:.0e}" for one in differences),
    )


def agreement():
    warnings.simplefilter("ignore")
    print_table(
        "pyhf less ours, on the exported workspace",
        ["Scores", "Yield +-", "Simulation statistics", "Significance", "Limit, relative"],
        (
            agreement_row(study, *settings, uncertainty, simulation)
            for study, settings in STUDIES.items()
            for uncertainty in (0.0, 0.1)
            for simulation in (False, True)
        ),
    )


def size_row(events, weighted, folder):
    rng = np.random.default_rng(0)
    samples, files = [], [folder / "background.parquet", folder / "signal.parquet"]
    for file, power in zip(files, (3, 0.3), strict=True):
        columns = {"score": rng.random(events // 2) ** power}
        if weighted:
            columns["weight"] = 0.5 + rng.random(events // 2)
        pd.DataFrame(columns).to_parquet(file, compression=None, use_dictionary=False)
        samples.append(columns)
    python = seconds(lambda: le.significance(*samples, background_yield=1e3, signal_yield=20), 2)
    yields = "--background-yield", 1e3, "--signal-yield", 20
    wall, _, megabytes = measure_process(
        sys.executable, "-m", "lookeverywhere", "significance", *files, *yields
    )
    return f"{events:,}", "yes" if weighted else "no", python, wall, round(megabytes)


def sizes():
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            "Scores in all, half of them background",
            ["Scores", "Weighted", "Python, s", "Command from Parquet, s", "Its peak MB"],
            (
                size_row(10**power, weighted, Path(folder))
                for weighted in (False, True)
                for power in (3, 6, 7)
            ),
        )


if __name__ == "__main__":
    run_parts([peers, sizes, agreement])
