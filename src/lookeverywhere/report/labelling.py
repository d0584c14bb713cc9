"""Check the user's labels, and put them on a result."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from lookeverywhere.errors import InputError
from lookeverywhere.likelihood.model import Model
from lookeverywhere.report.panel import without_unit
from lookeverywhere.report.significance import names_in_model
from lookeverywhere.report.text import printable
from lookeverywhere.results.base import Result
from lookeverywhere.results.labels import LIMIT, Labels, limit_names
from lookeverywhere.results.limit import HasLimits
from lookeverywhere.results.scan import ScanResult
from lookeverywhere.results.search import SearchResult
from lookeverywhere.results.significance import SignificanceResult

SomeResult = TypeVar("SomeResult", bound=Result)


def check_labels(labels: Labels, shown: Collection[str]) -> None:
    """`shown` has the names that the figures will show."""
    labels.check_names(shown)
    for name, text in labels.names.items():
        _check_mathematics(f"The label of '{name}'", text)
    if (unit := without_unit(labels.names.get(LIMIT, ""))[1]) not in ("", "fb"):
        raise InputError(f"Limits are in events or in fb, so their label cannot say [{unit}].")
    _check_mathematics("experiment", labels.experiment or "")


def _check_mathematics(place: str, text: str) -> None:
    if not (signs := re.findall(r"(?<!\\)\$", text)):
        return
    from matplotlib.mathtext import MathTextParser

    try:
        if len(signs) % 2:
            raise ValueError("a dollar sign has no partner")
        MathTextParser("path").parse(printable(text))
    except (ValueError, RecursionError) as error:
        cause = re.sub(r"^\w+Exception: |\s*\(at char.*", "", str(error).strip().splitlines()[-1])
        raise InputError(
            f"{place} cannot be drawn: {text} ({cause}). Between dollar signs stands Matplotlib's "
            r"mathtext, and \$ is a dollar sign itself. In a shell, use single quotes."
        ) from None


def relabelled(
    result: SomeResult,
    labels: Mapping[str, str] | None,
    experiment: str | None,
    energy: float | None,
    luminosity: float | None,
) -> SomeResult:
    """With these labels, and with its own where none is given."""
    given = Labels.of(labels, experiment, energy, luminosity)
    if given != Labels():
        check_labels(given, _names_in(result))
    used = result.provenance.options.get("luminosity")
    if used and given.luminosity not in (None, used):
        raise InputError(
            f"This result was computed for a luminosity of {used:g} / fb, so it cannot be "
            f"labelled with {given.luminosity:g}. Run `{result.verb}` again for that."
        )
    merged = given.over(result.labels).over(Labels(luminosity=used))
    changes: dict[str, Any] = {"labels": merged}
    if isinstance(result, HasLimits) and given.luminosity:
        changes["limits"] = tuple(replace(x, luminosity=given.luminosity) for x in result.limits)
    return replace(result, **changes)


def _names_in(result: Result) -> list[str]:
    names: list[str] = []
    if isinstance(result, SignificanceResult):
        return names_in_model(Model.of(result.templates))
    if isinstance(result, ScanResult):
        names += [result.mass, *result.features]
    if isinstance(result, SearchResult):
        names += result.features
        if prediction := result.prediction:
            names += [*prediction.yields, *(pull.name for pull in prediction.pulls)]
    if isinstance(result, HasLimits):
        names += limit_names(result.limits)
    return names
