"""Which columns several tables have in common, by name or by position."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from lookeverywhere.errors import InputError
from lookeverywhere.files.table import Kind, Table, is_row_number, listing


def name_by_position(table: Table, own: Sequence[str], model: Table, names: Sequence[str]) -> Table:
    """`table`, with its unnamed columns `own` called as the columns `names` of `model` are."""
    if len(own) != len(names):
        raise InputError(
            f"{table.source} has {len(own)} unnamed column(s) and {model.source} has {len(names)} "
            "numeric one(s). Columns without names go by position: give both the same number."
        )
    if list(own) == list(names):
        return table
    stored_as = dict(zip(names, own, strict=True))
    others = {name: kind for name, kind in table.kinds.items() if name not in own}
    if others.keys() & set(names):
        raise InputError(f"{table.source} has no column names. Put its weights in the last column.")
    note = f"{table.source} has no column names. Its columns are taken as {listing(names)}."
    called = dict(zip(own, names, strict=True))
    return replace(
        table,
        kinds={called.get(name, name): kind for name, kind in table.kinds.items()},
        load=lambda wanted: table.load([stored_as.get(name, name) for name in wanted]),
        notes=(*table.notes, note),
    )


def shared_columns(tables: Sequence[Table], reserved: Collection[str]) -> list[str]:
    """The numeric columns of the first table that all have, other than those `reserved`."""
    first = tables[0]
    taken = {first.find(name) for name in reserved}

    def has(table: Table, name: str) -> bool:
        match = table.find(name)
        # The match must hold both ways, or M and m of one table would both pair with another's m.
        return match is not None and table.kinds[match] is Kind.NUMBER and first.find(match) == name

    shared = [
        name
        for name in first.numeric
        if name not in taken and all(has(table, name) for table in tables[1:])
    ]
    if not shared:
        poorest = min(tables, key=lambda table: sum(bool(table.find(one)) for one in first.numeric))
        raise _nothing_shared(first, poorest)
    return shared


def _nothing_shared(first: Table, other: Table) -> InputError:
    if other is not first:
        return InputError(
            f"{first.source} ({listing(first.numeric, 6)}) and {other.source} "
            f"({listing(other.numeric, 6)}) share no numeric column. Give them the same names."
        )
    lists = [name for name, kind in first.kinds.items() if kind is Kind.LIST]
    hint = f"Pick elements of lists, as in {lists[0]}[0]" if lists else "Check the input"
    return InputError(
        f"{first.source} has no numeric column left to use, out of {listing(first.kinds)}. {hint}."
    )


def left_out(tables: Sequence[Table], accounted_for: Collection[str]) -> list[str]:
    """What to tell the user about the columns of one sample that are not read."""
    unused: dict[str, Kind] = {}
    for table in tables:
        used = {table.find(name) for name in accounted_for}
        unused |= {
            name: kind
            for name, kind in table.kinds.items()
            if name not in used and not (kind is Kind.INDEX and is_row_number(name))
        }
    reasons = {
        "not shared by all inputs": [Kind.NUMBER],
        "lists, which need an [index] or Sum$": [Kind.LIST],
        "not numeric": [Kind.TEXT, Kind.OTHER],
        "a pandas index": [Kind.INDEX],
        "the name is repeated": [Kind.REPEATED],
    }
    groups = {
        reason: [name for name, kind in unused.items() if kind in kinds]
        for reason, kinds in reasons.items()
    }
    return [f"left out {listing(names, 8)} ({why})." for why, names in groups.items() if names]
