"""The `inject` verb."""

from __future__ import annotations  # keeps help() readable

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from lookeverywhere import options as opt
from lookeverywhere.errors import InputError, check_count, refuse_options
from lookeverywhere.options import Option, documented
from lookeverywhere.verbs.scan import (
    Mask,
    OptionalMass,
    OptionalRange,
    OptionalWidth,
    Relative,
    Sideband,
    Step,
)

if TYPE_CHECKING:
    from lookeverywhere.files.sources import Source
    from lookeverywhere.results.injection import InjectionResult
    from lookeverywhere.samples.process import Process

Background = Annotated[
    "Source | Sequence[Process] | Process | None",
    opt.sample("A pool of background events, or a prediction."),
]
Signal = Annotated["Source | Process | None", opt.sample("A pool of signal events.")]
SignalEvents = Annotated[
    Sequence[int] | int, Option("How many of the data are signal.", opt.whole_numbers, "A,B,...")
]
Repeats = Annotated[int, Option("Pseudo-experiments for each injection.", int, "N")]


@documented
def inject(
    background: Background = None,
    signal: Signal = None,
    *,
    events: opt.DataEvents,
    signal_events: SignalEvents,
    template_events: opt.TemplateEvents = None,
    repeats: Repeats = 10,
    features: opt.Features = None,
    exclude: opt.Exclude = None,
    where: opt.Where = None,
    prediction: opt.Prediction = None,
    background_weight: opt.Weight = None,
    signal_weight: opt.Weight = None,
    method: opt.Method = opt.METHOD,
    split: opt.Split = None,
    folds: opt.Folds = None,
    cuts: opt.Cuts = None,
    bins: opt.Bins = None,
    early_stopping: opt.EarlyStopping = None,
    tolerance: opt.Tolerance = 0.0,
    toys: opt.Toys = None,
    calibration: opt.SavedCalibration = None,
    mass: OptionalMass = None,
    range: OptionalRange = None,
    width: OptionalWidth = None,
    step: Step = None,
    sideband: Sideband = None,
    relative: Relative = False,
    mask: Mask = None,
    experiment: opt.Experiment = None,
    energy: opt.Energy = None,
    rng: opt.Seed = None,
    jobs: opt.Jobs = None,
    client: opt.Client = None,
    out: opt.Out = None,
    overwrite: opt.Overwrite = False,
) -> InjectionResult:
    """How much signal would a procedure find?

    To compare several on the same draws, list them: method kernel,bdt and split sequential,kfold.
    With mass, range and width, each pseudo-experiment is a whole `scan` of `events` events.

    Returns
    -------
    InjectionResult
        The significance against the injected signal. The splits kfold and all share one null
        distribution, of `toys` pseudo-experiments or from `calibration`.

    References
    ----------
    .. [1] Hein, Nachman and Shih, "Look everywhere effects in anomaly detection", arXiv:2512.13787.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> background = le.datasets.gaussian(4000, rng=1)
    >>> signal = 1 + 0.1 * le.datasets.gaussian(500, rng=2)
    >>> reach = le.inject(background, signal, events=2000, signal_events=[0, 100], rng=0)
    >>> 0 < reach.curves[0].signal_for_5_sigma < 100
    True
    """
    from lookeverywhere.methods.method import MOST_TOYS, toy_count
    from lookeverywhere.methods.registry import make_methods
    from lookeverywhere.results.loading import load_calibration
    from lookeverywhere.samples.process import is_description, read_description
    from lookeverywhere.studies.design import Design, Pools
    from lookeverywhere.studies.injection import injection_result
    from lookeverywhere.studies.scans import plan_if_asked
    from lookeverywhere.verbs.frame import run_verb

    plan = plan_if_asked(
        mass,
        template_events,
        range=range,
        width=width,
        step=step,
        sideband=sideband,
        relative=relative,
        mask=mask,
    )
    methods = make_methods(
        opt.MethodOptions(method, split, folds, cuts, bins, early_stopping, tolerance)
    )
    repeats = check_count("repeats", repeats, most=MOST_TOYS)
    sources: dict[str, Any] = {"background": background, "signal": signal}
    if prediction is not None and signal is None:  # the only sample is then the signal
        sources = {"background": None, "signal": background}
    description: Any = sources["background"] if prediction is None else prediction
    if sources["signal"] is None and is_description(description):
        sources["signal"] = read_description(description)[1]
    if sources["signal"] is None:
        raise InputError("inject needs a pool of signal events.")
    weights = {"background": background_weight, "signal": signal_weight}
    pools = Pools.read(sources, weights, prediction, features, exclude, where, mass)
    design = Design.of(methods, plan, pools, events, template_events)
    asked = list(signal_events) if isinstance(signal_events, Iterable) else [signal_events]
    levels = tuple(sorted({check_count("signal_events", n, 0, design.data_events) for n in asked}))
    if not levels:
        raise InputError("signal_events is empty. Give at least one number.")
    design = replace(design, most_signal=levels[-1])
    inputs = design.inputs
    saved = None
    if not any(one.needs_toys for one in design.procedures):
        refuse_options("methods that need no shared null", toys=toys, calibration=calibration)
    elif calibration is None:
        toys = toy_count(toys, opt.PERMUTATIONS)
    else:
        refuse_options("a study with a calibration", toys=toys)
        saved = load_calibration(calibration)
        inputs["calibration"] = [saved.log_pvalues]
    return run_verb(
        "inject",
        partial(injection_result, design, levels, repeats, saved or toys or 0),
        options={
            "procedures": [one.settings for one in design.procedures],
            **design.settings,
            "signal_events": levels,
            "repeats": repeats,
            "toys": toys,
            "where": where,
        },
        inputs=inputs,
        run=opt.Run(rng, jobs, client, out, overwrite),
        figures=opt.Figures(experiment=experiment, energy=energy),
    )
