"""NumPy's .npy and .npz files. Arrays of objects, which are pickles, are never loaded."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.ndarrays import Stored, part_table, table_keys
from lookeverywhere.files.table import Table, choose


@dataclass(frozen=True)
class _Npy:
    path: Path
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    def __getitem__(self, rows: slice) -> Array:
        # Mapped afresh for each slab, so that the pages of earlier slabs leave memory.
        return np.load(self.path, mmap_mode=None if rows == slice(None) else "r")[rows]


@dataclass(frozen=True)
class _NpzMember:
    path: Path
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @cached_property
    def _whole(self) -> Array:
        with np.load(self.path) as archive:
            return archive[self.key]

    def __getitem__(self, rows: slice) -> Array:
        return self._whole[rows]


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy = np.lib.format
    is_short = npy.read_magic(file) == (1, 0)
    read = npy.read_array_header_1_0 if is_short else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


def _refuse_pickle(source: object, array: Stored) -> Stored:
    if array.dtype.hasobject:
        raise InputError(
            f"{source} holds pickled Python objects, which are not loaded because they can run "
            "code. Save the numbers alone, as in numpy.save(path, array.astype(float))."
        )
    return array


def open_npy(path: Path) -> Stored:
    with path.open("rb") as file:
        shape, dtype = _header(file)
        size = file.tell() + math.prod(shape) * dtype.itemsize
    array = _refuse_pickle(path, _Npy(path, shape, dtype))
    if path.stat().st_size < size:
        raise EOFError(f"{path.stat().st_size:,} of {size:,} bytes are there")
    return array


def open_npz(path: Path) -> dict[str, Stored]:
    members: dict[str, Stored] = {}
    with ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as file:
                    members[name[:-4]] = _NpzMember(path, name, *_header(file))
    if not members:
        raise InputError(
            f"{path} is a zip archive or a spreadsheet, not an .npz file. Unpack it, or save it "
            "as CSV."
        )
    return members


def npz_table(source: str, path: Path, key: str | None) -> Table:
    members = open_npz(path)
    if key is None or key not in members:
        key = choose(path, "table", table_keys(members, key), key)
    if key in members or len(members) == 1:
        _refuse_pickle(source, members.get(key) or next(iter(members.values())))
    return part_table(source, members, key)
