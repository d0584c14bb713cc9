"""The `search` verb."""

from __future__ import annotations  # keeps help() readable

from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Annotated

from lookeverywhere import options as opt
from lookeverywhere.errors import (
    InputError,
    refuse_options,
)
from lookeverywhere.options import Option, documented

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from lookeverywhere.files.sources import Source
    from lookeverywhere.results.search import SearchResult

Template = Annotated["Source | None", opt.sample("Background events, of any number.")]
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
        P(pvalue <= a) <= a, whatever the method tried. Shapes are compared, and rates are not.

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
    from lookeverywhere.files.sources import read_array
    from lookeverywhere.methods.outcome import search_result
    from lookeverywhere.methods.registry import make_method
    from lookeverywhere.results.loading import load_calibration
    from lookeverywhere.samples.reading import load_samples
    from lookeverywhere.verbs.frame import run_verb

    known = read_array(expected, "expected") if isinstance(expected, str | PathLike) else expected
    chosen = make_method(
        opt.MethodOptions(method, split, folds, cuts, bins, early_stopping, tolerance, toys, known)
    )
    sources = {"data": data}
    if not chosen.needs_template:
        refuse_options(
            "known bin probabilities", template=template, template_weight=template_weight
        )
    elif template is None:
        raise InputError("A search needs a template: background events to compare the data with.")
    else:
        sources["template"] = template
    weights = {"data": data_weight, "template": template_weight}
    samples = load_samples(sources, weights, features, exclude, where, alike=True)
    inputs = {role: sample.arrays for role, sample in zip(sources, samples, strict=True)}
    saved = None
    if calibration is not None:
        refuse_options("a search with a calibration", toys=toys)
        saved = load_calibration(calibration)
        inputs["calibration"] = [saved.log_pvalues]
    return run_verb(
        "search",
        partial(search_result, samples, chosen, saved),
        options={"features": samples[0].names, "where": where, **chosen.settings},
        inputs=inputs,
        run=opt.Run(rng, jobs, client, out, overwrite),
    )
