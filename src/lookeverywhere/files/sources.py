"""Finds the files that paths and globs name, tells their formats, and opens each as a table."""

import glob
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.formats import npy
from lookeverywhere.files.formats.memory import as_array, memory_table
from lookeverywhere.files.formats.ndarrays import Stored, array_table, kind_of, plain
from lookeverywhere.files.table import Kind, Table, choose

PathLike: TypeAlias = str | os.PathLike[str]
# ArrayLike covers DataFrames, Series, Awkward arrays and Arrow tables, which all have __array__.
Source: TypeAlias = PathLike | Sequence[PathLike] | Mapping[str, Any] | ArrayLike

_SIGNATURES = {
    "ROOT": re.compile(rb"root\0"),
    "HDF5": re.compile(rb"(.{512}|.{1024}|.{2048})?\x89HDF\r\n", re.DOTALL),
    "Parquet": re.compile(rb"PAR1\x15"),
    "npy": re.compile(rb"\x93NUMPY"),
    "npz": re.compile(rb"PK(\x03\x04|\x05\x06)"),
}
_BINARY_SUFFIXES = (".root", ".h5", ".hdf5", ".parquet", ".npy", ".npz")
_UNREADABLE = {
    rb"\Z": "is empty. Copy or write it again.",
    rb"version https://git-lfs": "is a Git LFS pointer, not the data. Fetch it with: git lfs pull",
    rb"\x80[\x02-\x05]": "is a pickle, which is not loaded because it can run code. "
    "Save the events as Parquet.",
    rb"(?i)\s*<(!doctype html|html)": "is a web page, as a failed download leaves. Fetch it again.",
}


@dataclass(frozen=True)
class _File:
    path: Path
    key: str | None  # the tree, group or array named after a colon

    def __str__(self) -> str:
        return str(self.path) if self.key is None else f"{self.path}:{self.key}"


def source_name(source: Source, role: str) -> str:
    """What messages call a sample: the path as given, or the role of an input in memory."""
    paths = paths_of(source)
    if len(paths) > 1:
        return f"{paths[0]} and {len(paths) - 1} more"
    return paths[0] if paths else role


def open_tables(source: Source, role: str) -> list[Table]:
    """One table for each file of a sample, or one for an input in memory."""
    return [_file_table(file) for file in _files(source)] or [memory_table(role, source)]


def read_array(source: Source, role: str) -> Array:
    """An array of any shape, such as jet images, from memory, .npy, .npz or HDF5."""
    arrays = [_file_array(file) for file in _files(source)] or [as_array(role, source)]
    name = source_name(source, role)
    if any(kind_of(array.dtype) is not Kind.NUMBER for array in arrays):
        raise InputError(f"{name} does not hold an array of numbers.")
    if len({array.shape[1:] for array in arrays}) > 1:
        raise InputError(f"The files of {name} hold arrays of different shapes.")
    return plain(arrays[0]) if len(arrays) == 1 else np.concatenate(arrays)


def paths_of(source: Source) -> list[str]:
    """The paths or globs as the user gave them; none for an input in memory."""
    items: Sequence[Any] = source if isinstance(source, list | tuple) else [source]
    if all(isinstance(item, str | os.PathLike) for item in items):
        return [os.fspath(item) for item in items]
    return []


def _files(source: Source) -> list[_File]:
    files = [file for text in paths_of(source) for file in _expand(text)]
    seen = set()
    for file in files:
        if (identity := (file.path.resolve(), file.key)) in seen:
            raise InputError(f"{file} is named twice, which would repeat its events. Name it once.")
        seen.add(identity)
    return files


def _expand(text: str) -> list[_File]:
    """The files that a path or glob stands for. In an existing name, * and : are plain text."""
    if re.match(r"[a-zA-Z][\w+.-]+://", text):
        raise InputError(f"{text} is a URL. Only local files are read: download it first.")
    before, colon, after = text.rpartition(":")
    readings = [(text, None), *([(before, after or None)] if colon else [])]
    for name, key in readings:
        pattern = os.path.expanduser(name)  # noqa: PTH111 (Path's raises for an unknown user)
        matches = glob.iglob(pattern, recursive=True)  # noqa: PTH207 (Path's must be relative)
        found = [pattern] if os.path.lexists(pattern) else sorted(matches)
        if found:
            return [_File(Path(path), key) for path in found]
    raise InputError(
        f"No file matches '{text}'. Check the path; the current folder is {Path.cwd()}"
    )


def _format(file: _File) -> str:
    """Go by the first bytes, since names such as events.dat or events.root.1 say little."""
    path = file.path
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name its files, as in '{path / '*.parquet'}'.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the events to a file first.")
    with path.open("rb") as stream:
        start = stream.read(4096)
    for pattern, problem in _UNREADABLE.items():
        if re.match(pattern, start):
            raise InputError(f"{path} {problem}")
    found = next((name for name, magic in _SIGNATURES.items() if magic.match(start)), "text")
    if found == "text" and path.suffix in _BINARY_SUFFIXES:
        raise InputError(
            f"{path} does not begin as a {path.suffix} file does. It is truncated, damaged or "
            "misnamed: copy or write it again."
        )
    if file.key is not None and found not in ("ROOT", "HDF5", "npz"):
        raise InputError(f"{path} holds a single table. Leave out ':{file.key}'.")
    return found


@contextmanager
def _reading(file: _File) -> Iterator[None]:
    """Turn any library's failure to read a file into an InputError that names the file."""
    try:
        yield
    except InputError:
        raise
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    except MemoryError as error:
        raise InputError(f"{file} does not fit in memory. Read fewer columns.") from error
    except Exception as error:
        detail = " ".join(str(error).split())[:160] or type(error).__name__
        raise InputError(
            f"Cannot read {file}: it seems truncated or damaged ({detail}). Copy or write it again."
        ) from error


def _file_table(file: _File) -> Table:
    with _reading(file):
        table = _open_table(file)
    return replace(table, load=_reading(file)(table.load))


def _open_table(file: _File) -> Table:
    source, path, key = str(file), file.path, file.key
    # Each format imports its own library, and only when a file needs it.
    match _format(file):
        case "ROOT":
            from lookeverywhere.files.formats.root import root_table

            return root_table(source, path, key)
        case "HDF5":
            from lookeverywhere.files.formats.hdf5 import hdf5_table

            return hdf5_table(source, path, key)
        case "Parquet":
            from lookeverywhere.files.formats.arrow import parquet_table

            return parquet_table(source, path)
        case "npy":
            return array_table(source, npy.open_npy(path))
        case "npz":
            return npy.npz_table(source, path, key)
        case _:
            from lookeverywhere.files.formats.text import text_table

            return text_table(source, path)


def _file_array(file: _File) -> Array:
    with _reading(file):
        arrays: Mapping[str, Stored]
        match _format(file):
            case "npy":
                return npy.open_npy(file.path).whole()
            case "npz":
                arrays = npy.open_npz(file.path)
            case "HDF5":
                from lookeverywhere.files.formats.hdf5 import hdf5_contents

                _, arrays = hdf5_contents(file.path)
            case other:
                raise InputError(f"{file} is {other}. Give the array as .npy, .npz or HDF5.")
        ranks = {
            name: len(array.shape)
            for name, array in arrays.items()
            if array.shape and kind_of(array.dtype) is Kind.NUMBER
        }
        # Without a key, take the array of most dimensions: the images, not their labels.
        key = file.key and file.key.strip("/")
        keys = [name for name, rank in ranks.items() if key or rank == max(ranks.values())]
        return arrays[choose(file.path, "array of numbers", keys, key)].whole()
