"""The options and the output that all subcommands share.

Nothing in `cli` imports a numerical library at the top, which keeps `--help` quick.
"""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from lookeverywhere.errors import InputError

if TYPE_CHECKING:
    from lookeverywhere.results.base import Result

Number = TypeVar("Number", int, float)


def option(help: str, metavar: str | None = None, panel: str | None = None) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel=panel, show_default=False)


def sample(help: str) -> Any:
    return typer.Argument(help=help, show_default=False)


INPUT, RUN = "Input", "Running and output"

Features = Annotated[
    str | None,
    option(
        "Columns or name=expression, between commas. Default: all shared numeric columns.",
        "A,B,...",
        INPUT,
    ),
]
Exclude = Annotated[str | None, option("Columns to leave out.", "A,B,...", INPUT)]
Where = Annotated[str | None, option("Keep only the events that pass.", "EXPRESSION", INPUT)]
Seed = Annotated[int, option("Seed of all random numbers. Default: 0.", "N", RUN)]
Jobs = Annotated[int | None, option("Threads or workers. Default: all cores.", "N", RUN)]
Scheduler = Annotated[
    str | None,
    option("Run on this Dask scheduler, or on worker processes: 'local'.", "ADDRESS", RUN),
]
Out = Annotated[Path | None, option("Folder for the report, result and checkpoints.", "DIR", RUN)]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace another run in --out.", rich_help_panel=RUN)
]
Json = Annotated[
    bool, typer.Option("--json", help="Print one JSON object, no summary.", rich_help_panel=RUN)
]


def numbers(name: str, text: str | None, kind: Callable[[str], Number]) -> list[Number] | None:
    """Parse the comma-separated value of the option `name`."""
    try:
        return None if text is None else [kind(item) for item in text.split(",")]
    except ValueError:
        what = "whole numbers" if kind is int else "numbers"
        raise InputError(f"{name} takes {what} between commas, not {text!r}.") from None


@contextmanager
def workers(scheduler: str | None, jobs: int | None) -> Iterator[dict[str, Any]]:
    """The `jobs` and `client` arguments of a verb."""
    if scheduler is None:
        yield {"jobs": jobs}
        return
    from lookeverywhere.runner.cluster import connect

    with connect(scheduler, jobs) as client:
        yield {"jobs": jobs, "client": client}


def show(result: "Result", as_json: bool, out: Path | None) -> None:
    if as_json:
        print(json.dumps(result.to_dict(), allow_nan=False))
        return
    from lookeverywhere.report.page import REPORT_FILE
    from lookeverywhere.report.text import WIDTH, as_text, printable

    print(as_text(result, min(WIDTH, shutil.get_terminal_size((WIDTH, 0)).columns)))
    if out is not None:
        print(f"\nReport: {printable(str(out / REPORT_FILE))}")
