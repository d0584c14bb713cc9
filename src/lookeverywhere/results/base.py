"""What every result can do: describe, plot and save itself."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from lookeverywhere.results import storage
from lookeverywhere.runner.provenance import Provenance

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Table:
    """Plain text in rows, which the terminal and the page each lay out and escape."""

    title: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str, ...]]
    in_terminal: bool = True


@dataclass(frozen=True)
class Summary:
    """A result in words: the one source of the terminal's, the page's and a notebook's text."""

    verdict: str
    facts: dict[str, str]
    tables: list[Table] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """The base of all results. Every field is saved; arrays go to `arrays.npz`."""

    verb: ClassVar[str]
    # Properties that JSON shows beside the fields. They follow from the fields on loading.
    derived: ClassVar[tuple[str, ...]] = ()

    notes: tuple[str, ...] = ()
    provenance: Provenance

    def summary(self) -> Summary:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`: strict JSON values, without the arrays."""
        return storage.encode(self)[0]

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `result.json`, `arrays.npz`, the plots as PDF and `report.html` into `folder`."""
        storage.save(self, Path(folder), overwrite=overwrite)
        _report().write_report(self, Path(folder))

    def plot(self, name: str | None = None, *, ax: "Axes | None" = None) -> "Figure":
        """Draw all of the report's plots in one figure, or the one called `name` on `ax`."""
        return _report().plot(self, name, ax=ax)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Result) and storage.same_content(self, other)

    def __repr__(self) -> str:
        return _report().as_text(self)

    def _repr_html_(self) -> str:
        return _report().as_html_fragment(self)


def _report() -> Any:
    import lookeverywhere.report

    return lookeverywhere.report
