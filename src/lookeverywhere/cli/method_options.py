"""The options that choose a search's method, shared by four subcommands."""

from typing import Annotated, Any

import typer

from lookeverywhere.cli.common import numbers, option

PANEL = "Method"

Method = Annotated[str, option("kernel (the default), binned, bdt or mlp.", "NAME", PANEL)]
Split = Annotated[
    str | None,
    option("sequential (the default), holdout, kfold or all. Not for kernel.", "NAME", PANEL),
]
Folds = Annotated[int | None, option("Folds of kfold. Default: 5.", "K", PANEL)]
Cuts = Annotated[
    str | None,
    option("Shares of the template that cuts keep. Default: 0.1,0.01,0.001.", "A,B,...", PANEL),
]
Bins = Annotated[
    str | None,
    option("For binned: bins per feature (default 5), or their edges.", "N|A,B,...", PANEL),
]
EarlyStopping = Annotated[
    bool | None,
    typer.Option(
        "--early-stopping/--no-early-stopping",
        help="Default: on for bdt, off for mlp.",
        rich_help_panel=PANEL,
        show_default=False,
    ),
]
Toys = Annotated[
    int | None,
    option("Draws of kernel (500), or permutations of kfold and all (999).", "N", PANEL),
]
Tolerance = Annotated[
    float,
    option("By how much the background may exceed the template: 0.1 for 10 %.", "T", PANEL),
]
Events = Annotated[int, option("Data events in each pseudo-experiment.", "N")]
TemplateEvents = Annotated[int | None, option("Its template events. Default: as many.", "N")]
Calibration = Annotated[
    str | None, option("The --out of calibrate, used in place of permutations.", "DIR", PANEL)
]


def method_options(
    method: Any,
    split: Any,
    folds: int | None,
    cuts: str | None,
    bins: str | None,
    early_stopping: bool | None,
    tolerance: float,
) -> dict[str, Any]:
    return {
        "method": method,
        "split": split,
        "folds": folds,
        "cuts": numbers("--cuts", cuts, float),
        "bins": int(bins) if bins and bins.isdecimal() else numbers("--bins", bins, float),
        "early_stopping": early_stopping,
        "tolerance": tolerance,
    }
