"""The `lookeverywhere` command."""

from typing import Annotated

import typer

from lookeverywhere.cli.commands import command_of
from lookeverywhere.cli.failures import one_line_errors
from lookeverywhere.cli.roles import with_checked_roles
from lookeverywhere.cli.score import score
from lookeverywhere.verbs import calibrate, demo, inject, redraw, scan, search, significance, train
from lookeverywhere.version import __version__

VERBS = {
    "demo": command_of(demo.demo, "For a report with plots, add: --out demo-report"),
    "search": command_of(search.search),
    "scan": command_of(scan.scan),
    "calibrate": command_of(calibrate.calibrate),
    "inject": command_of(inject.inject),
    "significance": with_checked_roles(command_of(significance.significance)),
    "train": command_of(train.train, "Nothing was saved. To keep the model, give --out DIR."),
    "score": score,
    "redraw": command_of(redraw.redraw),
}

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for name, command in VERBS.items():
    app.command(name)(command)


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
    with one_line_errors():
        app(arguments, prog_name="lookeverywhere")
