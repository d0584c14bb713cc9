"""The `calibrate` verb."""

from __future__ import annotations  # keeps help() readable

from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated

from lookeverywhere import options as opt
from lookeverywhere.errors import (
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
    from lookeverywhere.results.calibration import Calibration

Background = Annotated[
    "Source",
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
    background: Background,
    *,
    events: opt.DataEvents,
    template_events: opt.TemplateEvents = None,
    toys: Experiments = 1000,
    features: opt.Features = None,
    exclude: opt.Exclude = None,
    where: opt.Where = None,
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
    from lookeverywhere.samples.reading import load_samples
    from lookeverywhere.studies.calibration import calibration_result, for_gaussian_toy
    from lookeverywhere.studies.experiments import Design, Procedure
    from lookeverywhere.studies.scans import ScanStudy, plan_if_asked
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
    chosen: Procedure
    if isinstance(background, str) and background == "gaussian":
        refuse_options(
            "the Gaussian toy",
            features=features,
            exclude=exclude,
            where=where,
            background_weight=background_weight,
            mass=mass,
        )
        chosen, pools = make_method(for_gaussian_toy(options, template_events)), []
    else:
        search, weights = make_method(options), {"background": background_weight}
        also = [mass] if mass else []
        pools = load_samples(
            {"background": background}, weights, features, exclude, where, also=also
        )
        chosen = search if plan is None else ScanStudy.of(plan, search, pools[0])
    design = Design.of(pools, events, template_events)
    if not chosen.needs_template:
        design = replace(design, template_events=0)
    sizes = {"events": design.data_events, "template_events": design.template_events, "toys": toys}
    names = pools[0].names if pools else None
    return run_verb(
        "calibrate",
        partial(calibration_result, chosen, design, toys),
        options={**chosen.settings, **sizes, "features": names, "where": where},
        inputs={"background": pools[0].arrays} if pools else {},
        run=opt.Run(rng, jobs, client, out, overwrite),
    )
