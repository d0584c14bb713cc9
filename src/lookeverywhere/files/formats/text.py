"""CSV and columns of numbers between spaces. The first lines give the layout; Arrow parses."""

import bz2
import gzip
import lzma
import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.formats.arrow import arrow_kind, from_arrow
from lookeverywhere.files.formats.layout import Layout, has_content, layout_of
from lookeverywhere.files.formats.numerals import is_number
from lookeverywhere.files.table import Kind, Table

BLOCK_BYTES = 2**22
HEAD_BYTES = 2**20
HEAD_LINES = 10_000
_OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY|\x17rE)": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}


@dataclass(frozen=True)
class _Text:
    path: Path
    layout: Layout
    start: int  # bytes before the first event


def text_table(source: str, path: Path) -> Table:
    with _open(path) as file:
        head = file.read(HEAD_BYTES)
    if b"\0" in head:
        raise InputError(
            f"{path} is not ROOT, HDF5, Parquet, NumPy or UTF-8 text. If it is UTF-16 text, save "
            "it as UTF-8; if it is an archive, unpack it."
        )
    lines = head.splitlines(keepends=True)[: -1 if len(head) == HEAD_BYTES else None][:HEAD_LINES]
    layout = layout_of(source, _decoded_lines(path, b"".join(lines)))
    text = _Text(path, layout, sum(map(len, lines[: layout.first_line])))
    return Table(source, layout.kinds, partial(_load, text), layout.named, layout.notes)


def _decoded_lines(path: Path, block: bytes) -> list[str]:
    try:
        return [line.decode().removeprefix("\ufeff") for line in block.splitlines()]
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text: see the line {error.object[:60]!r}. Save it as UTF-8 (in "
            "Excel, as 'CSV UTF-8')."
        ) from None


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((one for magic, one in _OPENERS.items() if re.match(magic, start)), open)
    return opener(path, "rb")


def _load(text: _Text, names: Sequence[str]) -> list[Array]:
    pieces: list[list[Array]] = [[] for _ in names]
    for columns in _parsed_blocks(text, names):
        for name, column, earlier in zip(names, columns, pieces, strict=True):
            if _is_parsed(text, name, column):
                earlier.append(from_arrow(column))
            else:
                earlier.append(_convert(text, name, column, sum(map(len, earlier))))
    return [np.concatenate(pieces.pop(0) or [np.empty(0)]) for _ in names]


def _parsed_blocks(text: _Text, names: Sequence[str]) -> Iterator[list[Any]]:
    """A block of lines for each thread at a time, so unwanted columns never fill the memory."""
    pending: deque[Future[list[Any]]] = deque()
    with _open(text.path) as file, ThreadPoolExecutor(pa.cpu_count()) as threads:
        file.seek(text.start)
        while block := file.read(BLOCK_BYTES) + file.readline():
            pending.append(threads.submit(_parse, text, block, names))
            if len(pending) > pa.cpu_count():
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _parse(text: _Text, block: bytes, names: Sequence[str]) -> list[Any]:
    if b"#" not in block:  # most files need no tidying, which takes longer than parsing
        with suppress(pa.ArrowInvalid):
            columns = _read_csv(text, block, names)
            pairs = zip(names, columns, strict=True)
            clean = (_is_parsed(text, name, one) and not one.null_count for name, one in pairs)
            if all(clean) and (b'"' not in block or len(columns[0]) == len(block.splitlines())):
                return columns
    return _parse_tidied(text, block, names)


def _parse_tidied(text: _Text, block: bytes, names: Sequence[str]) -> list[Any]:
    lines = _decoded_lines(text.path, block)
    lines = [line for line in lines if has_content(line) and line != text.layout.header]
    if text.layout.delimiter == " ":
        lines = [" ".join(line.partition(" #")[0].split()) for line in lines]
    try:
        columns = _read_csv(text, "\n".join([*lines, "\n"]).encode(), names)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{text.path}: a row does not fit the header ({str(error)[:160]}). Mend that row; if "
            "it is the last, the file may be truncated."
        ) from error
    if len(columns[0]) != len(lines):  # a stray quote has swallowed the rows after it
        culprit = next(line for line in lines if line.count('"') % 2)
        raise InputError(f"{text.path}: close the quote in the line '{culprit[:80]}'.")
    return columns


def _is_parsed(text: _Text, name: str, column: Any) -> bool:
    return text.layout.kinds[name] is Kind.TEXT or arrow_kind(column.type) is Kind.NUMBER


def _read_csv(text: _Text, block: bytes, names: Sequence[str]) -> list[Any]:
    texts = {name: pa.string() for name in names if text.layout.kinds[name] is Kind.TEXT}
    return pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(column_names=text.layout.names, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=text.layout.delimiter),
        pyarrow.csv.ConvertOptions(
            include_columns=names,
            column_types=texts,
            strings_can_be_null=True,
            decimal_point=text.layout.notation.decimal,
        ),
    ).columns


def _convert(text: _Text, name: str, column: Any, first_row: int) -> Array:
    """Cell by cell, for a column that Arrow did not take as numbers."""
    numbers = np.empty(len(column))
    for row, stored in enumerate(column.to_pylist()):
        cell = str(stored).strip().strip('"')
        if (value := text.layout.notation.value(cell)) is None:
            problem, remedy = "not a number", "Mend that cell, or leave the column out."
            if is_number(cell):
                problem = "ambiguous"
                remedy = "Write numbers as in -1234.5, without decimal commas or thousands marks."
            raise InputError(
                f"{text.path}: column '{name}' holds '{cell[:40]}', which is {problem}, in row "
                f"{first_row + row} (counting from 0). {remedy}"
            )
        numbers[row] = value
    return numbers
