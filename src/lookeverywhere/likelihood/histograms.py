"""Histograms as users bring them, matched to each other bin by bin."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError
from lookeverywhere.files.reader import read_samples
from lookeverywhere.files.sources import Input, open_histogram, open_input, paths_of, source_name
from lookeverywhere.files.table import Kind, listing
from lookeverywhere.likelihood.binning import Histogram

_FLOWS = ((0, "underflow"), (-1, "overflow"))


@dataclass(frozen=True)
class Given:
    """One histogram before it is matched to the others."""

    name: str
    sums: Floats  # a row of values and one of variances, with a flow bin at either end
    edges: Floats | None = None
    labels: tuple[str, ...] | None = None
    grows: bool = False  # it has only the labels that were filled, so that the others are empty
    drops: tuple[bool, bool] = (False, False)  # its axis has no underflow, or no overflow, bin

    def with_open_ends(self) -> Histogram:
        starts = np.append(0, np.arange(2, self.sums.shape[1] - 1))
        values, variances = np.add.reduceat(self.sums, starts, axis=1)
        return Histogram.from_contents(values, variances, self.edges)


def is_histogram(source: object) -> bool:
    """Whether `source` follows the Unified Histogram Interface, as `hist` and uproot's TH1 do."""
    return all(hasattr(type(source), name) for name in ("values", "variances", "kind"))


def read_histogram(source: Any, role: str, needs_variances: bool, notes: list[str]) -> Given:
    name = source_name(source, role)
    source = open_histogram(source)
    if is_histogram(source):
        given = _from_uhi(source, name, needs_variances)
    else:
        given = _from_table(source, role, notes)
    values, variances = given.sums
    if len(values) == 2:
        raise InputError(f"{name} has no bins. Fill the histogram again.")
    if not np.isfinite(given.sums).all():
        raise InputError(f"{name} has a bin that is NaN or infinite. Fill the histogram again.")
    if (variances < 0).any():
        raise InputError(f"{name} has a negative variance. Give each bin's sum of squared weights.")
    if needs_variances and variances.any() and values[variances == 0].any():
        raise _unknown_variances(name, "some of its bins hold events but have a variance of 0")
    return given


def matched(templates: list[Given], observed: Given | None) -> list[Histogram]:
    """The backgrounds, the signal and any observed histogram, with their bins in one order."""
    given = _in_one_order([*templates, *([observed] if observed else [])], len(templates) - 1)
    if observed is not None:
        _check_flows(templates, observed.name, observed.sums[0], observed.drops)
    return [one.with_open_ends() for one in given]


def check_observed_scores(templates: list[Given], name: str, scores: Array) -> None:
    if len(scores) == templates[0].sums.shape[1] - 2 and (scores == np.rint(scores)).all():
        raise InputError(
            "observed has one whole number for each bin. If these are counts, pass "
            "histograms=True; if they are scores, fill them into a histogram."
        )
    if (edges := templates[0].edges) is not None:
        flows = np.array([np.sum(scores < edges[0]), np.sum(scores > edges[-1])])
        _check_flows(templates, name, flows, (False, False))


def _check_flows(
    templates: list[Given], name: str, counts: Array, drops: tuple[bool, bool]
) -> None:
    """Flow bins join the end bins, which is right only if all samples were filled alike."""
    backgrounds = templates[:-1]
    for end, flow in _FLOWS:
        if drops[end] and any(one.sums[0, end] for one in backgrounds):
            raise InputError(
                f"The background has events in its {flow} bin, but {name} has no such bin. Fill "
                "all histograms on one axis."
            )
        is_predicted = any(one.sums[:, end].any() for one in templates)
        if counts[end] and (not is_predicted or any(one.drops[end] for one in backgrounds)):
            raise InputError(
                f"{name} has {counts[end]:g} event(s) in the {flow} bin, where the background has "
                "none. Remove NaN scores, which land there, or fill all histograms on an axis "
                "that covers every score."
            )


def _in_one_order(given: list[Given], backgrounds: int) -> list[Given]:
    labelled = [one for one in given if one.labels is not None]
    if len({one.labels for one in labelled}) > 1 and len(labelled) < len(given):
        raise InputError(
            "The histograms list their categories in different orders, and one of them has no "
            "labels to go by. Fill them all on one axis."
        )
    if labelled and (continuous := next((one for one in given if one.edges is not None), None)):
        raise InputError(
            f"{labelled[0].name} has categories, but {continuous.name} has bin edges. Fill them "
            "all on one axis."
        )
    if len({one.labels for one in labelled}) < 2:
        return given
    order = [*dict.fromkeys(label for one in given[:backgrounds] for label in one.labels or ())]
    return [_reordered(one, order) for one in given]


def _reordered(given: Given, order: list[str]) -> Given:
    places = {label: place for place, label in enumerate(given.labels or (), start=1)}
    if len(places) < given.sums.shape[1] - 2:
        raise InputError(f"{given.name} has a category twice. Fill all histograms on one axis.")
    extra = [one for one in sorted(places.keys() - order) if given.sums[:, places[one]].any()]
    missing = [] if given.grows else [label for label in order if label not in places]
    if extra or missing:
        problem = "has events in" if extra else "lacks"
        raise InputError(
            f"{given.name} {problem} the categories {listing(extra or missing, 8)}, unlike the "
            "background. Fill all histograms on one axis."
        )
    sums = np.pad(given.sums, ((0, 0), (0, 1)))  # the added bin is the empty one
    chosen = [0, *(places.get(label, -1) for label in order), -2]
    return replace(given, sums=sums[:, chosen], labels=tuple(order))


def _from_table(source: Any, role: str, notes: list[str]) -> Given:
    opened = open_input(source, role)
    name, columns = opened.name, opened.numeric
    variance = [column for column in columns if column.casefold() == "variance"]
    content = [column for column in columns if column not in variance]
    if len(content) != 1:
        raise InputError(
            f"{name} has the columns {listing(columns, 8)}. A histogram has one column of events "
            "per bin, and may have another called 'variance'."
        )
    (table,) = read_samples({role: opened}, features=content + variance, fewest=0)
    notes += table.notes
    sums = np.zeros((2, len(table) + 2))
    sums[: len(table.columns), 1:-1] = [*table.columns.values()]
    return Given(name, sums, labels=_row_labels(source, opened), grows=True)


def _row_labels(source: Any, opened: Input) -> tuple[str, ...] | None:
    """A pandas index that is more than row numbers, as `value_counts` gives, or a text column."""
    index: Any = getattr(source, "index", None)
    if hasattr(index, "inferred_type") and (index.name or index.inferred_type != "integer"):
        return tuple(map(str, index))
    if isinstance(source, np.ndarray) or not (paths_of(source) or hasattr(source, "keys")):
        return None
    table, *others = opened.tables
    texts = [name for name, kind in table.kinds.items() if kind is Kind.TEXT]
    return tuple(map(str, table.load(texts)[0])) if len(texts) == 1 and not others else None


def _from_uhi(histogram: Any, name: str, needs_variances: bool) -> Given:
    if len(histogram.axes) != 1 or histogram.kind != "COUNT":
        raise InputError(f"{name} is not a histogram of counts with one axis. Project it first.")
    (axis,) = histogram.axes
    try:
        values, variances = histogram.values(flow=True), histogram.variances(flow=True)
    except TypeError:  # flow bins are not part of the interface
        values, variances = histogram.values(), histogram.variances()
    # Libraries give the values as the variances where they kept none. Only counts can have those.
    if variances is None or (np.array_equal(values, variances) and (values % 1).any()):
        if needs_variances:
            raise _unknown_variances(name, "it was weighted or scaled without a sum of squares")
        variances = np.zeros(len(values))
    flows = len(values) - len(axis)
    underflow = int(flows > 0 and getattr(axis.traits, "underflow", True))
    drops = not underflow, flows == underflow
    sums = np.pad(np.array([values, variances], float), np.array([(0, 0), drops], int))
    bins = [axis[index] for index in range(len(axis))]
    if np.ndim(bins) == 2:
        return Given(name, sums, np.array([*(low for low, _ in bins), bins[-1][1]]), drops=drops)
    grows = getattr(axis.traits, "growth", False)
    return Given(name, sums, labels=tuple(map(str, bins)), grows=grows, drops=drops)


def _unknown_variances(name: str, cause: str) -> InputError:
    return InputError(
        f"The variances of {name} are unknown: {cause}. Fill it with the sums of squared weights "
        "(hist's Weight storage, ROOT's Sumw2). Or, if the templates are exact, give "
        "--no-simulation-statistics (simulation_statistics=False)."
    )
