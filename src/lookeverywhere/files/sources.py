"""Opens what the user gives as tables: tells each file's format, and explains what goes wrong."""

import os
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError, is_out_of_memory
from lookeverywhere.files.formats import npy
from lookeverywhere.files.formats.memory import as_array, memory_table
from lookeverywhere.files.formats.ndarrays import Stored, array_table, kind_of, plain
from lookeverywhere.files.paths import File, find_files
from lookeverywhere.files.table import Kind, Table, choose

PathLike: TypeAlias = str | os.PathLike[str]
# ArrayLike covers DataFrames, Series, Awkward arrays and Arrow tables, which all have __array__.
Source: TypeAlias = PathLike | Sequence[PathLike] | Mapping[str, Any] | ArrayLike

_SIGNATURES = {
    "ROOT": re.compile(rb"root\0"),
    "HDF5": re.compile(rb"\x89HDF\r\n"),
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
_CAUSES = {  # by what the library's error says
    r"^BlockingIOError|already open for write": "another program has it open for writing, or "
    "stopped without closing it. Let that program finish; after a crash, run h5clear -s on it.",
    r"unable to lock": "its file system has no locks. Set HDF5_USE_FILE_LOCKING=FALSE.",
    r"^(ImportError|ModuleNotFoundError|NotImplementedError)|open directory|required filter": (
        "it needs a compression or feature that is not installed ({}). Install that, or save the "
        "file with default settings."
    ),
    r"^(EOFError|BadZipFile|BadGzipFile|LZMAError)|(?i:truncated|magic bytes|corrupt|checksum"
    r"|decompress|filter returned fail|invalid data stream|thrift|expected (chunk of|range))": (
        "it seems truncated or damaged ({}). Copy or write it again."
    ),
}


@dataclass(frozen=True, eq=False)
class Input:
    """An opened sample: a table for each of its files, or one for an input in memory."""

    name: str
    tables: list[Table]

    @property
    def numeric(self) -> list[str]:
        """The columns that have one number per event in every table."""
        first, *others = self.tables
        return [name.strip() for name in first.numeric if all(one.find(name) for one in others)]


def source_name(source: Source, role: str) -> str:
    """What messages call a sample: the path as given, or the role of an input in memory."""
    paths = paths_of(source)
    if len(paths) > 1:
        return f"{paths[0]} and {len(paths) - 1} more"
    return paths[0] if paths else role


def open_input(source: Source | Input, role: str) -> Input:
    """Reads headers alone. Pass the result on in place of `source`, and they are read only once."""
    if isinstance(source, Input):
        return source
    files = find_files(paths_of(source))
    tables = [_guarded(file, partial(_open_table, file), file.notes) for file in files]
    tables = tables or [_guarded(role, partial(memory_table, role, source))]
    return Input(source_name(source, role), tables)


def open_histogram(source: Any) -> Any:
    """The histogram that FILE:NAME stands for in a ROOT file; any other source as it is."""
    files = find_files(paths_of(source))
    if len(files) != 1 or files[0].key is None:
        return source
    with _reading(file := files[0]):
        if _format(file) != "ROOT":
            return source
        from lookeverywhere.files.formats.root import root_histogram

        return root_histogram(str(file), file.path, file.key)


def read_array(source: Source, role: str) -> Array:
    """An array of any shape, such as jet images, from memory, .npy, .npz or HDF5."""
    name = source_name(source, role)
    with _reading(name):
        arrays = list(map(_file_array, find_files(paths_of(source)))) or [as_array(role, source)]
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


def _format(file: File) -> str:
    """Go by the first bytes, since names such as events.dat or events.root.1 say little."""
    path = file.path
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the events to a file first.")
    with path.open("rb") as stream:
        start = stream.read(4096)
        found = next((name for name, magic in _SIGNATURES.items() if magic.match(start)), "text")
        # HDF5 may begin after a user block of 512, 1024, 2048, ... bytes.
        for power in range(9, path.stat().st_size.bit_length()) if found == "text" else ():
            stream.seek(2**power)
            found = "HDF5" if _SIGNATURES["HDF5"].match(stream.read(8)) else found
    for pattern, problem in _UNREADABLE.items():
        if found == "text" and re.match(pattern, start):
            raise InputError(f"{path} {problem}")
    if found == "text" and path.suffix.lower() in _BINARY_SUFFIXES:
        raise InputError(
            f"{path} does not begin as a {path.suffix} file does. It is truncated, damaged or "
            "misnamed: copy or write it again."
        )
    if file.key is not None and found not in ("ROOT", "HDF5", "npz"):
        raise InputError(f"{path} holds a single table. Leave out ':{file.key}'.")
    return found


@contextmanager
def _reading(source: object) -> Iterator[None]:
    """Turn any library's failure to read into an InputError that names the input."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if is_out_of_memory(error):
            raise InputError(
                f"Out of memory while reading {source}. Read fewer columns."
            ) from error
        raise InputError(f"Cannot read {source}: {_cause(error)}") from error


def _cause(error: Exception) -> str:
    """A file is called damaged only on evidence. Otherwise the library's own words are given."""
    detail = " ".join(str(error).split())[:200]
    described = f"{type(error).__name__}: {detail}"
    for pattern, cause in _CAUSES.items():
        if re.search(pattern, described):
            return cause.format(detail)
    if isinstance(error, OSError) and error.errno:
        return f"{os.strerror(error.errno)}."
    return f"{described.rstrip('.')}. Check that the library that wrote it can read it."


def _guarded(source: object, open_table: Callable[[], Table], notes: tuple[str, ...] = ()) -> Table:
    with _reading(source):
        table = open_table()
    return replace(table, load=_reading(source)(table.load), notes=(*notes, *table.notes))


def _open_table(file: File) -> Table:
    source, path, key = str(file), file.path, file.key
    # Each format imports its own library, and only when a file needs it.
    match _format(file):
        case "ROOT":
            from lookeverywhere.files.formats.root import open_root, root_table

            return root_table(source, partial(open_root, path), key)
        case "HDF5":
            from lookeverywhere.files.formats.hdf5 import hdf5_table

            return hdf5_table(source, path, key)
        case "Parquet":
            from lookeverywhere.files.formats.arrow import parquet_table

            return parquet_table(source, path, file.folders)
        case "npy":
            return array_table(source, npy.open_npy(path))
        case "npz":
            return npy.npz_table(source, path, key)
        case _:
            from lookeverywhere.files.formats.text import text_table

            return text_table(source, path)


def _file_array(file: File) -> Array:
    with _reading(file):
        arrays: Mapping[str, Stored]
        match _format(file):
            case "npy":
                return npy.open_npy(file.path).whole()
            case "npz":
                arrays = npy.open_npz(file.path)
            case "HDF5":
                from lookeverywhere.files.formats.hdf5 import hdf5_contents

                _, arrays, _ = hdf5_contents(file.path, file.key)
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
