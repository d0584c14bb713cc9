"""What the plots of all verbs share: their list, their colours and their words."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from lookeverywhere.arrays import Array
from lookeverywhere.report.text import printable
from lookeverywhere.results.labels import Labels

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
BLUE, RED, GREEN, ORANGE, PURPLE, SKY = PALETTE = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#E69F00",
    "#CC79A7",
    "#56B4E9",
)
GREY, UNSEEN = "#777777", "#e6e6e6"


@dataclass(frozen=True, eq=False)
class Column:
    """Numbers of a plot, for HEPData. What is not finite is missing."""

    label: str  # with any unit in square brackets
    values: Array | Sequence[Any]  # numbers or texts; in the first column also (low, high)
    errors: dict[str, tuple[Array, Array]] = field(default_factory=dict)  # downward and upward
    qualifiers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Panel:
    """One plot. The module `report.<verb>` lists a result's with `panels(result)`."""

    name: str  # for `result.plot(name)` and the PDF file, so never users' text
    caption: str
    draw: Callable[["Axes"], object]
    table: Callable[[], list[Column]] | None = None  # the first column is the independent one
    in_report: bool = True  # else it is drawn only when asked for by name
    names_as_ticks: bool = False  # which are of any length, so the margins must be measured


def literal(text: str) -> str:
    """Users' text, such that Matplotlib does not read it as mathematics."""
    return printable(text).replace("$", r"\$")


def named(labels: Labels, name: str, default: str | None = None) -> str:
    """The user's label for a name, or else the default or the name itself as literal text."""
    if name in labels.names:
        return printable(labels.names[name])
    return literal(name if default is None else default)


def without_unit(label: str) -> tuple[str, str]:
    """'Mass [GeV]' as 'Mass' and 'GeV'. A column such as 'pt[0]' has no unit."""
    match = re.fullmatch(r"(.*\S)\s+\[([^][]+)\]", label)
    if match is None or len(re.findall(r"(?<!\\)\$", match[1])) % 2:
        return label, ""
    return match[1], match[2]
