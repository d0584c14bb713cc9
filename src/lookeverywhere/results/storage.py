"""The saved format: `result.json` for everything but arrays, which go to `arrays.npz`."""

import json
import math
import zipfile
from dataclasses import MISSING, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, ClassVar, Protocol, Union, get_args, get_origin, get_type_hints

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.atomic import atomic_write
from lookeverywhere.results import migrations
from lookeverywhere.runner.provenance import Provenance

RESULT_FILE = "result.json"
ARRAYS_FILE = "arrays.npz"
NOT_SAVED = {"saved": False}  # the metadata of a field that takes its default on loading


class Saved(Protocol):
    """A dataclass that can be saved."""

    verb: ClassVar[str]

    @property
    def provenance(self) -> Provenance: ...


def encode(result: Saved) -> tuple[dict[str, Any], dict[str, Array]]:
    """Split a result into a strict JSON document and its arrays, keyed by their dotted paths."""
    arrays: dict[str, Array] = {}
    non_finite: dict[str, str] = {}

    def walk(value: Any, path: tuple[str, ...]) -> Any:
        if is_dataclass(value):
            saved = (field.name for field in fields(value) if field.metadata != NOT_SAVED)
            names = [*getattr(value, "derived", ()), *saved]
            value = {name: getattr(value, name) for name in names}
        if isinstance(value, dict):
            return {key: walk(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [walk(item, (*path, str(index))) for index, item in enumerate(value)]
        if isinstance(value, np.ndarray):
            arrays[".".join(path)] = value
            return {"array": ".".join(path)}
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            non_finite[".".join(path)] = str(value)
            return None
        return value

    content = walk(result, ())
    header = {"format_version": migrations.FORMAT_VERSION, "verb": result.verb}
    return {**header, **content, "non_finite": non_finite}, arrays


def decode(kind: type, document: dict[str, Any], arrays: dict[str, Array]) -> Any:
    """The inverse of `encode`, for a document in any format version."""

    def restore(value: Any, path: tuple[str, ...]) -> Any:
        place = ".".join(path)
        if value is None and place in document["non_finite"]:
            return float(document["non_finite"][place])
        if value == {"array": place}:
            return arrays[place]
        if isinstance(value, dict):
            return {key: restore(item, (*path, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [restore(item, (*path, str(index))) for index, item in enumerate(value)]
        return value

    content = restore(document, ())
    migrations.migrate(content)
    return _build(kind, content)


def _build(hint: Any, value: Any) -> Any:
    """Make the dataclasses and tuples that `hint` asks for. A missing field takes its default."""
    if get_origin(hint) in (Union, UnionType):
        options = [option for option in get_args(hint) if option is not NoneType]
        hint = next((option for option in options if _can_hold(option, value)), options[0])
    if value is not None and isinstance(hint, type) and is_dataclass(hint):
        hints = get_type_hints(hint)
        names = [field.name for field in fields(hint) if field.name in value]
        return hint(**{name: _build(hints[name], value[name]) for name in names})
    inner = get_args(hint) or (Any, Any)
    if isinstance(value, dict):
        return {key: _build(inner[1], item) for key, item in value.items()}
    if isinstance(value, list):
        items = [_build(inner[0], item) for item in value]
        return tuple(items) if get_origin(hint) is tuple else items
    return value


def _can_hold(option: Any, value: Any) -> bool:
    """The dataclasses of a union are told apart by the fields that they need."""
    if not is_dataclass(option):
        return True
    needed = (x.name for x in fields(option) if x.default is x.default_factory is MISSING)
    return isinstance(value, dict) and all(name in value for name in needed)


def same_content(first: Saved, second: Saved) -> bool:
    (document, arrays), (other_document, other_arrays) = encode(first), encode(second)
    return document == other_document and all(
        np.array_equal(array, other_arrays[key], equal_nan=array.dtype.kind == "f")
        for key, array in arrays.items()
    )


def save(result: Saved, folder: Path, *, overwrite: bool) -> None:
    if not overwrite:
        refuse_other_run(folder, result.provenance)
    document, arrays = encode(result)
    # The checksums tie the two files together: a crash between them cannot go unnoticed.
    with atomic_write(folder / RESULT_FILE) as text:
        with atomic_write(folder / ARRAYS_FILE) as file:
            np.savez(file, allow_pickle=False, **arrays)
        document["array_checksums"] = _checksums(folder / ARRAYS_FILE)
        text.write(json.dumps(document, indent=1, allow_nan=False).encode())


def refuse_other_run(folder: Path, provenance: Provenance) -> None:
    """Raise if saving the run that `provenance` describes would destroy another run's result."""
    if (folder / RESULT_FILE).exists():
        earlier = Provenance(**read_document(folder)["provenance"])
        refuse_differences(folder, provenance.differences_from(earlier))


def refuse_differences(folder: Path, differences: list[str]) -> None:
    if differences:
        raise InputError(
            f"{folder} holds another run: {'; '.join(differences)}. "
            "Choose another folder, or replace that run with --overwrite (overwrite=True)."
        )


def read_document(folder: Path) -> dict[str, Any]:
    path = folder / RESULT_FILE
    try:
        document = json.loads(path.read_bytes())
        is_newer = document["format_version"] > migrations.FORMAT_VERSION
        if not is_newer:
            Provenance(**document["provenance"])
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not a lookeverywhere result.") from error
    if is_newer:
        raise InputError(f"{path} was saved by a newer lookeverywhere. Upgrade to open it.")
    return document


def read_arrays(folder: Path, document: dict[str, Any]) -> dict[str, Array]:
    path = folder / ARRAYS_FILE
    try:
        if _checksums(path) == document["array_checksums"]:
            with np.load(path, allow_pickle=False) as arrays:
                return dict(arrays)
    except (OSError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is missing or damaged. Run the command again.") from error
    raise InputError(f"{path} belongs to another run than {RESULT_FILE}. Run the command again.")


def _checksums(path: Path) -> list[int]:
    with zipfile.ZipFile(path) as archive:
        return [member.CRC for member in archive.infolist()]
