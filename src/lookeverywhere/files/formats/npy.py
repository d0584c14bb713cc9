"""NumPy's .npy and .npz files. Arrays of objects, which are pickles, are never loaded."""

import math
from collections.abc import Iterator
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.formats.ndarrays import Stored, part_table, table_keys
from lookeverywhere.files.table import Table, choose

HEADER_BYTES = 2**19  # NumPy's own limit refuses a table of a few hundred named columns


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """The shape, whether the array is stored column by column, and the dtype."""
    npy = np.lib.format
    version = npy.read_magic(file)
    if version == (3, 0):  # NumPy has no public reader for it. It is version 2 in UTF-8.
        text = file.read(int.from_bytes(file.read(4), "little"))
        text = text.decode().encode("ascii", "backslashreplace")
        file = BytesIO(len(text).to_bytes(4, "little") + text)
    read = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
    return read(file, max_header_size=HEADER_BYTES)


def _refuse_pickle(source: object, array: Stored) -> Stored:
    if array.dtype.hasobject:
        raise InputError(
            f"{source} holds pickled Python objects, which are not loaded because they can run "
            "code. Save the numbers alone, as in numpy.save(path, array.astype(float))."
        )
    return array


def open_npy(path: Path) -> Stored:
    with path.open("rb") as file:
        shape, by_column, dtype = _header(file)
        offset = file.tell()

    def slabs(rows: int) -> Iterator[Array]:
        if rows >= shape[0]:
            yield np.load(path, max_header_size=HEADER_BYTES)
            return
        with path.open("rb") as file:
            for number, start in enumerate(range(0, shape[0], rows)):
                if number % 8 == 0:  # a new mapping frees the memory that earlier slabs took
                    order: Any = "F" if by_column else "C"
                    mapped = np.asarray(np.memmap(file, dtype, "r", offset, shape, order))
                yield mapped[start : start + rows]

    array = _refuse_pickle(path, Stored(shape, dtype, slabs))
    size = offset + math.prod(shape) * dtype.itemsize
    if path.stat().st_size < size:
        raise EOFError(f"{path.stat().st_size:,} of {size:,} bytes are there")
    return array


def _npz_slabs(path: Path, member: str, rows: int) -> Iterator[Array]:
    with ZipFile(path) as archive, archive.open(member) as file:
        shape, by_column, dtype = _header(file)
        if by_column or rows >= shape[0]:
            file.seek(0)
            yield np.lib.format.read_array(file, max_header_size=HEADER_BYTES)
            return
        while block := file.read(rows * math.prod(shape[1:]) * dtype.itemsize):
            yield np.frombuffer(block, dtype).reshape(-1, *shape[1:])


def open_npz(path: Path) -> dict[str, Stored]:
    members = {}
    with ZipFile(path) as archive:
        for name in archive.namelist():
            if name.endswith(".npy"):
                with archive.open(name) as file:
                    shape, _, dtype = _header(file)
                members[name[:-4]] = Stored(shape, dtype, partial(_npz_slabs, path, name))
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
