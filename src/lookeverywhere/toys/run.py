"""The frame around every verb: its seed, its workers and its output folder."""

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import check_count
from lookeverywhere.results.base import Result
from lookeverywhere.results.provenance import Provenance
from lookeverywhere.results.storage import refuse_other_run
from lookeverywhere.toys.runner import Runner, available_cores
from lookeverywhere.toys.threads import one_thread

Seed = int | np.integer[Any] | np.random.SeedSequence | np.random.Generator | None
Folder = str | os.PathLike[str] | None
SomeResult = TypeVar("SomeResult", bound=Result)


def run_verb(
    verb: str,
    compute: Callable[[Runner, Provenance], SomeResult],
    *,
    options: Mapping[str, Any],
    inputs: Mapping[str, Iterable[Array]],
    rng: Seed,
    jobs: int | None,
    out: Folder,
    overwrite: bool,
    client: Any = None,
) -> SomeResult:
    """Call `compute` with a runner and the record of this run, and save its result in `out`."""
    if isinstance(rng, int | np.integer):
        seed = check_count("The seed", rng, least=0)
    else:
        seed = int(np.random.default_rng(rng).integers(2**53))
    provenance = Provenance.record(verb, options, seed, inputs)
    if out is not None and not overwrite:
        refuse_other_run(Path(out), provenance)
    runner = Runner(seed, available_cores() if jobs is None else check_count("jobs", jobs))
    with one_thread():
        result = compute(runner, provenance)
    if out is not None:
        result.save(out, overwrite=overwrite)
    return result
