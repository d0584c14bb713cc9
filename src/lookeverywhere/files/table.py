"""What every format gives the reader: its columns' names and kinds, and a way to load them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from enum import Enum
from functools import cached_property
from typing import Any, Self

from lookeverywhere.errors import InputError


class Kind(Enum):
    """What a column holds. The values complete the sentence "column 'x' ..."."""

    NUMBER = "holds numbers"
    INDEX = "is a saved pandas index"
    LIST = "holds a list for each event"
    TEXT = "holds text"
    OTHER = "does not hold numbers"
    REPEATED = "appears more than once"


# Takes column names. Gives a NumPy array for each, or an Awkward array for a list column.
Load = Callable[[Sequence[str]], Sequence[Any]]


@dataclass(frozen=True, eq=False)
class Table:
    """One file, or one input in memory. No column is read before `load` asks for it."""

    source: str
    kinds: dict[str, Kind]
    load: Load
    named: bool = True  # False when the names x0, x1, ... only stand for positions
    notes: tuple[str, ...] = ()

    @property
    def numeric(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind is Kind.NUMBER]

    @cached_property
    def _spellings(self) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        for name in self.kinds:
            spellings.setdefault(folded(name), []).append(name)
        return spellings

    def find(self, name: str) -> str | None:
        """The column called `name`, or else the only one that differs in case and spaces alone."""
        similar = self._spellings.get(folded(name), [])
        exact = [column for column in similar if column.strip() == name.strip()]
        matches = [name] if name in similar else exact or similar
        return matches[0] if len(matches) == 1 else None

    def remembering(self) -> Self:
        """The same table, which keeps each column that it has loaded."""
        known: dict[str, Any] = {}

        def load(names: Sequence[str]) -> list[Any]:
            if missing := [name for name in names if name not in known]:
                known.update(zip(missing, self.load(missing), strict=True))
            return [known[name] for name in names]

        return replace(self, load=load)

    def no_column(self, name: str) -> InputError:
        members = [key for key in self._spellings if key.endswith(f".{folded(name)}")]
        close = members or get_close_matches(folded(name), self._spellings, n=3)
        nearest = [column for key in close for column in self._spellings[key]]
        hint = f"Nearest: {listing(nearest)}" if nearest else f"It has: {listing(self.kinds)}"
        return InputError(f"{self.source} has no column '{name}'. {hint}.")


def folded(name: str) -> str:
    return name.strip().casefold()


def listing(names: Collection[str], most: int = 12) -> str:
    shown = ", ".join(name.strip()[:60] for name in list(names)[:most]) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def kinds_of(columns: Iterable[tuple[str, Kind]]) -> dict[str, Kind]:
    """The kinds by name, with repeated names and the names that pandas gives an index marked."""
    pairs = list(columns)
    count = Counter(name for name, _ in pairs)
    kinds = {name: kind if count[name] == 1 else Kind.REPEATED for name, kind in pairs}
    for name, kind in kinds.items():
        if kind is Kind.NUMBER and is_row_number(name):
            kinds[name] = Kind.INDEX
    return kinds


def is_row_number(name: str) -> bool:
    """Whether this is what pandas calls an index that has no name."""
    return folded(name).startswith(("unnamed: 0", "__index_level_", "__null_dask_index__"))


def positions(count: int) -> list[str]:
    return [f"x{position}" for position in range(count)]


def column_name(label: object) -> str:
    """pandas labels unnamed columns 0, 1, ..., and leaves the label of a saved index empty."""
    text = str(label)
    return f"x{text}" if text.isdigit() else text if text.strip() else "Unnamed: 0"


def are_named(labels: Iterable[object]) -> bool:
    """Whether the labels say more than 0, 1, 2, ..."""
    return any(str(label) != str(position) for position, label in enumerate(labels))


def choose(path: object, what: str, keys: Sequence[str], key: str | None) -> str:
    """The part of a file that the user named after a colon, or the only one there is."""
    if key in keys or (key is None and len(keys) == 1):
        return key or keys[0]
    if not keys:
        raise InputError(f"{path} holds no {what}. Check that it is the right file.")
    problem = f"more than one {what}" if key is None else f"no {what} '{key}'"
    raise InputError(f"{path} holds {problem}. Choose from {listing(keys)}, as in {path}:{keys[0]}")
