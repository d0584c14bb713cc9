"""The `calibrate` verb."""

from __future__ import annotations  # keeps help() readable

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

from lookeverywhere import options as opt
from lookeverywhere.errors import check_count, refuse_options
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
    from lookeverywhere.results.calibration import Calibration
    from lookeverywhere.samples.process import Process

Background = Annotated[
    "Source | Sequence[Process] | Process | None",
    opt.sample(
        "A pool that holds one pseudo-experiment's events or more, or the word gaussian for the "
        "two-dimensional toy. On that toy the binned method has its bins on [-2, 2] and, without "
        "template_events, knows their probabilities."
    ),
]
Experiments = Annotated[int, Option("Pseudo-experiments.", int, "N")]
_FEWEST_TOYS = 20


@documented
def calibrate(
    background: Background = None,
    *,
    events: opt.DataEvents,
    template_events: opt.TemplateEvents = None,
    toys: Experiments = 1000,
    features: opt.Features = None,
    exclude: opt.Exclude = None,
    where: opt.Where = None,
    prediction: opt.Prediction = None,
    background_weight: opt.Weight = None,
    method: opt.Method = opt.METHOD,
    split: opt.Split = None,
    folds: opt.Folds = None,
    cuts: opt.Cuts = None,
    bins: opt.Bins = None,
    early_stopping: opt.EarlyStopping = None,
    tolerance: opt.Tolerance = 0.0,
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
) -> Calibration:
    """Are a procedure's p-values honest, and how are they corrected?

    With mass, range and width, each pseudo-experiment is a whole `scan` of `events` events.

    Returns
    -------
    Calibration
        The false alarms on background alone. `search` and `inject` take it as `calibration`.

    References
    ----------
    .. [1] Hein, Nachman and Shih, "Look everywhere effects in anomaly detection", arXiv:2512.13787.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> null = le.calibrate("gaussian", events=25_000, method="binned", split="all", rng=0)
    >>> null.curves[0].verdict
    'too small'
    """
    from lookeverywhere.methods.method import MOST_TOYS
    from lookeverywhere.methods.registry import make_method
    from lookeverywhere.studies.calibration import calibration_result, for_gaussian_toy
    from lookeverywhere.studies.design import Design, Pools
    from lookeverywhere.studies.scans import plan_if_asked
    from lookeverywhere.verbs.frame import run_verb

    toys = check_count("toys", toys, _FEWEST_TOYS, MOST_TOYS)
    options = opt.MethodOptions(method, split, folds, cuts, bins, early_stopping, tolerance)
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
    if isinstance(background, str) and background == "gaussian":
        given = {"features": features, "exclude": exclude, "where": where, "mass": mass}
        refuse_options(
            "the Gaussian toy", **given, background_weight=background_weight, prediction=prediction
        )
        options, pools = for_gaussian_toy(options, template_events), Pools({})
    else:
        sources, weights = {"background": background}, {"background": background_weight}
        pools = Pools.read(sources, weights, prediction, features, exclude, where, mass)
    design = Design.of([make_method(options)], plan, pools, events, template_events)
    return run_verb(
        "calibrate",
        partial(calibration_result, design, toys),
        options={**design.procedures[0].settings, **design.settings, "toys": toys, "where": where},
        inputs=design.inputs,
        run=opt.Run(rng, jobs, client, out, overwrite),
        figures=opt.Figures(experiment=experiment, energy=energy),
    )
