"""The `search` verb."""

from __future__ import annotations  # keeps help() readable

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Annotated, Any

from lookeverywhere import options as opt
from lookeverywhere.errors import InputError, check_count, refuse_options
from lookeverywhere.options import Option, documented

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from lookeverywhere.files.sources import Source
    from lookeverywhere.results.search import SearchResult
    from lookeverywhere.runner.provenance import Provenance
    from lookeverywhere.runner.runner import Runner
    from lookeverywhere.samples.process import Process

Template = Annotated[
    "Source | Process | Sequence[Process] | None",
    opt.sample("Background events, of any number and weights; or a prediction."),
]
Rate = Annotated[
    bool,
    Option(
        "Compare the rates too: the weights add up to the expected events.", bool, panel=opt.HOW
    ),
]
GeneratorEvents = Annotated[
    int | None,
    Option(
        "For a template from a generative model: the events that it learned from.",
        int,
        "N",
        opt.INPUT,
    ),
]
Group = Annotated[
    str | None,
    Option(
        "For an oversampled template: the column that names each event's parent.",
        str,
        "COLUMN",
        opt.INPUT,
    ),
]
Expected = Annotated[
    "ArrayLike | opt.FilePath | None",
    Option("For binned: known bin probabilities, as the template.", str, "FILE", opt.HOW, "array"),
]


@documented
def search(
    data: opt.Data,
    template: Template = None,
    *,
    features: opt.Features = None,
    exclude: opt.Exclude = None,
    where: opt.Where = None,
    data_weight: opt.Weight = None,
    template_weight: opt.Weight = None,
    prediction: opt.Prediction = None,
    generator_events: GeneratorEvents = None,
    group: Group = None,
    rate: Rate = False,
    method: opt.Method = opt.METHOD,
    split: opt.Split = None,
    folds: opt.Folds = None,
    cuts: opt.Cuts = None,
    bins: opt.Bins = None,
    early_stopping: opt.EarlyStopping = None,
    tolerance: opt.Tolerance = 0.0,
    toys: opt.Toys = None,
    expected: Expected = None,
    calibration: opt.SavedCalibration = None,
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
) -> SearchResult:
    """Do the data exceed a template anywhere, where, and how significantly?

    Returns
    -------
    SearchResult
        Its ``pvalue`` is global and one-sided: if both samples come from one distribution, then
        P(pvalue <= a) <= a, whatever the method tried. Rates count only with `rate`. With `limit`,
        its ``limits`` say how much of each signal is excluded.

    Raises
    ------
    InputError
        A `ValueError` that names the cause, also for differences that would fake an excess.

    References
    ----------
    .. [1] Hein, Nachman and Shih, "Look everywhere effects in anomaly detection", arXiv:2512.13787.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> data = le.datasets.dijets(5000, signal_events=100, rng=1)
    >>> result = le.search(data, le.datasets.dijets(5000, rng=2), rng=0)
    >>> result.significance > 5
    True
    """
    from lookeverywhere.files.reader import split_names
    from lookeverywhere.files.sources import read_array
    from lookeverywhere.methods.outcome import search_result
    from lookeverywhere.methods.registry import make_method
    from lookeverywhere.results.labels import limit_names
    from lookeverywhere.results.loading import load_calibration
    from lookeverywhere.samples.prediction import load_prediction
    from lookeverywhere.samples.process import Process, background_processes
    from lookeverywhere.samples.reading import load_samples
    from lookeverywhere.samples.signals import load_signals
    from lookeverywhere.studies.limits import Limiter
    from lookeverywhere.studies.search_limits import search_limits
    from lookeverywhere.verbs.frame import run_verb

    known = read_array(expected, "expected") if isinstance(expected, str | PathLike) else expected
    chosen = make_method(
        opt.MethodOptions(method, split, folds, cuts, bins, early_stopping, tolerance, toys, known)
    )
    processes = background_processes(template, prediction, template_weight=template_weight)
    if not chosen.needs_template:
        refuse_options(
            "known bin probabilities",
            template=template,
            template_weight=template_weight,
            prediction=prediction,
            generator_events=generator_events,
            group=group,
            rate=rate,
        )
    elif template is None and processes is None:
        raise InputError("A search needs a template: background events to compare the data with.")
    if generator_events is not None:
        if "split" in chosen.settings:
            raise InputError(
                "generator_events needs the kernel scan: a classifier learns the generator's own "
                "fluctuations, which no widening of the null undoes. Or use group."
            )
        generator_events = check_count("generator_events", generator_events, least=2)
    plain: Any = template
    if group is not None and processes is None:
        processes = [Process(plain, name="template", weight=template_weight)]
    sources, weights = {"data": data}, {"data": data_weight, "template": template_weight}
    background: Any
    if processes is not None:
        (observed,), background = load_prediction(
            processes, sources, weights, features, exclude, where, group
        )
    else:
        sources |= {"template": plain} if chosen.needs_template else {}
        observed, *others = load_samples(sources, weights, features, exclude, where, alike=True)
        background = others[0] if others else None
    if rate and (observed.each_weight != 1).any():
        raise InputError(
            f"rate counts the data, but {observed.source} has weights. If each event counts once, "
            "give --data-weight 1 (data_weight=1)."
        )
    inputs = {"data": observed.arrays} | (
        {} if background is None else {"template": background.arrays}
    )
    saved = None
    if calibration is not None:
        refuse_options("a search with a calibration", toys=toys)
        saved = load_calibration(calibration)
        inputs["calibration"] = [saved.log_pvalues]
    more = {
        "rate": bool(rate),
        "generator_events": generator_events,
        "prediction": processes and background.settings,
    }
    limiter = Limiter.if_asked(
        opt.LimitOptions(signal, signal_weight, limit, luminosity, limit_toys, signal_uncertainty),
        partial(
            load_signals,
            data,
            data_weight,
            features=split_names(features) or observed.names,
            where=where,
            also=(),
        ),
        observed,
        tolerance=tolerance or None,
        generator_events=generator_events,
        expected=expected,
    )

    def compute(runner: Runner, provenance: Provenance) -> SearchResult:
        result = search_result(
            observed, background, chosen, saved, bool(rate), generator_events, runner, provenance
        )
        if limiter is None:
            return result
        samples = observed.only(result.features), background.only(result.features)
        return replace(result, limits=search_limits(limiter, *samples, chosen, bool(rate), runner))

    shown = [*observed.names, *limit_names(limiter.signals if limiter else ())]
    if processes is not None:
        shown += [*(process.name for process in background.processes), *background.nuisances]
    return run_verb(
        "search",
        compute,
        options={"features": observed.names, "where": where, **chosen.settings}
        | {name: value for name, value in more.items() if value}
        | (limiter.settings if limiter else {}),
        inputs=inputs | (limiter.inputs if limiter else {}),
        run=opt.Run(rng, jobs, client, out, overwrite, export),
        figures=opt.Figures(labels, experiment, energy, luminosity, shown),
    )
