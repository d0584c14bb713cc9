"""A verb as small as can be, for tests to call, and as a script for them to kill."""

import json
import os
import sys
import time
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.options import Run
from lookeverywhere.results import storage
from lookeverywhere.results.base import Result
from lookeverywhere.verbs.frame import run_verb


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Values(Result):
    verb = "small"
    values: Floats

    def save(self, folder, *, overwrite=False):
        storage.save(self, Path(folder), overwrite=overwrite)


def small_verb(
    out=None, *, toys=40, events=(1.0, 2.0), scale=1, before=None, stop=None, name="draws", **run
):
    """Toys of two numbers each. `before(index)` is called ahead of each toy."""

    def toy(index, rng):
        if before:
            before(index)
        return scale * rng.random(2) * events

    def compute(runner, provenance):
        return Values(values=runner.run(name, toy, toys, stop=stop), provenance=provenance)

    return run_verb(
        "small",
        compute,
        options={"toys": toys, "scale": scale},
        inputs={"data": [np.array(events)]},
        run=Run(**{"rng": 0, "jobs": 2, "out": out, **run}),
    )


def main(out, toys, seconds=0.0, hang_from=None, scheduler=None):
    """Print the index of each toy as it starts. Those from `hang_from` on take an hour."""

    def before(index):
        os.write(1, b"%d\n" % index)
        time.sleep(3600 if hang_from is not None and index >= hang_from else seconds)

    if scheduler:
        from lookeverywhere.runner.cluster import connect
    try:
        with connect(scheduler, 2) if scheduler else nullcontext() as client:
            small_verb(out, toys=toys, before=before, client=client)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
