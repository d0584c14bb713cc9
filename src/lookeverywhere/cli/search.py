from typing import Annotated

from lookeverywhere.cli import common
from lookeverywhere.cli import method_options as options
from lookeverywhere.cli.common import INPUT, option, sample


def search(
    data: Annotated[str, sample("The observed events: a file, file.root:tree, or a quoted glob.")],
    template: Annotated[str | None, sample("Background events to compare them with.")] = None,
    features: common.Features = None,
    exclude: common.Exclude = None,
    where: common.Where = None,
    template_weight: Annotated[
        str | None,
        option("The template's weights. Default: 'weight', if it has one.", "COLUMN", INPUT),
    ] = None,
    method: options.Method = "kernel",
    split: options.Split = None,
    folds: options.Folds = None,
    cuts: options.Cuts = None,
    bins: options.Bins = None,
    expected: Annotated[
        str | None,
        option("For binned: a .npy of bin probabilities, as the template.", "FILE", options.PANEL),
    ] = None,
    early_stopping: options.EarlyStopping = None,
    toys: options.Toys = None,
    tolerance: options.Tolerance = 0.0,
    calibration: options.Calibration = None,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    out: common.Out = None,
    overwrite: common.Overwrite = False,
    as_json: common.Json = False,
) -> None:
    """Do the data exceed a template anywhere, where, and how significantly?"""
    from lookeverywhere.files.reader import read_array
    from lookeverywhere.verbs.search import search

    with common.workers(scheduler, jobs) as workers:
        result = search(
            data,
            template,
            features=features,
            exclude=exclude,
            where=where,
            template_weight=template_weight,
            expected=None if expected is None else read_array(expected, "expected"),
            toys=toys,
            calibration=calibration,
            rng=seed,
            out=out,
            overwrite=overwrite,
            **options.method_options(method, split, folds, cuts, bins, early_stopping, tolerance),
            **workers,
        )
    common.show(result, as_json, out)
