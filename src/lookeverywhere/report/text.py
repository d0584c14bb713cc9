"""A result as plain text, for the terminal and for `print`."""

import textwrap

from lookeverywhere.results.base import Result, Table

WIDTH = 100


def printable(text: str) -> str:
    """Spell out control characters, with which users' text could drive a terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def as_text(result: Result, width: int = WIDTH) -> str:
    summary = result.summary()

    def wrapped(label: str, text: str) -> str:
        label = printable(label)
        return textwrap.fill(
            printable(text),
            width,
            initial_indent=label,
            subsequent_indent=" " * len(label),
            break_on_hyphens=False,
            break_long_words=False,
        )

    pad = max(map(len, summary.facts), default=0) + 2
    blocks = [
        wrapped("", summary.verdict),
        "\n".join(wrapped(f"  {label:<{pad}}", fact) for label, fact in summary.facts.items()),
        *(_table_text(table) for table in summary.tables if table.in_terminal),
        "\n".join(wrapped("Note: ", note) for note in result.notes),
    ]
    return "\n\n".join(block for block in blocks if block)


def _table_text(table: Table) -> str:
    rows = [[printable(cell) for cell in row] for row in (table.header, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  " + "   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([printable(table.title), *lines])
