"""The options that verbs share, each declared once with its default and its help.

A verb's signature names its options. Its docstring and its subcommand are made from that, so
nothing here or at the top of a verb's file may import a numerical library: `--help` stays quick.
"""

import inspect
import os
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import ArrayLike

    from lookeverywhere.files.sources import Source
    from lookeverywhere.results.calibration import Calibration
    from lookeverywhere.samples.process import Process

Verb = TypeVar("Verb", bound=Callable[..., Any])
FilePath = str | os.PathLike[str]

METHOD, SPLIT, FOLDS, CUTS, BINS = "kernel", "sequential", 5, (0.1, 0.01, 0.001), 5
DRAWS, PERMUTATIONS, INJECTIONS = 500, 999, 240
# The panels of --help.
INPUT, HOW, YIELDS, LIMITS, RUN = "Input", "Method", "Yields", "Limits", "Running and output"
FIGURES = "Figures"


@dataclass(frozen=True)
class Option:
    help: str
    typed: Any = str  # on the command line: a type, or one of the parsers below
    metavar: str | None = None
    panel: str | None = None
    python: str | None = None  # its type in the docstring, if Python takes more than `typed`


def numbers(text: str) -> list[float]:
    """numbers between commas"""
    return [float(item) for item in text.split(",")]


def whole_numbers(text: str) -> list[int]:
    """whole numbers between commas"""
    return [int(item) for item in text.split(",")]


def count_or_edges(text: str) -> int | list[float]:
    """a whole number, or numbers between commas"""
    return int(text) if text.isdecimal() else numbers(text)


def named_texts(items: list[str]) -> dict[str, str]:
    """NAME=TEXT"""
    return dict(item.split("=", 1) for item in items)


_IN_PYTHON = {numbers: "list of float", whole_numbers: "list of int", count_or_edges: "int or list"}


def sample(help: str, typed: Any = str) -> Option:
    return Option(help, typed, panel=INPUT, python="path, array or table")


def declared(verb: Callable[..., Any]) -> list[tuple[inspect.Parameter, Option]]:
    """Each parameter with its option. The return type stays unresolved, as it imports NumPy."""
    return [
        (parameter, eval(parameter.annotation, verb.__globals__).__metadata__[0])
        for parameter in inspect.signature(verb).parameters.values()
    ]


def documented(verb: Verb) -> Verb:
    """Write the section on parameters into the docstring, before the one on the result."""
    lines = ["Parameters", "----------"]
    for parameter, option in declared(verb):
        kind = option.python or _IN_PYTHON.get(option.typed) or option.typed.__name__
        if parameter.default is not parameter.empty:
            kind += ", optional" if parameter.default is None else f", default {parameter.default}"
        lines += [f"{parameter.name} : {kind}"]
        lines += textwrap.wrap(option.help, 92, initial_indent="    ", subsequent_indent="    ")
    text = inspect.cleandoc(verb.__doc__ or "")
    verb.__doc__ = text.replace("Returns\n---", "\n".join([*lines, "", "Returns\n---"]), 1)
    return verb


Features = Annotated[
    str | Sequence[str] | None,
    Option(
        "Columns or name=expression. By default the numeric columns that all samples share, less "
        "weights, labels and event numbers.",
        metavar="A,B,...",
        panel=INPUT,
        python="list of str",
    ),
]
Exclude = Annotated[
    str | Sequence[str] | None,
    Option("Columns to leave out.", str, "A,B,...", INPUT, "list of str"),
]
Where = Annotated[str | None, Option("Keep only the events that pass.", str, "EXPRESSION", INPUT)]
Weight = Annotated[
    "str | ArrayLike | None",
    Option(
        "That sample's weights: a column or an expression, and 1 for none. By default its column "
        "'weight', if it has one.",
        metavar="COLUMN",
        panel=INPUT,
        python="str or array",
    ),
]
Prediction = Annotated[
    "Process | Sequence[Process] | FilePath | None",
    Option(
        "The background as processes, with their yields and variations: a TOML file, or in Python "
        "a list of Process.",
        metavar="FILE.toml",
        panel=INPUT,
        python="list of Process, or path",
    ),
]
Data = Annotated["Source", sample("The observed events: a file, file.root:tree, or a quoted glob.")]

Method = Annotated[
    Any,
    Option("kernel, binned, bdt or mlp; in Python also a classifier.", str, "NAME", HOW, "object"),
]
Split = Annotated[
    Any,
    Option(
        f"Which events train and which are counted: {SPLIT} (the default), holdout, kfold or all. "
        "Not for kernel.",
        metavar="NAME",
        panel=HOW,
    ),
]
Folds = Annotated[int | None, Option(f"The folds of kfold; {FOLDS} by default.", int, "K", HOW)]
Cuts = Annotated[
    Sequence[float] | float | None,
    Option(
        f"The shares of the template that a classifier's cuts keep; {CUTS} by default.",
        numbers,
        "A,B,...",
        HOW,
    ),
]
Bins = Annotated[
    Any,
    Option(
        f"For binned: equally filled bins per feature ({BINS} by default), or their edges. In "
        "Python also a list of edges per feature.",
        count_or_edges,
        "N|A,B,...",
        HOW,
    ),
]
EarlyStopping = Annotated[
    bool | None, Option("By default on for bdt and off for mlp.", bool, panel=HOW)
]
Toys = Annotated[
    int | None,
    Option(f"Draws of kernel ({DRAWS}), or toys of kfold and all ({PERMUTATIONS}).", int, "N", HOW),
]
Tolerance = Annotated[
    float,
    Option("By how much the background may exceed the template: 0.1 for 10 %.", float, "T", HOW),
]
SavedCalibration = Annotated[
    "Calibration | FilePath | None",
    Option(
        "What calibrate gave for the same settings and sizes. It takes the place of toys.",
        metavar="DIR",
        panel=HOW,
        python="Calibration or path",
    ),
]
DataEvents = Annotated[int, Option("Data events in each pseudo-experiment.", int, "N")]
TemplateEvents = Annotated[int | None, Option("Its template events; by default as many.", int, "N")]

Signals = Annotated[
    "Source | Process | Sequence[Source | Process] | Mapping[float, Source | Process] | None",
    Option(
        "Simulated events of the signal to set a limit on. For several, repeat it, each as FILE or "
        "MASS=FILE; in Python give a list, or a dict by mass.",
        list[str],
        "FILE",
        LIMITS,
        "path, array, table or Process, or several",
    ),
]
SetLimit = Annotated[
    bool, Option("Set 95 % CLs limits on the signal, by injecting it.", bool, panel=LIMITS)
]
Luminosity = Annotated[
    float | None, Option("Integrated, in 1/fb. The figures state it.", float, "L", YIELDS)
]
SignalUncertainty = Annotated[
    float, Option("Of the signal's yield: 0.1 for 10 %.", float, "FRACTION", YIELDS)
]
LimitToys = Annotated[
    int | None, Option(f"Injections for each limit; {INJECTIONS} by default.", int, "N", LIMITS)
]

SignalYield = Annotated[
    float | None,
    Option(
        "Expected events beyond the background; any sign under replacement.", float, "S", YIELDS
    ),
]
ALTERNATIVE = Option(
    "additive, or replacement if the signal sample holds the background too, as an EFT's does.",
    metavar="KIND",
    panel=YIELDS,
)

Seed = Annotated[
    "int | np.integer[Any] | np.random.SeedSequence | np.random.Generator | None",
    Option("The seed, on which alone the result depends.", int, "N", RUN, "int or Generator"),
]
Jobs = Annotated[int | None, Option("Threads or workers; by default one per core.", int, "N", RUN)]
Client = Annotated[
    Any,
    Option(
        "Runs the toys on Dask. The command takes a scheduler's address, or 'local'.",
        metavar="ADDRESS",
        panel=RUN,
        python="distributed.Client",
    ),
]
Out = Annotated[
    FilePath | None, Option("A folder for report, result and checkpoints.", str, "DIR", RUN, "path")
]
Overwrite = Annotated[bool, Option("Replace another run's output.", bool, panel=RUN)]

Export = Annotated[
    FilePath | None,
    Option(
        "Write tables for HEPData to a folder or a .zip file. significance also writes a pyhf "
        "workspace (.json) or histograms (.root).",
        str,
        "PLACE",
        RUN,
        "path",
    ),
]

Names = Annotated[
    Mapping[str, str] | None,
    Option(
        "What the figures print for a feature, the mass, a process or a signal, with LaTeX "
        "between dollar signs and a unit in square brackets at the end. On the command line, "
        "repeat it for each name.",
        named_texts,
        "NAME=TEXT",
        FIGURES,
        "dict of str",
    ),
]
Experiment = Annotated[
    str | None, Option("Above each figure, as in 'CMS Open Data'.", str, "TEXT", FIGURES)
]
Energy = Annotated[
    float | None, Option("Of the collisions, above each figure.", float, "TEV", FIGURES)
]


@dataclass(frozen=True)
class Run:
    """How a verb runs, as opposed to what it computes."""

    rng: Seed = None
    jobs: Jobs = None
    client: Client = None
    out: Out = None
    overwrite: Overwrite = False
    export: Export = None


@dataclass(frozen=True)
class Figures:
    """What to write on the figures, as the user gave it. It is no part of a run's identity."""

    labels: Names = None
    experiment: Experiment = None
    energy: Energy = None
    luminosity: Luminosity = None
    shown: Sequence[str] = ()  # the names that can take a label


@dataclass(frozen=True)
class MethodOptions:
    """The options that choose a method, as the user gave them."""

    method: Method = METHOD
    split: Split = None
    folds: Folds = None
    cuts: Cuts = None
    bins: Bins = None
    early_stopping: EarlyStopping = None
    tolerance: Tolerance = 0.0
    toys: Toys = None
    expected: "ArrayLike | None" = None


@dataclass(frozen=True)
class LimitOptions:
    """The options that ask for limits, as the user gave them."""

    signal: Signals = None
    signal_weight: Weight = None
    limit: SetLimit = False
    luminosity: Luminosity = None
    limit_toys: LimitToys = None
    signal_uncertainty: SignalUncertainty = 0.0
