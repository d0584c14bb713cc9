"""Samples of scores, as users bring them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Adjust
from lookeverywhere.files.sources import Input, open_input, paths_of, source_name
from lookeverywhere.files.table import listing
from lookeverywhere.likelihood.binning import Scores
from lookeverywhere.likelihood.histograms import is_histogram
from lookeverywhere.samples.copies import refuse_repeated_scores
from lookeverywhere.samples.reading import load_samples
from lookeverywhere.samples.rounding import on_common_grids


@dataclass(frozen=True)
class ScoreSample:
    role: str
    opened: Input
    weight: Any
    column: str | None  # None for an empty file of observed events

    def read(
        self, others: Sequence[str], where: str | None, adjust: Adjust | None = None
    ) -> Events:
        """The events, with the score as their first column."""
        name, is_observed = self.opened.name, self.role == "observed"
        if self.column is None:
            note = f"{name} is an empty file, taken as no observed events."
            return Events({x: np.zeros(0) for x in ("score", *others)}, name, notes=(note,))
        (events,) = load_samples(
            {self.role: self.opened},
            {self.role: self.weight},
            [self.column, *others],
            where=where,
            fewest=0 if is_observed else 2,
            adjust=adjust,
        )
        if not is_observed:
            return events
        if events.has_uneven_weights:
            raise InputError(
                f"{name} has weights, but observed events are counted. If each counts once, give "
                "--observed-weight 1 (observed_weight=1)."
            )
        refuse_repeated_scores(name, next(iter(events.columns.values())))
        return replace(events, weights=None)


def open_scores(samples: dict[str, tuple[Any, Any]], score: str | None) -> list[ScoreSample]:
    """Each role's source and weight, with the column that holds its scores."""
    found, columns = [], {}
    for role, (source, weight) in samples.items():
        if is_histogram(source):
            raise InputError(f"The templates are scores, so give the {role} events as scores too.")
        if role == "observed" and _is_empty_file(source):
            found.append(ScoreSample(role, Input(source_name(source, role), []), weight, None))
            continue
        opened = open_input(source, role)
        column = _score_column(opened.name, opened.numeric, score, weight)
        # An array has no name, and FILE:NAME is a choice that the user made.
        if column != "x0" and not _names_array(source, column):
            columns[column.casefold()] = f"'{column}' in {opened.name}"
        found.append(ScoreSample(role, opened, weight, column))
    if len(columns) > 1:
        raise InputError(
            f"The scores would come from different columns: {', '.join(columns.values())}. If "
            "they are the same score, give the columns one name, or pass arrays or FILE:ARRAY."
        )
    return found


def read_scores(
    samples: dict[str, tuple[Any, Any]], score: str | None, where: str | None, notes: list[str]
) -> list[Scores]:
    """On one grid: else events would cross bin edges in one of the samples alone."""
    by_role = {one.role: one.read((), where) for one in open_scores(samples, score)}

    def adjusted(adjust: Adjust) -> list[Events]:
        return [
            replace(one, columns={"score": adjust(role, "score", _floats(one))})
            for role, one in by_role.items()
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


def _names_array(source: Any, column: str) -> bool:
    paths = paths_of(source)
    return bool(paths) and all(path.endswith((f":{column}", f"/{column}")) for path in paths)


def _is_empty_file(source: Any) -> bool:
    """As `numpy.savetxt` leaves for no events."""
    path = Path(source if isinstance(source, str | os.PathLike) else "")
    return path.suffix in (".txt", ".csv") and path.is_file() and not path.stat().st_size


def _floats(sample: Events) -> Array:
    (values,) = sample.columns.values()
    return values if values.dtype in (np.float32, np.float64) else values.astype(float)
