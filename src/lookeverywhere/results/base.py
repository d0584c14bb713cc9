"""What every result can do: describe, plot and save itself."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from lookeverywhere.results import storage
from lookeverywhere.results.labels import Labels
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
    before_plots: bool = False  # on the page


@dataclass(frozen=True)
class Summary:
    """A result in words: the one source of the terminal's, the page's and a notebook's text."""

    verdict: str
    facts: dict[str, str]
    tables: list[Table] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Result:
    """What every verb returns: a frozen record that can describe, plot and save itself.

    Printing a result gives its summary, and a notebook shows its report. Two results are equal if
    all their fields but the `labels` are.

    Attributes
    ----------
    verb : str
        The function that made the result, such as ``"search"``.
    notes : tuple of str
        What was done to the input, and any limits of the result.
    provenance : Provenance
        The run's ``verb``, ``options`` and ``seed``, the ``input_hashes`` (SHA-256 of the numbers
        used, by the input's role) and the ``versions`` of the software.
    labels : Labels
        What its figures say: ``names``, ``experiment``, ``energy`` and ``luminosity``.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> data, template = le.datasets.gaussian(500, rng=1), le.datasets.gaussian(500, rng=2)
    >>> result = le.search(data, template, rng=7)
    >>> result.verb, result.provenance.seed
    ('search', 7)
    >>> result.to_dict()["pvalue"] == result.pvalue
    True
    """

    verb: ClassVar[str]
    # Properties that JSON shows beside the fields. They follow from the fields on loading.
    derived: ClassVar[tuple[str, ...]] = ()

    notes: tuple[str, ...] = ()
    provenance: Provenance
    labels: Labels = field(default_factory=Labels)

    def summary(self) -> Summary:
        """The ``verdict``, ``facts`` and ``tables`` that the terminal and the report show."""
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The content of `result.json`: strict JSON values, without the arrays."""
        return storage.encode(self)[0]

    def save(
        self,
        folder: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        labels: Mapping[str, str] | None = None,
        experiment: str | None = None,
        energy: float | None = None,
        luminosity: float | None = None,
    ) -> None:
        """Write `result.json`, `arrays.npz`, the plots as PDF and `report.html` into `folder`.

        Parameters
        ----------
        folder : str or path
            Made if it does not exist. `load` opens it again.
        overwrite : bool, default False
            Replace another run's result. Without it, that is an `InputError`.
        labels, experiment, energy, luminosity : optional
            As for `plot`. They are saved with the result.
        """
        shown = _report().relabelled(self, labels, experiment, energy, luminosity)
        storage.save(shown, Path(folder), overwrite=overwrite)
        self._save_own_files(Path(folder), overwrite)
        _report().write_report(shown, Path(folder))

    def _save_own_files(self, folder: Path, overwrite: bool) -> None:
        """What one verb saves beyond the others."""

    def plot(
        self,
        name: str | None = None,
        *,
        ax: "Axes | None" = None,
        labels: Mapping[str, str] | None = None,
        experiment: str | None = None,
        energy: float | None = None,
        luminosity: float | None = None,
    ) -> "Figure":
        """Draw all of the report's plots in one figure, or the one called `name` on `ax`.

        Parameters
        ----------
        name : str, optional
            The name of one plot: that of its PDF file in a saved result, without ``.pdf``.
        ax : matplotlib.axes.Axes, optional
            Where to draw that plot, or the first one if there is no `name`. It is then in your
            own style, and a ratio or pull panel takes the bottom of that place.
        labels : dict of str, optional
            What to print for a feature, the mass, a process, a signal, a channel or a nuisance,
            as in ``{"mjj": "$m_{jj}$ [TeV]"}``. This and the next options replace the result's.
        experiment : str, optional
            Such as ``"CMS Open Data"``.
        energy, luminosity : float, optional
            In TeV and 1/fb. With a luminosity, a search's or a scan's limits are in fb.

        Returns
        -------
        matplotlib.figure.Figure

        Examples
        --------
        >>> import lookeverywhere as le
        >>> result = le.search(le.datasets.gaussian(500, rng=1), le.datasets.gaussian(500, rng=2))
        >>> result.plot("null", experiment="Toy Simulation", luminosity=139).savefig("null.pdf")
        """
        shown = _report().relabelled(self, labels, experiment, energy, luminosity)
        return _report().plot(shown, name, ax=ax)

    def to_hepdata(
        self,
        folder: str | os.PathLike[str],
        *,
        overwrite: bool = False,
        labels: Mapping[str, str] | None = None,
        energy: float | None = None,
        luminosity: float | None = None,
    ) -> None:
        """Write the numbers of a search's, a scan's or `significance`'s plots for HEPData.

        Parameters
        ----------
        folder : str or path
            Gets ``submission.yaml`` and one table for each plot, and must hold nothing else.
            A name that ends in ``.zip`` gets the same as an archive, ready to upload.
        overwrite : bool, default False
            Replace an earlier export. Without it, that is an `InputError`.
        labels, energy, luminosity : optional
            As for `plot`. They give the tables their headers, units and qualifiers.

        Examples
        --------
        >>> import lookeverywhere as le
        >>> result = le.search(le.datasets.gaussian(500, rng=1), le.datasets.gaussian(500, rng=2))
        >>> result.to_hepdata("hepdata.zip", labels={"x0": "$p_T$ [GeV]"}, energy=13)
        """
        shown = _report().relabelled(self, labels, None, energy, luminosity)
        _report().to_hepdata(shown, Path(folder), overwrite)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Result):
            return False
        return storage.same_content(self, replace(other, labels=self.labels))

    def __repr__(self) -> str:
        return _report().as_text(self)

    def _repr_html_(self) -> str:
        return _report().as_html_fragment(self)


def _report() -> Any:
    """The report is built on the results, so it can be imported only once they are."""
    import lookeverywhere.report

    return lookeverywhere.report
