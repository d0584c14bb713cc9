"""The `scan` verb."""

from __future__ import annotations  # keeps help() readable

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from lookeverywhere import options as opt
from lookeverywhere.options import Option, documented

if TYPE_CHECKING:
    from lookeverywhere.results.scan import ScanResult

_PANEL = "Mass scan"
_MASS = Option("The resonant column, or name=expression.", str, "COLUMN", _PANEL)
_RANGE = Option(
    "The lowest and highest mass in a window.",
    tuple[float, float],
    "LO HI",
    _PANEL,
    "(float, float)",
)
_WIDTH = Option(
    "Of a window: about four standard deviations of a peak. List several if that is unknown.",
    opt.numbers,
    "W,...",
    _PANEL,
    "float or list of float",
)
Mass = Annotated[str, _MASS]
OptionalMass = Annotated[str | None, _MASS]
Range = Annotated[Sequence[float], _RANGE]
OptionalRange = Annotated[Sequence[float] | None, _RANGE]
Width = Annotated[float | Sequence[float], _WIDTH]
OptionalWidth = Annotated[float | Sequence[float] | None, _WIDTH]
Step = Annotated[
    float | None, Option("Between windows; by default half a width.", float, "S", _PANEL)
]
Sideband = Annotated[
    float | None,
    Option(
        "Use events up to twice this far from a window. By default the data and closure decide.",
        float,
        "W",
        _PANEL,
    ),
]
Relative = Annotated[
    bool, Option("Take width, step and sideband as fractions of the mass.", bool, panel=_PANEL)
]
Mask = Annotated[
    Sequence[Sequence[float]] | Sequence[float] | None,
    Option(
        "Ranges of mass, such as known resonances, that serve neither as window nor as sideband.",
        opt.numbers,
        "LO,HI,...",
        _PANEL,
        "list of (float, float)",
    ),
]
Blind = Annotated[bool, Option("Run the closure checks alone.", bool, panel=_PANEL)]
BlindRange = Annotated[
    Sequence[float] | None,
    Option(
        "Masses whose events are dropped on reading, so that nothing depends on them.",
        tuple[float, float],
        "LO HI",
        _PANEL,
        "(float, float)",
    ),
]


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
    mask: Mask = None,
    blind: Blind = False,
    blind_range: BlindRange = None,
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
    signal: opt.Signals = None,
    signal_weight: opt.Weight = None,
    signal_uncertainty: opt.SignalUncertainty = 0.0,
    limit: opt.SetLimit = False,
    luminosity: opt.Luminosity = None,
    limit_toys: opt.LimitToys = None,
    labels: opt.Names = None,
    experiment: opt.Experiment = None,
    energy: opt.Energy = None,
    export: opt.Export = None,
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
        Its ``pvalue`` covers all windows of all widths, and is valid where the background varies
        smoothly with mass. Its ``peaks`` are those above 3 sigma globally. With `limit`, its
        ``limits`` say how much of each signal is excluded.

    Notes
    -----
    Each window is tested twice. Its features are searched against sidebands with the same moments
    of mass, by any method of `search`; and the inclusive spectrum is fitted with a peak. A misfit
    in the sidebands lowers the significance, and an excess counts only if a peak describes it
    better than an edge, a broad swell or a population that moves with mass.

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
    from lookeverywhere.files.reader import column_names, split_names
    from lookeverywhere.methods.registry import make_method
    from lookeverywhere.resonance.scanning import MassScan, scan_result, visible
    from lookeverywhere.resonance.windows import Plan
    from lookeverywhere.results.labels import limit_names
    from lookeverywhere.samples.labels import is_bookkeeping
    from lookeverywhere.samples.reading import load_samples
    from lookeverywhere.samples.signals import load_signals
    from lookeverywhere.studies.limits import Limiter
    from lookeverywhere.studies.scan_limits import limits_of
    from lookeverywhere.verbs.frame import run_verb

    chosen = make_method(
        opt.MethodOptions(method, split, folds, cuts, bins, early_stopping, tolerance, toys)
    )
    plan = Plan.of(range, width, step, sideband, relative, mask, blind, blind_range)
    useful = [x for x in column_names(data, "data") if not is_bookkeeping(x)]
    has_features = features is not None or exclude is not None or useful != [mass]
    (sample,) = load_samples(
        {"data": data},
        {"data": data_weight},
        features if has_features else [mass],
        exclude,
        where,
        also=[mass] * has_features,
        visible=partial(visible, plan),
    )
    mass_scan = MassScan.of(plan, chosen, sample.names[-1])
    mass_scan.refuse_other_range(sample)
    columns = {"features": sample.names[:-1], "definitions": split_names(features), "where": where}
    wanted = split_names(features) or sample.names[:-1]
    reading: dict[str, Any] = {
        "features": wanted or [mass],
        "also": [mass] * bool(wanted),
        "where": where,
    }
    limiter = Limiter.if_asked(
        opt.LimitOptions(signal, signal_weight, limit, luminosity, limit_toys, signal_uncertainty),
        partial(load_signals, data, data_weight, visible=partial(visible, plan), **reading),
        sample,
        tolerance=tolerance or None,
        blind=blind,
    )
    shown = [*sample.names, *limit_names(limiter.signals if limiter else ())]
    return run_verb(
        "scan",
        partial(scan_result, mass_scan, sample, limits_of(limiter, plan)),
        options={"mass": mass, **plan.settings, **columns, **chosen.settings}
        | (limiter.settings if limiter else {}),
        inputs={"data": sample.arrays} | (limiter.inputs if limiter else {}),
        run=opt.Run(rng, jobs, client, out, overwrite, export),
        figures=opt.Figures(labels, experiment, energy, luminosity, shown),
    )
