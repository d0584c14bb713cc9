"""What users bring, as scores or as histograms."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError
from lookeverywhere.files.reader import column_names, read, read_samples
from lookeverywhere.files.sources import source_name
from lookeverywhere.files.table import listing
from lookeverywhere.likelihood.binning import Histogram, Scores

_LOOKS_LIKE_WEIGHT = re.compile(r"weight|wgt|^w$|^wt$", re.IGNORECASE)
_GRID_PROBE = 2000
_Contents = tuple[Floats, Floats, Floats | None]  # values, variances and edges


def is_histogram(source: object) -> bool:
    """Whether `source` follows the Unified Histogram Interface, as `hist` and uproot's TH1 do."""
    return all(hasattr(type(source), name) for name in ("values", "variances", "kind"))


def read_scores(
    source: Any, role: str, score: str | None, weight: Any, where: str | None, notes: list[str]
) -> Scores:
    name, columns = source_name(source, role), column_names(source)
    column = _score_column(name, columns, score, weight)
    if weight is None:
        weight = _weight_column(name, [other for other in columns if other != column], role)
    (events,) = read_samples({role: source}, features=[column], where=where, weights={role: weight})
    notes += events.notes
    (values,), weights = events.columns.values(), events.weights
    if weights is not None:
        if not weights.sum() > 0:
            raise InputError(f"{name}: the weights sum to {weights.sum():g}. Check their column.")
        if not weights.all():
            values, weights = values[weights != 0], weights[weights != 0]
    return Scores(_as_floats(values), weights)


def read_observed(source: Any, score: str | None, where: str | None, notes: list[str]) -> Scores:
    """Unlike a template, this may hold one event or none."""
    name = source_name(source, "observed")
    if isinstance(source, str | os.PathLike) and _is_empty_file(Path(source)):
        notes.append(f"{name} is an empty file, taken as no observed events.")
        return Scores(np.zeros(0), None)
    columns = column_names(source)
    column = _score_column(name, columns, score, None)
    if any(other != column and _LOOKS_LIKE_WEIGHT.search(other) for other in columns):
        notes.append(f"{name} has weights, which are not used: each observed event counts once.")
    (values,) = _columns_of_any_length(source, "observed", [column], where, notes)
    return Scores(_as_floats(values), None)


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


def on_common_grid(samples: Sequence[Scores], notes: list[str]) -> list[Scores]:
    """Round all scores as far as one sample was, or events would cross edges in it alone."""
    found = [_decimals(sample.values) for sample in samples]
    decimals = min((one for one in found if one is not None), default=None)
    if decimals is None or all(one == decimals for one in found):
        return list(samples)
    notes.append(f"One sample's scores are rounded to {decimals} decimals, so all of them now are.")
    return [Scores(np.round(one.values.astype(float), decimals), one.weights) for one in samples]


def _decimals(values: Array) -> int | None:
    """To how many decimals the scores were rounded, if they are varied enough to tell."""
    probe = values[:: 1 + len(values) // _GRID_PROBE].astype(float)
    if len(probe) < 10 or len(np.unique(probe)) < 3:
        return None
    for decimals in range(6):
        error = np.abs(probe - np.round(probe, decimals))
        if (error <= np.minimum(1e-7 * np.abs(probe), 0.02 * 10.0**-decimals)).all():
            return decimals
    return None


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


def _weight_column(name: str, columns: list[str], role: str) -> str | None:
    likely = [column for column in columns if _LOOKS_LIKE_WEIGHT.search(column)]
    plain = next((column for column in likely if column.casefold() == "weight"), None)
    if likely and plain is None:
        option = role.split()[0]
        raise InputError(
            f"{name}: is {listing(likely, 4)} a weight? Name its column with --{option}-weight "
            f"({option}_weight=), or give that option '1' for unweighted events."
        )
    return plain


def _columns_of_any_length(
    source: Any, role: str, columns: list[str], where: str | None, notes: list[str]
) -> list[Array]:
    try:
        (events,) = read_samples({role: source}, features=columns, where=where)
    except InputError:
        # `Events` needs two rows. `read` does not, but it is slower: it imports pandas.
        table = read(source, columns, where=where)
        if len(table) > 1:
            raise
        if not np.isfinite(table.to_numpy(float)).all():
            problem = "its only row is NaN, infinite or empty. Correct or remove it."
            raise InputError(f"{source_name(source, role)}: {problem}") from None
        notes += table.attrs["notes"]
        return [table[column].to_numpy() for column in table]
    notes += events.notes
    return list(events.columns.values())


def _from_table(source: Any, role: str, notes: list[str]) -> _Contents:
    name, columns = source_name(source, role), column_names(source)
    variance = [column for column in columns if column.casefold() == "variance"]
    content = [column for column in columns if column not in variance]
    if len(content) != 1:
        raise InputError(
            f"{name} has the columns {listing(columns, 8)}. A histogram has one column of events "
            "per bin, and may have another called 'variance'."
        )
    values, *variances = _columns_of_any_length(source, role, content + variance, None, notes)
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
