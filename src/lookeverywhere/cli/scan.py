from typing import Annotated

import typer

from lookeverywhere.cli import common
from lookeverywhere.cli import method_options as options
from lookeverywhere.cli.common import option, sample


def scan(
    data: Annotated[str, sample("The observed events, at all masses.")],
    mass: Annotated[str, option("The resonant column, or name=expression.", "COLUMN")],
    range: Annotated[tuple[float, float], option("The lowest and highest mass.", "LO HI")],
    width: Annotated[float, option("Of a window.", "W")],
    step: Annotated[float | None, option("Between windows. Default: half the width.", "S")] = None,
    sideband: Annotated[
        float | None, option("Of each sideband. Default: half the width.", "W")
    ] = None,
    relative: Annotated[
        bool, typer.Option("--relative", help="Take these three as fractions of the mass.")
    ] = False,
    blind: Annotated[bool, typer.Option("--blind", help="Run the closure checks alone.")] = False,
    features: common.Features = None,
    exclude: common.Exclude = None,
    where: common.Where = None,
    method: options.Method = "kernel",
    split: options.Split = None,
    folds: options.Folds = None,
    cuts: options.Cuts = None,
    bins: options.Bins = None,
    early_stopping: options.EarlyStopping = None,
    toys: options.Toys = None,
    tolerance: options.Tolerance = 0.0,
    seed: common.Seed = 0,
    jobs: common.Jobs = None,
    scheduler: common.Scheduler = None,
    out: common.Out = None,
    overwrite: common.Overwrite = False,
    as_json: common.Json = False,
) -> None:
    """Search for a resonance of unknown mass, with sidebands as the template."""
    from lookeverywhere.verbs.scan import scan

    with common.workers(scheduler, jobs) as workers:
        result = scan(
            data,
            mass=mass,
            range=range,
            width=width,
            step=step,
            sideband=sideband,
            relative=relative,
            blind=blind,
            features=features,
            exclude=exclude,
            where=where,
            toys=toys,
            rng=seed,
            out=out,
            overwrite=overwrite,
            **options.method_options(method, split, folds, cuts, bins, early_stopping, tolerance),
            **workers,
        )
    common.show(result, as_json, out)
