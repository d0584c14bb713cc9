"""What the benchmark scripts share: their data, timers and tables."""

import os
import subprocess
import sys
import time
import traceback
from pathlib import Path


def data_folder():
    if not os.environ.get("LOOKEVERYWHERE_DATA"):
        sys.exit("Set LOOKEVERYWHERE_DATA to the folder of public samples (docs/data.md).")
    return Path(os.environ["LOOKEVERYWHERE_DATA"])


def seconds(function, repeats=3, clock=time.perf_counter):
    """The best of `repeats` timings. Pass `clock=time.process_time` for CPU time."""
    timings = []
    for _ in range(repeats):
        start = clock()
        function()
        timings.append(clock() - start)
    return min(timings)


def measure_process(*command):
    """Wall seconds, CPU seconds and peak megabytes of a command in a process of its own."""
    # A small go-between, because a child inherits its parent's peak memory on Linux.
    script = (
        "import resource, subprocess, sys, time\n"
        "start = time.perf_counter()\n"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)\n"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN)\n"
        "print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, *map(str, command)])
    return tuple(map(float, output.split()))


def print_table(title, header, rows):
    """Print Markdown, ready for docs/benchmarks.md, a row as soon as it is measured."""
    print(f"\n### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)


LHCO_FEATURES = ["mj1", "delta_mj", "tau21_j1", "tau21_j2"]


def lhco_pools():
    """The LHC Olympics background and signal in the signal region, with the usual features."""
    import lookeverywhere as le

    files = (data_folder() / f"lhco/sr_{name}.parquet" for name in ("background", "signal"))
    return [le.read(file, LHCO_FEATURES) for file in files]


def run_parts(parts):
    """Run the functions that the command line names, or all of them, also after one has failed."""
    by_name, failed = {part.__name__: part for part in parts}, []
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"No part is called {', '.join(unknown)}. Choose from {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        try:
            by_name[name]()
        except Exception:
            print(f"Part {name} failed: {traceback.format_exc()}", file=sys.stderr)
            failed.append(name)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")
