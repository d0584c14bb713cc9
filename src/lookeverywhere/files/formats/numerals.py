"""Numbers as text files spell them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

MISSING = ("", "na", "n/a", "#n/a", "<na>", "null", "none", "nan")
_WORDS = {"true": "1", "false": "0"} | dict.fromkeys(MISSING, "nan")
_TYPOGRAPHIC = str.maketrans("\u2212\uff0d\uff0e", "--.")
# Also matches what cannot be read, so that such a cell gets a message and is not taken for text.
_MEANT_AS_NUMBER = re.compile(
    r"[-+(]?[.,]?\d[\d.,'\u2019\s]*([ed][-+]?\d+)?\s?[-%)]?|[-+]?(inf|infinity|nan)|true|false",
    re.IGNORECASE,
)
# 1,234 and 1.234 may be a thousand or about one, unless other cells show which.
_EITHER = re.compile(r"\D?[1-9]\d{0,2}[.,]\d{3}\D?")


def is_number(cell: str) -> bool:
    return bool(
        _MEANT_AS_NUMBER.fullmatch(cell if cell.isascii() else cell.translate(_TYPOGRAPHIC))
    )


@dataclass(frozen=True)
class Notation:
    decimal: str = "."
    groups: bool = False  # whether the other one of . and , has been seen between thousands

    @property
    def thousands(self) -> str:
        return "," if self.decimal == "." else "."

    @cached_property
    def _grouped(self) -> re.Pattern[str]:
        marks = rf"[\s'\u2019{self.thousands}]"
        return re.compile(rf"[-+]?[1-9]\d{{0,2}}({marks}\d{{3}})+([{self.decimal}]\d*)?")

    def value(self, cell: str) -> float | None:
        """None unless the cell has one clear meaning."""
        cell = _WORDS.get(cell.lower(), cell).translate(_TYPOGRAPHIC)
        if cell.endswith("-"):
            cell = f"-{cell[:-1]}"
        if self._grouped.fullmatch(cell) and (self.groups or not _EITHER.fullmatch(cell)):
            cell = re.sub(rf"[^-\d{self.decimal}]", "", cell)
        if self.thousands in cell:
            return None
        try:  # Fortran writes 1.0D+03
            return float(cell.replace(self.decimal, ".").lower().replace("d", "e"))
        except ValueError:
            return None


def notation_of(cells: Sequence[str]) -> Notation:
    """Decimal commas if some cell needs them, as 1,5 does, and none needs decimal points."""
    if "," not in "".join(cells):  # most files, for which the tests below would be slow
        return Notation()
    clear = [cell for cell in cells if is_number(cell) and not _EITHER.fullmatch(cell)]
    by_point, by_comma = ({c for c in clear if Notation(m).value(c) is not None} for m in ".,")
    notation = Notation("," if by_comma > by_point else ".")
    readable = by_comma if by_comma > by_point else by_point
    return Notation(notation.decimal, any(notation.thousands in cell for cell in readable))
