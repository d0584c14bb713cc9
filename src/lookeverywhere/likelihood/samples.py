"""Samples of scores, as users bring them."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Adjust, column_names
from lookeverywhere.files.sources import paths_of, source_name
from lookeverywhere.files.table import listing
from lookeverywhere.likelihood.binning import Scores
from lookeverywhere.samples.copies import refuse_repeated_scores
from lookeverywhere.samples.reading import load_samples
from lookeverywhere.samples.rounding import on_common_grids


def read_scores(
    samples: dict[str, tuple[Any, Any]], score: str | None, where: str | None, notes: list[str]
) -> list[Scores]:
    """The scores of each role's source and weight."""
    events = {}
    for (role, (source, weight)), column in zip(
        samples.items(), score_columns(samples, score), strict=True
    ):
        if role == "observed":
            one = read_observed(source, weight, column, (), where)
        else:
            (one,) = load_samples({role: source}, {role: weight}, column and [column], where=where)
        (values,) = one.columns.values()
        events[role] = replace(one, columns={"score": _as_floats(values)})
    return _on_one_grid(events, notes)


def score_columns(samples: dict[str, tuple[Any, Any]], score: str | None) -> list[str | None]:
    """The column that holds each role's scores; None for an empty file of observed events."""
    found: list[str | None] = []
    columns = {}
    for role, (source, weight) in samples.items():
        name, column = source_name(source, role), None
        is_path = isinstance(source, str | os.PathLike)
        if not (role == "observed" and is_path and _is_empty_file(Path(source))):
            column = _score_column(name, column_names(source, role), score, weight)
        # An array has no name, and FILE:NAME is a choice that the user made.
        if column not in (None, "x0") and not _names_array(source, column):
            columns[str(column).casefold()] = f"'{column}' in {name}"
        found.append(column)
    if len(columns) > 1:
        raise InputError(
            f"The scores would come from different columns: {', '.join(columns.values())}. If "
            "they are the same score, give the columns one name, or pass arrays or FILE:ARRAY."
        )
    return found


def read_observed(
    source: Any,
    weight: Any,
    column: str | None,
    others: Sequence[str],
    where: str | None,
    adjust: Adjust | None = None,
) -> Events:
    """The observed events, with the score as their first column."""
    name = source_name(source, "observed")
    if column is None:
        note = f"{name} is an empty file, taken as no observed events."
        return Events({x: np.zeros(0) for x in ("score", *others)}, name, notes=(note,))
    (events,) = load_samples(
        {"observed": source},
        {"observed": weight},
        [column, *others],
        where=where,
        fewest=0,
        adjust=adjust,
    )
    if events.has_uneven_weights:
        raise InputError(
            f"{name} has weights, but observed events are counted. If each counts once, give "
            "--observed-weight 1 (observed_weight=1)."
        )
    refuse_repeated_scores(name, next(iter(events.columns.values())))
    return replace(events, weights=None)


def _on_one_grid(samples: dict[str, Events], notes: list[str]) -> list[Scores]:
    """The samples, by role, on one grid: else events would cross bin edges in one of them alone."""

    def adjusted(adjust: Adjust) -> list[Events]:
        return [
            replace(one, columns={"score": adjust(role, "score", one.columns["score"])})
            for role, one in samples.items()
        ]

    matched = on_common_grids(adjusted)
    notes += [note for one in matched for note in one.notes]
    return [Scores(one.columns["score"], one.weights) for one in matched]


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


def _names_array(source: Any, column: str | None) -> bool:
    paths = paths_of(source)
    return bool(paths) and all(path.endswith((f":{column}", f"/{column}")) for path in paths)


def _is_empty_file(path: Path) -> bool:
    """As `numpy.savetxt` leaves for no events."""
    return path.suffix in (".txt", ".csv") and path.is_file() and not path.stat().st_size


def _as_floats(values: Array) -> Array:
    return values if values.dtype in (np.float32, np.float64) else values.astype(float)
