"""Every verb as users call it: a new process, from files, through the command line and Python."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import measure_process, print_table

SIZES = (1000, 1_000_000, 10_000_000)


def write_files(folder, events):
    """Skewed and tied features, unlike those of the other benchmarks, with a small signal."""
    rng = np.random.default_rng(events)

    def sample(signal):
        table = pd.DataFrame(
            {
                "pt": rng.pareto(4, events),
                "eta": rng.logistic(size=events),
                "tracks": rng.poisson(12, events),
                "mass": 3 * rng.beta(1, 1.5, events),
            }
        ).astype(np.float32)
        bump = rng.normal([0.5, 2, 1.5], 0.05, (signal, 3)).astype(np.float32)
        table.loc[: signal - 1, ["pt", "eta", "mass"]] = bump
        return table

    tables = {
        "data": sample(40 + int(events**0.5) // 3),
        "template": sample(0),
        "signal": sample(events),
    }
    tables["background_scores"] = pd.DataFrame({"score": rng.beta(1, 5, events)})
    tables["signal_scores"] = pd.DataFrame({"score": rng.beta(4, 2, events)})
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet")


def calls(events):
    """The verb, its files, and its options."""
    pair, half = ["data", "template"], events // 2
    yields = {"background_yield": 1000, "signal_yield": 30}
    yield "search", pair, {}
    yield "search", pair, {"method": "bdt"}
    yield "scan", ["data"], {"mass": "mass", "range": (1.1, 1.9), "width": 0.4}
    options = {"events": half, "toys": 20, "method": "binned", "split": "kfold"}
    yield "calibrate", ["template"], options
    options = {"events": half, "signal_events": 40, "repeats": 2}
    yield "inject", ["template", "signal"], options
    yield "significance", ["background_scores", "signal_scores"], yields
    yield "train", ["template", "signal"], {"epochs": 1}


def as_arguments(options):
    for name, value in options.items():
        yield f"--{name.replace('_', '-')}"
        yield from value if isinstance(value, tuple) else [value]


def python(code):
    return measure_process(sys.executable, "-c", code)


def command(*arguments):
    return measure_process(Path(sys.executable).with_name("lookeverywhere"), *arguments)


def verb_rows():
    for events in SIZES:
        with tempfile.TemporaryDirectory() as folder:
            write_files(Path(folder), events)
            for verb, names, options in calls(events):
                files = [f"{folder}/{name}.parquet" for name in names]
                inputs = ["dnn", *files] if verb == "train" else files
                if events == SIZES[0]:
                    command(verb, *inputs, *as_arguments(options))  # compiles
                wall, _, megabytes = command(verb, *inputs, *as_arguments(options))
                call = python(
                    f"import lookeverywhere as le; le.{verb}(*{inputs}, rng=0, **{options})"
                )
                reading = python(f"import pandas; [pandas.read_parquet(file) for file in {files}]")
                name = " ".join([verb, options.get("method", "")])
                yield name, f"{events:,}", wall, call[0], reading[0], round(megabytes)


def start_rows():
    with tempfile.TemporaryDirectory() as folder:
        write_files(Path(folder), SIZES[0])
        search = "search", f"{folder}/data.parquet", f"{folder}/template.parquet"
        for name, arguments in {
            "`--help`": ["--help"],
            "`demo`": ["demo"],
            "`search --out`, 1,000 events": [*search, "--out", f"{folder}/run", "--overwrite"],
        }.items():
            yield name, min(command(*arguments)[0] for _ in range(3))


if __name__ == "__main__":
    print_table("Start-up and reports", ["command", "seconds"], start_rows())
    header = ["verb", "events a file", "command, s", "Python, s", "reading alone, s", "peak MB"]
    print_table("Every verb", header, verb_rows())
