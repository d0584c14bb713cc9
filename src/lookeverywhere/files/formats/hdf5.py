"""HDF5: a dataset per column, compound and two-dimensional datasets, and pandas' two layouts.

pandas' layouts are read with h5py, because PyTables unpickles attributes and so runs their code.
"""

import math
import pickletools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import hdf5plugin  # noqa: F401 (importing it registers Blosc and other compressions)
import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.formats.ndarrays import (
    Stored,
    kind_of,
    part_table,
    read_parts,
    table_keys,
)
from lookeverywhere.files.table import (
    Kind,
    Table,
    are_named,
    choose,
    column_name,
    kinds_of,
    listing,
)


def _stored(path: Path, name: str, handle: Any) -> Stored:
    dtype = handle.dtype
    dtype = np.dtype(bytes) if dtype.kind == "O" and h5py.check_string_dtype(dtype) else dtype
    fields = partial(_fields, path, name) if dtype.names and not _has_bit_fields(handle) else None
    return Stored(handle.shape or (), dtype, partial(_slabs, path, name), fields)


def _has_bit_fields(handle: Any) -> bool:
    """PyTables stores booleans as bit fields, which HDF5 cannot convert to any other type."""
    return handle.get_type().detect_class(h5py.h5t.BITFIELD)


def refuse_unwritten(dataset: Any) -> None:
    """HDF5 gives zeros, with no error, for values that are not in the file."""
    layout = dataset.id.get_create_plist()
    if dataset.is_virtual:
        is_whole = (
            sum(_virtual_size(dataset, one) for one in dataset.virtual_sources()) >= dataset.size
        )
    elif dataset.chunks:
        chunks = map(math.ceil, np.divide(dataset.shape, dataset.chunks))
        is_whole = dataset.id.get_num_chunks() >= math.prod(chunks)
    else:
        is_whole = dataset.id.get_storage_size() >= dataset.size
    if not is_whole and layout.fill_value_defined() != h5py.h5d.FILL_VALUE_USER_DEFINED:
        raise InputError(
            f"{dataset.file.filename}: all or part of '{dataset.name}' was never written, as when "
            "a job stops early. Write it again; if zeros are meant, create it with fillvalue=0."
        )


def _virtual_size(dataset: Any, source: Any) -> float:
    """How many values one source of a virtual dataset gives. It must be there."""
    if "%b" in source.file_name + source.dset_name:  # as many numbered sources as there are
        return math.inf
    own = Path(dataset.file.filename)
    named = own.absolute() if source.file_name == "." else Path(source.file_name.replace("%%", "%"))
    for path in (own.parent / named, own.parent / named.name, named):  # where HDF5 looks
        if path.is_file():
            with h5py.File(path) as file:
                if source.dset_name in file:
                    if not file[source.dset_name].is_virtual:
                        refuse_unwritten(file[source.dset_name])
                    try:
                        return source.vspace.get_select_npoints()
                    except RuntimeError:  # a selection without end
                        return math.inf
            break
    raise InputError(
        f"{own}: the virtual dataset '{dataset.name}' takes values from {named}:{source.dset_name}"
        ", which is missing. Copy its source files along with it."
    )


def _fields(path: Path, name: str, fields: Sequence[str]) -> Array:
    with h5py.File(path) as file:
        refuse_unwritten(file[name])
        return file[name].fields(list(fields))[:]


def _slabs(path: Path, name: str, rows: int) -> Iterator[Array]:
    # Opened anew for each read, so that a glob of thousands of files keeps none open.
    with h5py.File(path) as file:
        dataset = file[name]
        refuse_unwritten(dataset)
        shape, dtype = dataset.shape, dataset.dtype
        if dataset.chunks:  # whole chunks, so that each is unpacked once
            rows = math.ceil(rows / dataset.chunks[0]) * dataset.chunks[0]
        if h5py.check_string_dtype(dtype):
            yield dataset[:].astype(bytes)
            return
        keep_type = _has_bit_fields(dataset.id) and not dtype.hasobject
        memory_type = dataset.id.get_type() if keep_type else h5py.h5t.py_create(dtype)
        selection = dataset.id.get_space()
        for start in range(0, shape[0], rows):
            slab_shape = (min(rows, shape[0] - start), *shape[1:])
            slab = np.empty(slab_shape, dtype)
            selection.select_hyperslab((start,) + (0,) * len(shape[1:]), slab_shape)
            dataset.id.read(h5py.h5s.create_simple(slab_shape), selection, slab, memory_type)
            yield slab


def hdf5_contents(path: Path, key: str | None) -> tuple[list[str], dict[str, Stored], list[str]]:
    """The groups that pandas wrote, the datasets outside them, and the links that lead nowhere."""
    frames: list[str] = []
    datasets: dict[str, Stored] = {}
    broken: list[str] = []
    seen = set()

    def visit(group: Any, prefix: str) -> None:
        # h5py's low-level handles, since listing can otherwise take longer than reading.
        seen.add(group)
        for link in group:
            name = prefix + _text(link)
            try:
                handle = h5py.h5o.open(group, link)
            except (KeyError, RuntimeError):
                broken.append(name)
                continue
            if isinstance(handle, h5py.h5d.DatasetID):
                datasets[name] = _stored(path, name, handle)
            elif handle in seen and not f"{key}/".lstrip("/").startswith(f"{name}/"):
                continue  # links can give a group a second name, or form a loop
            elif h5py.h5a.exists(handle, b"pandas_type"):
                frames.append(name)
                seen.add(handle)
            elif isinstance(handle, h5py.h5g.GroupID):
                visit(handle, f"{name}/")

    with h5py.File(path) as file:
        visit(file["/"].id, "")
    return frames, datasets, broken


def hdf5_table(source: str, path: Path, key: str | None) -> Table:
    key = key and (key.strip("/") or "/")
    frames, datasets, broken = hdf5_contents(path, key)
    problem = f"{path} has links to a missing file or dataset: {listing(broken)}."
    if broken and (key in broken or not (frames or datasets)):
        raise InputError(f"{problem} Copy what they point to along with it.")
    if key not in datasets:
        key = choose(path, "table", [*frames, *table_keys(datasets, key)], key)
    if key not in frames:
        return replace(part_table(source, datasets, key), notes=(problem,) if broken else ())
    with h5py.File(path) as file:
        group = file[key]
        layout = _table_layout if "table" in group else _fixed_layout
        return _pandas_table(source, layout(Path(group.file.filename), group))


@dataclass(frozen=True)
class _Place:
    """Where pandas put a column: it stores those of one type together, as a block."""

    label: object
    kind: Kind
    block: Stored
    part: tuple[str | int, ...]  # the field and the position within the block


def _pandas_table(source: str, places: list[_Place]) -> Table:
    by_name = {column_name(place.label): place for place in places}

    def load(names: Sequence[str]) -> list[Array]:
        columns: dict[str, Array] = {}
        for block in dict.fromkeys(by_name[name].block for name in names):
            held = [name for name in names if by_name[name].block is block]
            parts = read_parts(block, [by_name[name].part for name in held])
            columns.update(zip(held, parts, strict=True))
        return [columns[name] for name in names]

    kinds = kinds_of((column_name(place.label), place.kind) for place in places)
    return Table(source, kinds, load, are_named(place.label for place in places))


def _fixed_layout(path: Path, group: Any) -> list[_Place]:
    def kind(values: Any) -> Kind:
        if "shape" in values.attrs:  # pandas' stand-in for an array of no elements
            raise InputError(f"{path} holds no events. Check the input.")
        # Dates and text carry a value_type; objects are pickles, which stay unread.
        return Kind.OTHER if "value_type" in values.attrs else kind_of(values.dtype)

    def labels(name: str) -> list[str]:
        if name not in group:
            raise InputError(f"{path} has columns with several levels of names. Flatten them.")
        if group[name].dtype.hasobject:
            raise InputError(
                f"{path} has pickled column names, as pandas writes for a mix of numbers and text. "
                "Save it again with columns.astype(str)."
            )
        return [_text(label) for label in group[name][:]]

    if "values" in group:  # a Series, whose name is a pickled None if it has none
        name = _text(group.attrs["name"])
        values = group["values"]
        stored = _stored(path, values.name, values.id)
        return [_Place(0 if name == "N." else name, kind(values), stored, ())]
    order = {label: position for position, label in enumerate(labels("axis0"))}
    places = []
    for block in range(group.attrs["nblocks"]):
        values = group[f"block{block}_values"]
        shared = kind(values), _stored(path, values.name, values.id)
        for position, label in enumerate(labels(f"block{block}_items")):
            places.append(_Place(label, *shared, (position,) if values.ndim == 2 else ()))
    return sorted(places, key=lambda place: order[str(place.label)])


def _table_layout(path: Path, group: Any) -> list[_Place]:
    table = group["table"]
    stored = _stored(path, table.name, table.id)
    levels = group.attrs["levels"]
    index = _pickled_labels(levels) if isinstance(levels, bytes) else []
    places = []
    for field in table.dtype.names[1:]:  # the first is the index
        dtype = table.dtype[field]
        is_time = _text(table.attrs[f"{field}_dtype"]).startswith(("datetime", "timedelta"))
        is_code = _text(table.attrs.get(f"{field}_meta")) == "category"
        kind = Kind.OTHER if is_time or is_code else kind_of(dtype.base)
        labels = _pickled_labels(table.attrs[f"{field}_kind"])
        if len(labels) != (dtype.shape[0] if dtype.shape else 1):
            raise InputError(f"{path} has column names that are not plain text. Rename them.")
        for position, label in enumerate(labels):
            part = (field, position) if dtype.shape else (field,)
            is_index = label in index and kind is Kind.NUMBER
            places.append(_Place(label, Kind.INDEX if is_index else kind, stored, part))
    _axis, *names = _pickled_labels(group.attrs["non_index_axes"])
    order = {label: position for position, label in enumerate(names)}
    return sorted(places, key=lambda place: order.get(place.label, len(order)))


def _pickled_labels(pickled: bytes) -> list[object]:
    """The text and whole numbers in a pickle, whose instructions are listed but not run."""
    literals = (pickletools.pyunicode, pickletools.pyint, pickletools.pyinteger_or_bool)
    return [
        argument
        for instruction, argument, _ in pickletools.genops(bytes(pickled))
        if any(result in literals for result in instruction.stack_after)
    ]


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
