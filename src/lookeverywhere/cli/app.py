"""The `lookeverywhere` command."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from lookeverywhere.errors import InputError, ToyError
from lookeverywhere.version import __version__

VERBS = ("demo", "search", "scan", "calibrate", "inject", "significance", "train", "score")

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for verb in VERBS:
    app.command(verb)(getattr(import_module(f"lookeverywhere.cli.{verb}"), verb))


def _print_version(asked: bool) -> None:
    if asked:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    """Valid global significances for anomaly searches. New here? Run: lookeverywhere demo"""


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="lookeverywhere")
    except (InputError, ToyError) as error:
        from lookeverywhere.report.text import printable

        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
