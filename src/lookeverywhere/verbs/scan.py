"""The `scan` verb."""

from __future__ import annotations  # keeps help() readable

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

from lookeverywhere import options as opt
from lookeverywhere.errors import (
    InputError,
)
from lookeverywhere.options import Option, documented

if TYPE_CHECKING:
    from lookeverywhere.results.scan import ScanResult

Mass = Annotated[str, Option("The resonant column, or name=expression.", str, "COLUMN")]
Range = Annotated[
    Sequence[float],
    Option("The lowest and highest mass in a window.", tuple[float, float], "LO HI"),
]
Width = Annotated[float, Option("Of a window.", float, "W")]
Step = Annotated[float | None, Option("Between windows; by default half a width.", float, "S")]
Sideband = Annotated[float | None, Option("Of each one; by default half a width.", float, "W")]
Relative = Annotated[bool, Option("Take width, step and sideband as fractions of the mass.", bool)]
Blind = Annotated[bool, Option("Run the closure checks alone.", bool)]


@documented
def scan(
    data: opt.Data,
    *,
    mass: Mass,
    range: Range,
    width: Width,
    step: Step = None,
    sideband: Sideband = None,
    relative: Relative = False,
    blind: Blind = False,
    features: opt.Features = None,
    exclude: opt.Exclude = None,
    where: opt.Where = None,
    data_weight: opt.Weight = None,
    method: opt.Method = opt.METHOD,
    split: opt.Split = None,
    folds: opt.Folds = None,
    cuts: opt.Cuts = None,
    bins: opt.Bins = None,
    early_stopping: opt.EarlyStopping = None,
    tolerance: opt.Tolerance = 0.0,
    toys: opt.Toys = None,
    rng: opt.Seed = None,
    jobs: opt.Jobs = None,
    client: opt.Client = None,
    out: opt.Out = None,
    overwrite: opt.Overwrite = False,
) -> ScanResult:
    """Search for a resonance of unknown mass, with sidebands as the template.

    Returns
    -------
    ScanResult
        Its ``pvalue`` covers all windows, and is valid where the background varies smoothly with
        mass. It is None if the scan is blind or no window closes.

    References
    ----------
    .. [1] Collins, Howe and Nachman, "Anomaly detection for resonant new physics with machine
       learning", arXiv:1805.02664.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> events = le.datasets.gaussian(20_000, rng=0)
    >>> len(le.scan(events, mass="x0", range=(-1, 1), width=1, rng=0).windows)
    3
    """
    from lookeverywhere.methods.registry import make_method
    from lookeverywhere.resonance.scanning import scan_result
    from lookeverywhere.resonance.windows import plan_windows
    from lookeverywhere.samples.reading import load_samples
    from lookeverywhere.verbs.frame import run_verb

    chosen = make_method(
        opt.MethodOptions(method, split, folds, cuts, bins, early_stopping, tolerance, toys)
    )
    if not isinstance(chosen.settings.get("bins", 0), int):
        raise InputError("A scan moves the features, so bins takes a number and not edges.")
    planned = plan_windows(range, width, step, sideband, relative)
    (sample,) = load_samples(
        {"data": data}, {"data": data_weight}, features, exclude, where, also=[mass]
    )
    lengths = {"width": width, "step": step, "sideband": sideband, "relative": relative}
    options = {"mass": mass, "range": list(map(float, range)), **lengths, "blind": blind}
    return run_verb(
        "scan",
        partial(scan_result, sample, planned, chosen, blind),
        options=options | {"features": sample.names[:-1], "where": where, **chosen.settings},
        inputs={"data": sample.arrays},
        run=opt.Run(rng, jobs, client, out, overwrite),
    )
