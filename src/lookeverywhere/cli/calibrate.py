from typing import Annotated

from lookeverywhere.cli import common
from lookeverywhere.cli import method_options as options
from lookeverywhere.cli.common import option, sample


def calibrate(
    background: Annotated[str, sample("A pool of background events, or the word gaussian.")],
    events: options.Events,
    template_events: options.TemplateEvents = None,
    toys: Annotated[int, option("Pseudo-experiments. Default: 1000.", "N")] = 1000,
    features: common.Features = None,
    exclude: common.Exclude = None,
    where: common.Where = None,
    method: options.Method = "kernel",
    split: options.Split = None,
    folds: options.Folds = None,
    cuts: options.Cuts = None,
    bins: options.Bins = None,
    early_stopping: options.EarlyStopping = None,
    tolerance: options.Tolerance = 0.0,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    out: common.Out = None,
    overwrite: common.Overwrite = False,
    as_json: common.Json = False,
) -> None:
    """Are a procedure's p-values honest, and how are they corrected?"""
    from lookeverywhere.verbs.calibrate import calibrate

    with common.workers(scheduler, jobs) as workers:
        result = calibrate(
            background,
            events=events,
            template_events=template_events,
            toys=toys,
            features=features,
            exclude=exclude,
            where=where,
            rng=seed,
            out=out,
            overwrite=overwrite,
            **options.method_options(method, split, folds, cuts, bins, early_stopping, tolerance),
            **workers,
        )
    common.show(result, as_json, out)
