"""The `redraw` verb."""

from __future__ import annotations  # keeps help() readable

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from lookeverywhere import options as opt
from lookeverywhere.options import Option, documented

if TYPE_CHECKING:
    from lookeverywhere.results.base import Result

Saved = Annotated[opt.FilePath, Option("The folder of a saved result.", python="path")]
Luminosity = Annotated[
    float | None,
    Option("In 1/fb. A search's or a scan's limits are then in fb.", float, "L", opt.FIGURES),
]
Out = Annotated[
    opt.FilePath | None,
    Option(
        "A folder for the new report; by default the result's own.", str, "DIR", opt.RUN, "path"
    ),
]


@documented
def redraw(
    folder: Saved,
    *,
    labels: opt.Names = None,
    experiment: opt.Experiment = None,
    energy: opt.Energy = None,
    luminosity: Luminosity = None,
    export: opt.Export = None,
    out: Out = None,
    overwrite: opt.Overwrite = False,
) -> Result:
    """Draw a saved result with other labels, or export it. Needs no data.

    Labels that are not given stay as they were. With export alone, the folder is only read.

    Returns
    -------
    Result
        The saved one, with these labels.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> data, template = le.datasets.gaussian(500, rng=1), le.datasets.gaussian(500, rng=2)
    >>> result = le.search(data, template, features="x0", rng=0, out="drawn")
    >>> le.redraw("drawn", labels={"x0": "$p_T$ [GeV]"}, experiment="Toy Simulation") == result
    True
    """
    from lookeverywhere.report.exports import check_export, write_export
    from lookeverywhere.report.labelling import relabelled
    from lookeverywhere.results.loading import folder_of, load
    from lookeverywhere.verbs.frame import locked

    saved = load(folder)
    result = relabelled(saved, labels, experiment, energy, luminosity)
    target = folder_of(folder) if out is None else Path(out)
    if export is not None:
        check_export(result.verb, Path(export), overwrite, target)
    if (
        export is None
        or out is not None
        or any((labels, experiment is not None, energy, luminosity))
    ):
        with locked(target):
            result.save(target, overwrite=overwrite)
    if export is not None:
        write_export(result, Path(export))
    return result
