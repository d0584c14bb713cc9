"""Make a subcommand from a verb's signature, and print its result."""

import json
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from inspect import Parameter, Signature, isfunction, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from lookeverywhere.errors import InputError
from lookeverywhere.options import RUN, Option, declared

_FLAG_OF = {"rng": "seed", "client": "scheduler", "labels": "label"}
_JSON = Option("Print one JSON object, and no summary.", bool, panel=RUN)


def command_of(verb: Callable[..., Any], without_out: str | None = None) -> Callable[..., None]:
    """`without_out` is advice to print when nothing is saved."""
    options = declared(verb)

    def command(**given: Any) -> None:
        as_json = given.pop("json")
        for parameter, option in options:
            given[parameter.name] = _parsed(parameter.name, option, given[parameter.name])
        with ExitStack() as stack:
            if given.get("client") is not None:
                from lookeverywhere.runner.cluster import connect

                given["client"] = stack.enter_context(connect(given["client"], given["jobs"]))
            result = verb(**given)
        if as_json:
            print(json.dumps(result.to_dict(), allow_nan=False))
        else:
            _print_summary(result, given, without_out)

    json_flag = Parameter("json", Parameter.KEYWORD_ONLY, default=False)
    parameters = [_for_typer(*pair) for pair in [*options, (json_flag, _JSON)]]
    command.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = (verb.__doc__ or "").partition("\n\nParameters")[0]
    return command


def _flag(name: str) -> str:
    return "--" + _FLAG_OF.get(name, name).replace("_", "-")


def _for_typer(parameter: Parameter, option: Option) -> Parameter:
    # A fixed seed, so that running a command again is not another trial.
    default = 0 if parameter.name == "rng" else parameter.default
    shown = {"help": option.help, "show_default": default is not None and option.typed is not bool}
    if parameter.kind is Parameter.KEYWORD_ONLY:
        flag = _flag(parameter.name)
        if option.typed is bool and default is not False:
            flag = f"{' ' if default else flag}/--no-{flag[2:]}"
        metavar = option.metavar or ("FILE" if option.typed is str else None)
        info = typer.Option(flag, metavar=metavar, rich_help_panel=option.panel, **shown)  # type: ignore[call-overload]
    else:
        info = typer.Argument(**shown)  # type: ignore[call-overload]
    # A parser takes one text, or a list of them if its option can be repeated.
    kind = option.typed
    if isfunction(kind):
        kind = next(iter(signature(kind).parameters.values())).annotation
    return parameter.replace(annotation=Annotated[kind, info], default=default)


def _parsed(name: str, option: Option, value: Any) -> Any:
    try:
        return option.typed(value) if isfunction(option.typed) and value is not None else value
    except ValueError:
        raise InputError(f"{_flag(name)} takes {option.typed.__doc__}, not {value!r}.") from None


def _print_summary(result: Any, given: dict[str, Any], without_out: str | None) -> None:
    from lookeverywhere.report.page import REPORT_FILE
    from lookeverywhere.report.text import WIDTH, as_text, printable
    from lookeverywhere.results.loading import folder_of

    print(as_text(result, min(WIDTH, shutil.get_terminal_size((WIDTH, 0)).columns)))
    out = given["out"] or ("folder" in given and folder_of(given["folder"]))
    places = {"Report": out and Path(out, REPORT_FILE), "Export": given.get("export")}
    if lines := [f"{name}: {printable(str(place))}" for name, place in places.items() if place]:
        print("", *lines, sep="\n")
    elif without_out:
        print(f"\n{without_out}")
