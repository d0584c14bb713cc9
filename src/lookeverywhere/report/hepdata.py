"""The numbers of a result's plots as a submission to HEPData: one table for each plot."""

import io
import math
import re
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from lookeverywhere.errors import InputError
from lookeverywhere.files.atomic import atomic_write
from lookeverywhere.report.figures import panels_of
from lookeverywhere.report.panel import Column, literal, without_unit
from lookeverywhere.results.base import Result
from lookeverywhere.results.labels import Labels
from lookeverywhere.version import __version__

SUBMISSION_FILE, ARCHIVE = "submission.yaml", ".zip"
_MISSING = "-"
_DIGITS = 10  # of counts and bin edges; other numbers have hepdata-lib's five


def submission_files(folder: Path) -> set[Path]:
    """The files of the submission that `folder` holds, if any."""
    index = folder / SUBMISSION_FILE
    if not index.is_file():
        return set()
    tables = re.findall(r"^data_file: ([\w-]+\.yaml)$", index.read_text("utf-8", "replace"), re.M)
    return {index, *(folder / name for name in tables)}


def write_hepdata(result: Result, place: Path) -> None:
    """Into a folder, or an archive to upload. The caller has checked the place."""
    files = _files(result)
    if place.suffix == ARCHIVE:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        written, stale = {place: buffer.getvalue()}, set()
    else:
        written = {place / name: content for name, content in files.items()}
        stale = submission_files(place) - set(written)
    for path, content in written.items():
        with atomic_write(path) as file:
            file.write(content)
    for path in stale:
        path.unlink(missing_ok=True)


def _files(result: Result) -> dict[str, bytes]:
    import hepdata_lib
    import yaml

    panels = [panel for panel in panels_of(result) if panel.table is not None]
    if not panels:
        raise InputError(f"This result of `{result.verb}` has no table for HEPData.")
    comment = f"{literal(result.summary().verdict)} Made with lookeverywhere {__version__}."
    # hepdata-lib's own Submission would leave an archive in the working directory.
    with tempfile.TemporaryDirectory() as scratch:
        head = yaml.safe_dump({"comment": comment}, explicit_start=True)
        Path(scratch, SUBMISSION_FILE).write_text(head, "utf-8")
        for panel in panels:
            assert panel.table is not None
            table = hepdata_lib.Table(panel.name)
            table.description, table.location = literal(panel.caption), f"Figure {panel.name}"
            if energy := result.labels.energy:
                table.keywords["cmenergies"] = [round(1000 * energy, 6)]
            first, *others = panel.table()
            table.add_variable(_independent(first))
            for column in others:
                table.add_variable(_dependent(column, result.labels))
            table.write_yaml(scratch)
        return {path.name: path.read_bytes() for path in sorted(Path(scratch).iterdir())}


def _independent(column: Column) -> Any:
    from hepdata_lib import Variable

    values = np.asarray(column.values).tolist()
    if isinstance(values[0], str):
        # HEPData would take a name such as 500-100 for a range, and - for no value.
        values = [f'"{x}"' if re.fullmatch(r"[-+.\deE\s]*-[-+.\deE\s]*", x) else x for x in values]
    name, unit = without_unit(column.label)
    variable = Variable(name, is_binned=isinstance(values[0], list), units=unit, values=values)
    variable.digits = _DIGITS
    return variable


def _dependent(column: Column, labels: Labels) -> Any:
    from hepdata_lib import Uncertainty, Variable

    numbers = np.array(column.values, float)
    known = np.isfinite(numbers)
    is_count = (numbers[known] == np.round(numbers[known])).all()
    values = [
        _MISSING if not math.isfinite(x) else int(x) if is_count else x for x in numbers.tolist()
    ]
    name, unit = without_unit(column.label)
    variable = Variable(
        name,
        is_independent=False,
        is_binned=False,
        units=unit,
        values=values,
        zero_uncertainties_warning=False,
    )
    variable.digits = _DIGITS if is_count else variable.digits
    for source, (down, up) in column.errors.items():
        # Errors of 0 are left out of the file.
        pairs = np.where(known & np.isfinite(down + up), [-down, up], 0).T
        uncertainty = Uncertainty(source, is_symmetric=False)
        uncertainty.values = [[float(f"{x:.5g}") + 0.0 for x in pair] for pair in pairs]
        variable.add_uncertainty(uncertainty)
    for qualifier, text in column.qualifiers.items():
        variable.add_qualifier(qualifier, text)
    if labels.energy:
        variable.add_qualifier("SQRT(S)", round(1000 * labels.energy, 6), "GeV")
    if labels.luminosity:
        variable.add_qualifier("LUMINOSITY", labels.luminosity, "fb$^{-1}$")
    return variable
