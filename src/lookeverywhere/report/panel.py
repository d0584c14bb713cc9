"""What the plots of all verbs share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from lookeverywhere.report.text import printable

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
GREY = "#777777"


@dataclass(frozen=True)
class Panel:
    """One plot. The module `report.<verb>` lists a result's with `panels(result)`."""

    name: str  # for `result.plot(name)` and the PDF file, so never users' text
    caption: str
    draw: Callable[["Axes"], object]


def literal(text: str) -> str:
    """Users' text, such that Matplotlib does not read it as mathematics."""
    return printable(text).replace("$", r"\$")
