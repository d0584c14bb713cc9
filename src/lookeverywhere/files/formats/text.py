"""CSV and columns of numbers between spaces. The first lines give the layout; Arrow parses."""

import bz2
import codecs
import csv
import gzip
import lzma
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError
from lookeverywhere.files.formats.arrow import arrow_kind, from_arrow
from lookeverywhere.files.table import Kind, Table, are_named, column_name, kinds_of, positions

BLOCK_BYTES = 2**22
HEAD_BYTES = 2**20
HEAD_ROWS = 100
_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh9": bz2.open, b"\xfd7zXZ": lzma.open}
_MISSING = ["", "na", "n/a", "#n/a", "<na>", "null", "none", "nan"]
_WORDS = {"true": 1.0, "false": 0.0} | dict.fromkeys(_MISSING, np.nan)
# Also matches 1,5 and 1 200, so that such a cell gets a message and its column is not called text.
_MEANT_AS_NUMBER = re.compile(
    r"[-+(\u2212]?[.,]?\d[\d.,'\u2019\s]*([ed][-+]?\d+)?\s?[-%)]?|[-+]?(inf|infinity|nan)|true|false",
    re.IGNORECASE,
)
_COMMENT = re.compile(rb"\s*#(?!(N/A|[A-Z/0]+[!?])([,;\t]|$))|sep=.$")  # #N/A is a spreadsheet cell


@dataclass(frozen=True)
class _Layout:
    path: Path
    delimiter: str
    kinds: dict[str, Kind]
    names: list[str]  # of every field, repeats included
    start: int  # bytes before the first event


def text_table(source: str, path: Path) -> Table:
    lines, offsets = _head(path)
    used = [number for number, line in enumerate(lines) if _has_content(line)][:HEAD_ROWS]
    if not used:
        raise InputError(f"{source} holds no events, or lines longer than {HEAD_BYTES:,} bytes.")
    texts = [line.decode(errors="replace") for line in lines[: used[-1] + 1]]
    delimiter = _delimiter([texts[number] for number in used])
    rows = [_cells(texts[number], delimiter) for number in used]
    has_header = _has_header(rows)
    _check_top(source, rows, [number + 1 for number in used], has_header)

    width, line_above = len(rows[0]), texts[used[0] - 1] if used[0] else ""
    header = rows[0] if has_header else _commented_header(line_above, delimiter, width)
    names, named = _names(header, width)
    events = [row for row in rows[has_header:] if len(row) == width]
    kinds = kinds_of((name, _kind([row[i] for row in events])) for i, name in enumerate(names))
    if events and not any(row[-1] for row in events) and not any(header[-1:]):
        kinds[names[-1]] = Kind.OTHER  # a delimiter ends each line
    layout = _Layout(path, delimiter, kinds, names, offsets[used[0] + has_header])
    note = f"{source}: the first row, which counts up from 0, is taken as a header."
    notes = (note,) if has_header and not named else ()
    return Table(source, kinds, partial(_load, layout), named, notes)


def _open(path: Path) -> Any:
    with path.open("rb") as file:
        start = file.read(8)
    opener = next((one for magic, one in _OPENERS.items() if start.startswith(magic)), open)
    return opener(path, "rb")


def _head(path: Path) -> tuple[list[bytes], list[int]]:
    """The first whole lines, and the offset at which each starts and the last one ends."""
    with _open(path) as file:
        head = file.read(HEAD_BYTES)
    if b"\0" in head:
        raise InputError(
            f"{path} is not ROOT, HDF5, Parquet, NumPy or UTF-8 text. If it is UTF-16 text, save "
            "it as UTF-8; if it is an archive, unpack it."
        )
    text = head.removeprefix(codecs.BOM_UTF8)
    lines = text.splitlines(keepends=True)[: -1 if len(head) == HEAD_BYTES else None]
    offsets = accumulate(map(len, lines), initial=len(head) - len(text))
    return [line.rstrip(b"\r\n") for line in lines], list(offsets)


def _has_content(line: bytes) -> bool:
    return bool(line.strip(b" \t,;\x1a")) and not _COMMENT.match(line)


def _delimiter(lines: Sequence[str]) -> str:
    """The first candidate that most lines hold outside quotes. A single column holds none."""
    inner = [re.sub(r'"[^"]*"', "_", line).strip(" ") for line in lines]
    common = (one for one in "\t;,| " if 2 * sum(one in line for line in inner) > len(lines))
    return next(common, ",")


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = " ".join(line.partition(" #")[0].split())
    cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _holds_numbers(cells: Sequence[str]) -> list[bool]:
    return [bool(_MEANT_AS_NUMBER.fullmatch(cell)) for cell in cells]


def _has_header(rows: Sequence[list[str]]) -> bool:
    first = rows[0]
    if not are_named(first[1:] if first[0] == "" else first):  # 0,1,2 as pandas numbers columns
        return first[0] == "" or not all(cell.isdigit() for row in rows for cell in row)
    below = [_holds_numbers(row) for row in rows[1:] if len(row) == len(first)]
    numeric = _holds_numbers(first)
    return not any(numeric) or any(
        not numeric[i] and cell.lower() not in _MISSING and any(row[i] for row in below)
        for i, cell in enumerate(first)
    )


def _check_top(source: str, rows: list[list[str]], lines: list[int], has_header: bool) -> None:
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]
    if len(rows[0]) != width:
        raise InputError(
            f"{source}: line {lines[0]} has {len(rows[0])} field(s), the rows below {width}. "
            "If it is a title above the header, start it with #. Otherwise name every column, "
            "and write decimal points, not decimal commas."
        )
    whole_numbers = not has_header and all(re.fullmatch(r"-?\d+", one) for r in rows for one in r)
    if whole_numbers and any(re.fullmatch(r"0\d+", cell) for row in rows for cell in row[1::2]):
        raise InputError(f"{source} seems to have decimal commas, as in 0,05. Use decimal points.")
    numeric = [any(_holds_numbers(row)) for row in rows]
    is_suspect = has_header and any(numeric[2:]) and not numeric[1]
    if is_suspect and any(cell.lower() not in _MISSING for cell in rows[1]):
        raise InputError(
            f"{source}: line {lines[1]} holds no numbers. If it is a row of units, or line "
            f"{lines[0]} is a title above the header, delete that line or start it with #."
        )


def _commented_header(line: str, delimiter: str, width: int) -> list[str]:
    """The names that numpy.savetxt(header=...) puts in a comment just above the numbers."""
    cells = _cells(line.lstrip("# "), delimiter)
    return cells if len(cells) == width > 1 and not any(_holds_numbers(cells)) else []


def _names(header: list[str], width: int) -> tuple[list[str], bool]:
    index = ["Unnamed: 0"] if header[:1] == [""] and width > 1 else []
    if not are_named(header[len(index) :]):
        return index + positions(width - len(index)), False
    return [column_name(name or f"Unnamed: {i}") for i, name in enumerate(header)], True


def _kind(cells: Sequence[str]) -> Kind:
    filled = [cell for cell in cells if cell.lower() not in _MISSING]
    return Kind.NUMBER if 2 * sum(_holds_numbers(filled)) >= len(filled) else Kind.TEXT


def _load(layout: _Layout, names: Sequence[str]) -> list[Array]:
    pieces: list[list[Array]] = [[] for _ in names]
    for columns in _parsed_blocks(layout, names):
        for name, column, earlier in zip(names, columns, pieces, strict=True):
            if _is_parsed(layout, name, column):
                earlier.append(from_arrow(column))
            else:
                earlier.append(_convert(layout, name, column, sum(map(len, earlier))))
    return [np.concatenate(pieces.pop(0) or [np.empty(0)]) for _ in names]


def _parsed_blocks(layout: _Layout, names: Sequence[str]) -> Iterator[list[Any]]:
    """A block of lines for each thread at a time, so unwanted columns never fill the memory."""
    pending: deque[Future[list[Any]]] = deque()
    with _open(layout.path) as file, ThreadPoolExecutor(pa.cpu_count()) as threads:
        file.seek(layout.start)
        while block := file.read(BLOCK_BYTES) + file.readline():
            pending.append(threads.submit(_parse, layout, block, names))
            if len(pending) > pa.cpu_count():
                yield pending.popleft().result()
        yield from (future.result() for future in pending)


def _parse(layout: _Layout, block: bytes, names: Sequence[str]) -> list[Any]:
    if b"#" not in block:  # most files need no tidying, which takes longer than parsing
        with suppress(pa.ArrowInvalid):
            columns = _read_csv(layout, block, names)
            pairs = zip(names, columns, strict=True)
            clean = (_is_parsed(layout, name, one) and not one.null_count for name, one in pairs)
            if all(clean) and (b'"' not in block or len(columns[0]) == len(block.splitlines())):
                return columns
    return _parse_tidied(layout, block, names)


def _parse_tidied(layout: _Layout, block: bytes, names: Sequence[str]) -> list[Any]:
    lines = [line for line in block.splitlines() if _has_content(line)]
    if layout.delimiter == " ":
        lines = [b" ".join(line.partition(b" #")[0].split()) for line in lines]
    try:
        columns = _read_csv(layout, b"\n".join([*lines, b"\n"]), names)
    except pa.ArrowInvalid as error:
        raise InputError(
            f"{layout.path}: a row does not fit the header ({str(error)[:160]}). Mend that row; if "
            "it is the last, the file may be truncated."
        ) from error
    if len(columns[0]) != len(lines):  # a stray quote has swallowed the rows after it
        culprit = next(line for line in lines if line.count(b'"') % 2).decode(errors="replace")
        raise InputError(f"{layout.path}: close the quote in the line '{culprit[:80]}'.")
    return columns


def _is_parsed(layout: _Layout, name: str, column: Any) -> bool:
    return layout.kinds[name] is Kind.TEXT or arrow_kind(column.type) is Kind.NUMBER


def _read_csv(layout: _Layout, block: bytes, names: Sequence[str]) -> list[Any]:
    texts = {name: pa.string() for name in names if layout.kinds[name] is Kind.TEXT}
    return pyarrow.csv.read_csv(
        pa.BufferReader(block),
        pyarrow.csv.ReadOptions(column_names=layout.names, use_threads=False),
        pyarrow.csv.ParseOptions(delimiter=layout.delimiter),
        pyarrow.csv.ConvertOptions(
            include_columns=names, column_types=texts, strings_can_be_null=True
        ),
    ).columns


def _convert(layout: _Layout, name: str, column: Any, first_row: int) -> Array:
    """Cell by cell, for a column that Arrow did not take as numbers."""
    numbers = np.empty(len(column))
    for row, value in enumerate(column.to_pylist()):
        cell = str(value).strip().strip('"').replace("\u2212", "-")
        try:
            numbers[row] = _WORDS[cell.lower()] if cell.lower() in _WORDS else float(cell)
        except ValueError:
            remedy = (
                "Write numbers as in -1234.5, with no decimal commas or thousands separators."
                if _MEANT_AS_NUMBER.fullmatch(cell)
                else "Mend that cell, or leave the column out."
            )
            raise InputError(
                f"{layout.path}: column '{name}' holds '{cell[:40]}', which is not a number, in "
                f"row {first_row + row} (counting from 0). {remedy}"
            ) from None
    return numbers
