"""The `significance` verb."""

from __future__ import annotations  # keeps help() readable

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Annotated, Any

from lookeverywhere import options as opt
from lookeverywhere.errors import (
    InputError,
    check_choice,
    check_count,
    check_positive,
    refuse_options,
)
from lookeverywhere.options import Option, documented

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from lookeverywhere.files.sources import Source
    from lookeverywhere.results.significance import SignificanceResult
    from lookeverywhere.results.templates import Alternative
    from lookeverywhere.runner.provenance import Provenance
    from lookeverywhere.runner.runner import Runner
    from lookeverywhere.samples.process import Process

MOST_TOYS = 10_000_000
MODEL, EXTRAS = "Model", "More results"

Background = Annotated[
    "Source | Sequence[Source] | Process | Sequence[Process] | None",
    opt.sample(
        "Scores, or a UHI histogram, of simulated background that the model was not trained on. "
        "Several samples may each have their own yield. In Python also a list of Process.",
        list[str],
    ),
]
Signal = Annotated[
    "Source | Process | None",
    opt.sample(
        "The same, of simulated signal, if no prediction has it. In a shell, quote a pattern."
    ),
]
Observed = Annotated["Source | None", opt.sample("The same, of any number of observed events.")]
Channels = Annotated[
    Mapping[str, str] | str | None,
    Option(
        "Exclusive selections that are binned apart and fitted together, as in "
        "'ee=flavour==0,mm=flavour==1'.",
        str,
        "NAME=SELECTION,...",
        MODEL,
        "dict of str",
    ),
]
Backgrounds = float | Sequence[float] | None
BackgroundYield = Annotated[
    Backgrounds,
    Option(
        "Expected events after where and before cut: of all the samples, or of each. Without it, "
        "histograms are used as they are.",
        opt.numbers,
        "B[,B...]",
        opt.YIELDS,
    ),
]
BackgroundCrossSection = Annotated[
    Backgrounds, Option("In fb, in place of the yield.", opt.numbers, "FB[,FB...]", opt.YIELDS)
]
SignalCrossSection = Annotated[
    float | None,
    Option("In fb, in place of the yield: the whole sample's.", float, "FB", opt.YIELDS),
]
Hypothesis = Annotated["Alternative", opt.ALTERNATIVE]
Score = Annotated[
    str | None,
    Option(
        "A column or expression; by default 'score', or the only one.", str, "COLUMN", opt.INPUT
    ),
]
ObservedWeight = Annotated[
    str | None,
    Option("1, if observed events count once though their file has weights.", str, "1", opt.INPUT),
]
Histograms = Annotated[
    bool,
    Option(
        "The inputs hold events per bin, with an optional column 'variance', or are FILE.root:TH1.",
        bool,
        panel=opt.INPUT,
    ),
]
Bins = Annotated[
    "int | ArrayLike | Mapping[str, int | ArrayLike] | None",
    Option(
        "Equal bins, or edges. By default, edges follow the outermost 25, 50, 100, ... background "
        "events. In Python also a dict by channel.",
        opt.count_or_edges,
        "N|A,B,...",
        MODEL,
    ),
]
Cut = Annotated[
    float | None, Option("Keep the signal's side of this score.", float, "SCORE", MODEL)
]
Uncertainty = Annotated[
    float, Option("Of the background's yield: 0.1 for 10 %.", float, "FRACTION", MODEL)
]
LuminosityUncertainty = Annotated[
    float, Option("Of all yields together, the signal's too.", float, "FRACTION", MODEL)
]
SimulationStatistics = Annotated[
    bool,
    Option(
        "Whether the finite size of the simulated samples counts. Without it the p-value is too "
        "small and the limit too strong, unless the templates are known by other means.",
        bool,
        panel=MODEL,
    ),
]
Limit = Annotated[bool, Option("Set CLs upper limits on the signal strength.", bool, panel=EXTRAS)]
Level = Annotated[float | None, Option("Of the limits; 0.95 by default.", float, "LEVEL", EXTRAS)]
Coupling = Annotated[
    float | None,
    Option("The signal sample's c. Fit and limits are quoted in it.", float, "C", EXTRAS),
]
CouplingTerms = Annotated[
    Sequence[float] | None,
    Option("a and b in cross-section = background's + a c + b c^2.", opt.numbers, "A,B", EXTRAS),
]
Toys = Annotated[
    int | None, Option("Pseudo-experiments, as a check and for the tail of q0.", int, "N", EXTRAS)
]


@documented
def significance(
    background: Background = None,
    signal: Signal = None,
    *,
    observed: Observed = None,
    prediction: opt.Prediction = None,
    channels: Channels = None,
    background_yield: BackgroundYield = None,
    signal_yield: opt.SignalYield = None,
    background_cross_section: BackgroundCrossSection = None,
    signal_cross_section: SignalCrossSection = None,
    luminosity: opt.Luminosity = None,
    alternative: Hypothesis = "additive",
    score: Score = None,
    background_weight: opt.Weight = None,
    signal_weight: opt.Weight = None,
    observed_weight: ObservedWeight = None,
    where: opt.Where = None,
    histograms: Histograms = False,
    bins: Bins = None,
    cut: Cut = None,
    background_uncertainty: Uncertainty = 0.0,
    signal_uncertainty: opt.SignalUncertainty = 0.0,
    luminosity_uncertainty: LuminosityUncertainty = 0.0,
    simulation_statistics: SimulationStatistics = True,
    limit: Limit = False,
    confidence_level: Level = None,
    coupling: Coupling = None,
    coupling_terms: CouplingTerms = None,
    toys: Toys = None,
    labels: opt.Names = None,
    experiment: opt.Experiment = None,
    energy: opt.Energy = None,
    export: opt.Export = None,
    rng: opt.Seed = None,
    jobs: opt.Jobs = None,
    client: opt.Client = None,
    out: opt.Out = None,
    overwrite: opt.Overwrite = False,
) -> SignificanceResult:
    """What significance or limit do my classifier's or autoencoder's scores give?

    Returns
    -------
    SignificanceResult
        ``expected_significance`` is the median under the alternative. ``pvalue`` is the chance,
        under the background alone, of data at least as signal-like as `observed`, ties included.
        Both include all nuisances.

    References
    ----------
    .. [1] Khosa, Sanz and Soughton, "A simple guide from machine learning outputs to statistical
       criteria in particle physics", arXiv:2203.03669.

    Examples
    --------
    >>> result = significance([3.0], [8.0], observed=[9], histograms=True)
    >>> round(result.expected_significance, 2), round(result.significance, 2)
    (3.44, 2.67)

    A control bin measures the rate of a named process:

    >>> import lookeverywhere as le
    >>> top = le.Process([400.0, 3.0], name="top", uncertainty=0.3)
    >>> result = significance(top, [0.0, 8.0], observed=[480, 9], histograms=True)
    >>> [(pull.name, round(pull.value, 1), round(pull.error, 1)) for pull in result.pulls]
    [('top_rate', 0.7, 0.2)]
    """
    from lookeverywhere.likelihood.analysis import analyse
    from lookeverywhere.likelihood.channels import channels_of
    from lookeverywhere.likelihood.coupling import CouplingCurve
    from lookeverywhere.likelihood.inputs import Reading, replacement_yield, yields_of
    from lookeverywhere.likelihood.processes import read_channels, resolve_roles
    from lookeverywhere.likelihood.templates import build_model
    from lookeverywhere.report.significance import names_in_model
    from lookeverywhere.samples.process import Process
    from lookeverywhere.verbs.frame import run_verb

    check_choice("alternative", alternative, ("additive", "replacement"))
    luminosity = None if luminosity is None else check_positive("luminosity", luminosity)
    level = _confidence_level(limit, confidence_level)
    curve = None
    if coupling is not None or coupling_terms is not None:
        if observed is None and not limit:
            raise InputError("A coupling is quoted for a fit or a limit. Add observed or limit.")
        curve = CouplingCurve(coupling, coupling_terms)
    if toys is None:
        refuse_options("a run without toys", client=client)
    else:
        toys = check_count("toys", toys, most=MOST_TOYS)
    background, signal = resolve_roles(background, signal, prediction)
    selections = channels_of(channels)
    backgrounds = yields_of("background", background_yield, background_cross_section, luminosity)
    if alternative == "replacement" and signal_yield is not None:
        signal_yield = replacement_yield(backgrounds, signal_yield)
    yields = backgrounds, yields_of("signal", signal_yield, signal_cross_section, luminosity)
    if luminosity is not None and not any(yields) and not isinstance(signal, Process):
        raise InputError("A luminosity scales nothing by itself. Give the cross-sections too.")
    cut, notes = _checked_cut(cut), list[str]()
    uncertainties = _checked_uncertainties(
        background_uncertainty=background_uncertainty,
        signal_uncertainty=signal_uncertainty,
        luminosity_uncertainty=luminosity_uncertainty,
    )
    of_background, of_signal, of_luminosity = uncertainties.values()
    needs_variances = bool(simulation_statistics)
    reading = Reading(observed, observed_weight, histograms, needs_variances, score, where, notes)
    weights = background_weight, signal_weight
    inputs = read_channels(background, signal, yields, weights, of_signal, selections, reading)
    first, *_ = inputs.values()
    model = build_model(
        inputs,
        bins=bins,
        cut=cut,
        alternative=alternative,
        background_uncertainty=of_background,
        luminosity_uncertainty=of_luminosity,
        simulation_statistics=bool(simulation_statistics),
        notes=notes,
    )
    options = {
        "background_yield": yields[0],
        "signal_yield": yields[1][0] if yields[1] else None,
        "luminosity": luminosity,
        "alternative": alternative,
        "channels": selections or None,
        "bins": _as_text(bins),
        "cut": cut,
        **uncertainties,
        "nuisances": list(model.nuisances),
        "confined": [one.name for one in first.described if one.confined],
        "simulation_statistics": model.simulation_statistics,
        "confidence_level": level,
        "coupling": curve and [curve.simulated, curve.linear, curve.quadratic],
        "toys": toys,
    }

    def compute(runner: Runner, provenance: Provenance) -> SignificanceResult:
        result = analyse(model, runner, provenance, luminosity, level, toys)
        quoted = curve.quote(result.fit, result.limit) if curve else None
        return replace(
            result, coupling=quoted, cut=cut, sources=first.sources, notes=(*notes, *result.notes)
        )

    return run_verb(
        "significance",
        compute,
        options=options,
        inputs={
            f"{role} {x}".strip(): arrays
            for x, one in inputs.items()
            for role, arrays in one.arrays().items()
        },
        run=opt.Run(rng, jobs, client, out, overwrite, export),
        figures=opt.Figures(labels, experiment, energy, luminosity, names_in_model(model)),
    )


def _confidence_level(limit: bool, level: float | None) -> float | None:
    if not limit:
        refuse_options("a run without a limit", confidence_level=level)
        return None
    if level is not None and not 0.6 <= check_positive("confidence_level", level) <= 0.9999:
        raise InputError(f"confidence_level must be from 0.6 to 0.9999, not {level!r}.")
    return 0.95 if level is None else float(level)


def _checked_cut(cut: object) -> float | None:
    if cut is not None and not (isinstance(cut, Real) and math.isfinite(cut)):
        raise InputError(f"cut must be a finite number, not {cut!r}.")
    return None if cut is None else float(cut)


def _checked_uncertainties(**given: float) -> dict[str, float]:
    for option, value in given.items():
        most = 0.5 if option == "luminosity_uncertainty" else 2  # 1.7 is meant in per cent
        if check_positive(option, value, or_zero=True) > most:
            raise InputError(
                f"{option} is a fraction of at most {most}: for {value:g} %, give {value / 100:g}."
            )
    return {option: float(value) for option, value in given.items()}


def _as_text(bins: Any) -> str | None:
    """Because an edge may be infinite, and JSON has no such number."""
    import numpy as np

    if isinstance(bins, Mapping):
        return "; ".join(f"{name}: {_as_text(one)}" for name, one in bins.items())
    return None if bins is None else ",".join(map(str, np.atleast_1d(bins)))
