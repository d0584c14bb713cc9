"""Where a result may be exported to, and in which format: the one home of those checks."""

import io
import json
import tempfile
from pathlib import Path

from lookeverywhere.errors import InputError
from lookeverywhere.files.atomic import atomic_write
from lookeverywhere.report.hepdata import ARCHIVE, submission_files, write_hepdata
from lookeverywhere.report.workspace import to_histograms, to_pyhf
from lookeverywhere.results.base import Result
from lookeverywhere.results.significance import SignificanceResult

_MODEL_FORMATS = (".json", ".root")
_VERBS = ("search", "scan", "significance")


def check_export(
    verb: str, path: Path, overwrite: bool, out: Path | None = None, advice: str = ""
) -> None:
    """`out` is where the result is saved as well. `advice` ends the refusal to replace a file."""
    if verb not in _VERBS:
        raise InputError(f"Only results of {', '.join(_VERBS)} can be exported, not of {verb}.")
    has_model = verb == SignificanceResult.verb
    is_file = path.suffix in (ARCHIVE, *_MODEL_FORMATS * has_model)
    if path.suffix[1:].isalpha() and not is_file:
        models = "end it in .json (pyhf) or .root (histograms), or " * has_model
        raise InputError(
            f"Cannot export to {path}: {models}name a folder or a {ARCHIVE} file (HEPData)."
        )
    if out is not None and out.resolve().is_relative_to(path.resolve()):
        raise InputError(f"Cannot export to {path}, which gets the report. Name a folder in it.")
    try:
        replaced = _replaced(path, is_file)
        with tempfile.TemporaryFile(dir=next(x for x in _folders(path, is_file) if x.exists())):
            pass
    except OSError as error:
        raise InputError(
            f"Cannot export to {path}: {error.strerror}. Choose another place."
        ) from error
    if replaced and not overwrite:
        raise InputError(
            f"{path} exists. Choose another name, or give --overwrite (overwrite=True).{advice}"
        )


def _folders(path: Path, is_file: bool) -> list[Path]:
    return [*[path] * (not is_file), *path.absolute().parents]


def _replaced(path: Path, is_file: bool) -> bool:
    """Whether an export would replace something. It never replaces what is not an export."""
    if not path.exists():
        return False
    if is_file == path.is_dir():
        kind = "folder" if is_file else "file"
        raise InputError(f"Cannot export to {path}: it is a {kind}. Choose another name.")
    if is_file:
        return True
    present = {one for one in path.iterdir() if not one.name.startswith(".")}
    if others := present - submission_files(path):
        raise InputError(
            f"Cannot export to {path}: it holds {min(others).name}, and HEPData takes no file "
            "that is not part of the submission. Choose a folder of its own."
        )
    return bool(present)


def write_export(result: Result, path: Path) -> None:
    if path.suffix not in _MODEL_FORMATS:
        write_hepdata(result, path)
        return
    assert isinstance(result, SignificanceResult)
    if path.suffix == ".json":
        content = json.dumps(to_pyhf(result), indent=1).encode()
    else:
        import uproot

        buffer = io.BytesIO()
        uproot.recreate(buffer).update(to_histograms(result))
        content = buffer.getvalue()
    with atomic_write(path) as file:
        file.write(content)


def to_hepdata(result: Result, path: Path, overwrite: bool) -> None:
    if path.suffix in _MODEL_FORMATS:
        raise InputError(f"HEPData takes a folder or a {ARCHIVE} file, not {path}.")
    check_export(result.verb, path, overwrite)
    write_hepdata(result, path)
