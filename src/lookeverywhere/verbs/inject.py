"""The `inject` verb."""

from __future__ import annotations  # keeps help() readable

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from lookeverywhere import options as opt
from lookeverywhere.errors import (
    InputError,
    check_count,
    refuse_options,
)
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

Background = Annotated["Source", opt.sample("A pool of background events.")]
Signal = Annotated["Source", opt.sample("A pool of signal events.")]
SignalEvents = Annotated[
    Sequence[int] | int, Option("How many of the data are signal.", opt.whole_numbers, "A,B,...")
]
Repeats = Annotated[int, Option("Pseudo-experiments for each injection.", int, "N")]


@documented
def inject(
    background: Background,
    signal: Signal,
    *,
    events: opt.DataEvents,
    signal_events: SignalEvents,
    template_events: opt.TemplateEvents = None,
    repeats: Repeats = 10,
    features: opt.Features = None,
    exclude: opt.Exclude = None,
    where: opt.Where = None,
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
    from lookeverywhere.samples.reading import load_samples
    from lookeverywhere.studies.experiments import Design, Procedure
    from lookeverywhere.studies.injection import injection_result
    from lookeverywhere.studies.scans import ScanStudy, plan_if_asked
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
    methods: Sequence[Procedure]
    methods = searches = make_methods(
        opt.MethodOptions(method, split, folds, cuts, bins, early_stopping, tolerance)
    )
    repeats = check_count("repeats", repeats, most=MOST_TOYS)
    sources = {"background": background, "signal": signal}
    weights = {"background": background_weight, "signal": signal_weight}
    pools = load_samples(sources, weights, features, exclude, where, also=[mass] if mass else [])
    design = Design.of(pools[::-1], events, template_events)
    if plan is not None:
        methods = [ScanStudy.of(plan, one, pools[0]) for one in searches]
        design = replace(design, template_events=0)
    asked = list(signal_events) if isinstance(signal_events, Iterable) else [signal_events]
    levels = tuple(sorted({check_count("signal_events", n, 0, design.data_events) for n in asked}))
    if not levels:
        raise InputError("signal_events is empty. Give at least one number.")
    design = replace(design, most_signal=levels[-1])
    inputs = {role: pool.arrays for role, pool in zip(sources, pools, strict=True)}
    saved = None
    if not any(one.needs_toys for one in methods):
        refuse_options("methods that need no shared null", toys=toys, calibration=calibration)
    elif calibration is None:
        toys = toy_count(toys, opt.PERMUTATIONS)
    else:
        refuse_options("a study with a calibration", toys=toys)
        saved = load_calibration(calibration)
        inputs["calibration"] = [saved.log_pvalues]
    return run_verb(
        "inject",
        partial(injection_result, methods, design, levels, repeats, saved or toys or 0),
        options={
            "procedures": [one.settings for one in methods],
            "events": design.data_events,
            "template_events": design.template_events,
            "signal_events": levels,
            "repeats": repeats,
            "toys": toys,
            "features": pools[0].names,
            "where": where,
        },
        inputs=inputs,
        run=opt.Run(rng, jobs, client, out, overwrite),
    )
