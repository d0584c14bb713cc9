"""What the first lines of a text file show: its delimiter, header, columns and notation."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from lookeverywhere.errors import InputError
from lookeverywhere.files.formats.numerals import MISSING, Notation, is_number, notation_of
from lookeverywhere.files.table import Kind, are_named, column_name, kinds_of, listing, positions

HEAD_ROWS = 100
# #N/A and #DIV/0! are a spreadsheet's cells. sep=; is for Excel, and ``` is Markdown's.
_COMMENT = re.compile(r"\s*#(?!(N/A|[A-Z/0]+[!?])([,;\t]|$))|sep=.$|```")
_UNIT = re.compile(
    r"[\[(].*[\])]|[-%1]?|units?|(1/)?([kMGT]?eV|[kcmun\u00b5\u03bc]?[msg]|m?rad|deg|[munpfa]b)"
    r"(/c)?(\^?-?[\d\u00b2])?"
)


@dataclass(frozen=True)
class Layout:
    delimiter: str
    notation: Notation
    names: list[str]  # of every field, repeats included
    kinds: dict[str, Kind]
    named: bool
    header: str | None  # the line itself, which files joined with cat repeat
    first_line: int  # of the events, counting from 0
    notes: tuple[str, ...]


def has_content(line: str) -> bool:
    return bool(line.strip(" \t,;\x1a")) and not _COMMENT.match(line)


def layout_of(source: str, lines: Sequence[str]) -> Layout:
    used = [number for number, line in enumerate(lines) if has_content(line)][:HEAD_ROWS]
    if not used:
        raise InputError(f"{source} holds no events, or lines of more than a megabyte.")
    delimiter = _delimiter([lines[number] for number in used])
    by_line = {number: _cells(lines[number], delimiter) for number in used}
    width = Counter(map(len, reversed(by_line.values()))).most_common(1)[0][0]
    skipped = _titles_and_units(source, by_line, width)
    used = [number for number in used if number not in skipped]
    rows = [by_line[number] for number in used]
    has_header = _has_header(rows)
    _check_top(source, rows, used[0] + 1, width, has_header)

    line_above = lines[used[0] - 1] if used[0] else ""
    header = rows[0] if has_header else _commented_header(line_above, delimiter, width)
    names, named = _names(header, width)
    events = [row for row in rows[has_header:] if len(row) == width]
    columns = list(zip(*events, strict=True)) or [()] * width
    kinds = kinds_of(zip(names, map(_kind, columns), strict=True))
    if columns[-1] and not any(columns[-1]) and not any(header[-1:]):
        kinds[names[-1]] = Kind.OTHER  # a delimiter ends each line
    notes = []
    if skipped:
        numbers = listing([str(number + 1) for number in skipped])
        notes += [f"{source}: skipped line(s) {numbers}, as a title or units beside the header."]
    if has_header and not named:
        notes += [f"{source}: the first row, which counts up from 0, is taken as a header."]
    numeric = (one for name, one in zip(names, columns, strict=True) if kinds[name] is Kind.NUMBER)
    notation = notation_of(list(chain.from_iterable(numeric)))
    if notation.decimal == ",":
        notes += [f"{source}: a comma in a number is taken as its decimal mark."]
    return Layout(
        delimiter,
        notation,
        names,
        kinds,
        named,
        header=lines[used[0]] if has_header and named else None,
        first_line=max([used[0] + has_header, *(number + 1 for number in skipped)]),
        notes=tuple(notes),
    )


def _titles_and_units(source: str, rows: dict[int, list[str]], width: int) -> list[int]:
    """The lines above the first event, other than the header. There are none without a header."""
    lower = [row for row in list(rows.values())[len(rows) // 2 :] if len(row) == width]
    numeric = [i for i in range(width) if any(is_number(row[i]) for row in lower)]
    labels: dict[int, list[str]] = {}  # of the numeric columns, in rows where all are words
    for number, row in rows.items():
        cells = [row[i] for i in numeric] if len(row) == width else [""]
        words = [cell for cell in cells if not is_number(cell) and cell.lower() not in MISSING]
        if not words and any(cells):
            break
        if words and not any(map(is_number, cells)):
            labels[number] = cells
    top = [number for number in rows if number <= max(labels, default=-1)]
    if len(top) < 2:
        return []
    units = [number for number, cells in labels.items() if _are_mostly_units(cells)]
    # A title leaves cells empty, and a row of group names repeats them. A saved index has none.
    headers = [
        number
        for number, cells in labels.items()
        if number not in units and all(cells[numeric[0] == 0 :]) and len(set(cells)) == len(cells)
    ]
    # What stands above a blank line is a title.
    headers = [one for one in headers if rows.keys() >= set(range(one, top[-1]))] or headers
    if len(headers) != 1 or any(one > headers[0] and one not in units for one in top):
        raise InputError(
            f"{source}: lines {listing([str(number + 1) for number in top])} hold no events, and "
            "it is not clear which is the header. Start a title or a row of units with #."
        )
    return [number for number in top if number != headers[0]]


def _are_mostly_units(cells: Sequence[str]) -> bool:
    return 2 * sum(bool(_UNIT.fullmatch(cell)) for cell in cells) > len(cells)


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


def _has_header(rows: Sequence[list[str]]) -> bool:
    first = rows[0]
    if not are_named(first[1:] if first[0] == "" else first):  # 0,1,2 as pandas numbers columns
        return first[0] == "" or not all(cell.isdigit() for row in rows for cell in row)
    below = [row for row in rows[1:] if len(row) == len(first)]
    numeric = list(map(is_number, first))
    return not any(numeric) or any(
        not numeric[i] and cell.lower() not in MISSING and any(is_number(row[i]) for row in below)
        for i, cell in enumerate(first)
    )


def _check_top(source: str, rows: list[list[str]], line: int, width: int, has_header: bool) -> None:
    if len(rows[0]) != width:
        raise InputError(
            f"{source}: line {line} has {len(rows[0])} field(s), the rows below {width}. "
            "If it is a title, start it with #. Otherwise name every column, and do not use "
            "commas both between fields and as decimal commas."
        )
    whole_numbers = not has_header and all(re.fullmatch(r"-?\d+", one) for r in rows for one in r)
    if whole_numbers and any(re.fullmatch(r"0\d+", cell) for row in rows for cell in row[1::2]):
        raise InputError(f"{source} seems to have decimal commas, as in 0,05. Use decimal points.")


def _commented_header(line: str, delimiter: str, width: int) -> list[str]:
    """The names that numpy.savetxt(header=...) puts in a comment just above the numbers."""
    cells = _cells(line.lstrip("# "), delimiter)
    return cells if len(cells) == width > 1 and not any(map(is_number, cells)) else []


def _names(header: list[str], width: int) -> tuple[list[str], bool]:
    index = ["Unnamed: 0"] if header[:1] == [""] and width > 1 else []
    if not are_named(header[len(index) :]):
        return index + positions(width - len(index)), False
    return [column_name(name or f"Unnamed: {i}") for i, name in enumerate(header)], True


def _kind(cells: Sequence[str]) -> Kind:
    filled = [cell for cell in cells if cell.lower() not in MISSING]
    return Kind.NUMBER if 2 * sum(map(is_number, filled)) >= len(filled) else Kind.TEXT
