"""What users bring, as scores or as histograms."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Adjust, column_names, read_samples
from lookeverywhere.files.sources import source_name
from lookeverywhere.files.table import listing
from lookeverywhere.likelihood.binning import Histogram, Scores
from lookeverywhere.samples.reading import load_samples
from lookeverywhere.samples.rounding import on_common_grids

_Contents = tuple[Floats, Floats, Floats | None]  # values, variances and edges


def is_histogram(source: object) -> bool:
    """Whether `source` follows the Unified Histogram Interface, as `hist` and uproot's TH1 do."""
    return all(hasattr(type(source), name) for name in ("values", "variances", "kind"))


def read_scores(
    source: Any, role: str, score: str | None, weight: Any, where: str | None
) -> Events:
    """A sample whose one column is called score. Observed events may be few, or none."""
    name, is_observed = source_name(source, role), role == "observed"
    if is_observed and isinstance(source, str | os.PathLike) and _is_empty_file(Path(source)):
        note = f"{name} is an empty file, taken as no observed events."
        return Events({"score": np.zeros(0)}, name, notes=(note,))
    column = _score_column(name, column_names(source, role), score, weight)
    (events,) = load_samples(
        {role: source}, {role: weight}, [column], where=where, fewest=0 if is_observed else 2
    )
    if is_observed and events.has_uneven_weights:
        raise InputError(
            f"{name} has weights, but observed events are counted. If each counts once, give "
            "--observed-weight 1 (observed_weight=1)."
        )
    (values,) = events.columns.values()
    weights = None if is_observed else events.weights
    return replace(events, columns={"score": _as_floats(values)}, weights=weights)


def as_scores(samples: dict[str, Events], notes: list[str]) -> list[Scores]:
    """The samples, by role, on one grid: else events would cross bin edges in one of them alone."""

    def adjusted(adjust: Adjust) -> list[Events]:
        return [
            replace(one, columns={"score": adjust(role, "score", one.columns["score"])})
            for role, one in samples.items()
        ]

    matched = on_common_grids(adjusted)
    notes += [note for one in matched for note in one.notes]
    return [Scores(one.columns["score"], one.weights) for one in matched]


def read_histogram(source: Any, role: str, notes: list[str]) -> Histogram:
    name = source_name(source, role)
    if isinstance(source, str | os.PathLike) and ".root:" in name:
        source = _root_histogram(name)
    values, variances, edges = (
        _from_uhi(source, name) if is_histogram(source) else _from_table(source, role, notes)
    )
    if not np.isfinite([values, variances]).all():
        raise InputError(f"{name} has a bin that is NaN or infinite. Fill the histogram again.")
    if (variances < 0).any():
        raise InputError(f"{name} has a negative variance. Give each bin's sum of squared weights.")
    return Histogram.from_contents(values, variances, edges)


def _score_column(name: str, columns: list[str], score: str | None, weight: Any) -> str:
    if score is not None and not (columns == ["x0"] and score.isidentifier()):
        return score
    weight_name = weight.casefold() if isinstance(weight, str) else "weight"
    others = [column for column in columns if column.casefold() != weight_name]
    candidates = [column for column in others if column.casefold() == "score"] or others
    if len(candidates) == 1:
        return candidates[0]
    if not candidates:
        raise InputError(f"{name} has no column of numbers that could be the score.")
    raise InputError(
        f"{name} has the columns {listing(columns, 8)}, and none is called 'score'. "
        "Name the one to use with --score (score=)."
    )


def _from_table(source: Any, role: str, notes: list[str]) -> _Contents:
    name, columns = source_name(source, role), column_names(source)
    variance = [column for column in columns if column.casefold() == "variance"]
    content = [column for column in columns if column not in variance]
    if len(content) != 1:
        raise InputError(
            f"{name} has the columns {listing(columns, 8)}. A histogram has one column of events "
            "per bin, and may have another called 'variance'."
        )
    (table,) = read_samples({role: source}, features=content + variance, fewest=0)
    notes += table.notes
    values, *variances = table.columns.values()
    values = values.astype(float)
    return values, variances[0].astype(float) if variances else np.zeros_like(values), None


def _from_uhi(histogram: Any, name: str) -> _Contents:
    if len(histogram.axes) != 1 or histogram.kind != "COUNT":
        raise InputError(f"{name} is not a histogram of counts with one axis. Project it first.")
    (axis,) = histogram.axes
    bins = np.array([axis[index] for index in range(len(axis))])
    is_continuous = bins.ndim == 2
    edges = np.append(bins[:, 0], bins[-1, 1]).astype(float) if is_continuous else None
    try:
        values, variances = histogram.values(flow=True), histogram.variances(flow=True)
    except TypeError:  # flow bins are not part of the interface
        values, variances = histogram.values(), histogram.variances()
    underflow = len(values) > len(axis) and getattr(axis.traits, "underflow", True)
    starts = np.append(0, np.arange(1, len(axis)) + underflow)

    def with_open_ends(content: Array) -> Floats:
        return np.add.reduceat(np.asarray(content, float), starts)

    variances = np.zeros(len(values)) if variances is None else variances
    return with_open_ends(values), with_open_ends(variances), edges


def _root_histogram(name: str) -> Any:
    import uproot

    path, _, key = name.rpartition(":")
    try:
        with Path(path).open("rb") as file:
            histogram = uproot.open(file)[key]
    except Exception as error:  # uproot has a dozen for a missing key or a damaged file
        reason = " ".join(str(error).split()).partition(" in file ")[0][:200]
        raise InputError(f"Cannot read {name}: {reason}") from error
    if not is_histogram(histogram):
        raise InputError(f"{name} is not a histogram. For a tree of scores, drop --histograms.")
    return histogram


def _is_empty_file(path: Path) -> bool:
    """As `numpy.savetxt` leaves for no events."""
    return path.suffix in (".txt", ".csv") and path.is_file() and not path.stat().st_size


def _as_floats(values: Array) -> Array:
    return values if values.dtype in (np.float32, np.float64) else values.astype(float)
