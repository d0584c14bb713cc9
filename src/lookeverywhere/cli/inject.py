from typing import Annotated

from lookeverywhere.cli import common
from lookeverywhere.cli import method_options as options
from lookeverywhere.cli.common import option, sample


def inject(
    background: Annotated[str, sample("A pool of background events.")],
    signal: Annotated[str, sample("A pool of signal events.")],
    events: options.Events,
    signal_events: Annotated[str, option("How many of the data are signal.", "A,B,...")],
    template_events: options.TemplateEvents = None,
    repeats: Annotated[int, option("Pseudo-experiments per injection. Default: 10.", "N")] = 10,
    features: common.Features = None,
    exclude: common.Exclude = None,
    where: common.Where = None,
    method: options.Method = "kernel",
    split: options.Split = None,
    folds: options.Folds = None,
    cuts: options.Cuts = None,
    bins: options.Bins = None,
    early_stopping: options.EarlyStopping = None,
    toys: Annotated[
        int | None, option("Size of the shared null of kfold and all (999).", "N", options.PANEL)
    ] = None,
    tolerance: options.Tolerance = 0.0,
    calibration: options.Calibration = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    out: common.Out = None,
    overwrite: common.Overwrite = False,
    as_json: common.Json = False,
) -> None:
    """How much signal would a procedure find?

    To compare several, list them: --method kernel,bdt --split sequential,kfold
    """
    from lookeverywhere.verbs.inject import inject

    with common.workers(scheduler, jobs) as workers:
        result = inject(
            background,
            signal,
            events=events,
            signal_events=common.numbers("--signal-events", signal_events, int) or [],
            template_events=template_events,
            repeats=repeats,
            toys=toys,
            calibration=calibration,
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
