"""The frame around every verb: its seed, its workers and its output folder."""

import errno
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.errors import InputError, check_count
from lookeverywhere.options import Figures, Run, Seed
from lookeverywhere.results import storage
from lookeverywhere.results.base import Result
from lookeverywhere.results.labels import Labels
from lookeverywhere.runner.checkpoints import Checkpoints, Header, read_headers
from lookeverywhere.runner.cores import check_jobs, one_thread
from lookeverywhere.runner.provenance import Provenance
from lookeverywhere.runner.runner import Runner

SomeResult = TypeVar("SomeResult", bound=Result)

LOCK_FILE = ".lock"
# What a file system without locks answers, such as NFS without lockd. We then go on unlocked.
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def run_verb(
    verb: str,
    compute: Callable[[Runner, Provenance], SomeResult],
    *,
    options: Mapping[str, Any],
    inputs: Mapping[str, Iterable[Array]],
    run: Run,
    figures: Figures | None = None,
) -> SomeResult:
    """Call `compute` with a runner and the record of this run, and save its result in `out`.

    The runner keeps its toys in `out` too, and takes up those that an earlier call left there.
    """
    threads, client, overwrite = check_jobs(run.jobs), run.client, run.overwrite
    if client is not None:
        from lookeverywhere.runner.cluster import check_client

        check_client(client)
    labels = _checked_labels(figures or Figures())
    if run.export is not None:
        _check_export(verb, run)
    provenance = Provenance.record(verb, options, seed_of(run.rng), inputs)

    def labelled(runner: Runner, provenance: Provenance) -> SomeResult:
        with one_thread():
            return replace(compute(runner, provenance), labels=labels)

    if run.out is None:
        return _exported(labelled(Runner(provenance.seed, threads, client), provenance), run)

    folder = Path(run.out)
    with locked(folder):
        if overwrite:
            header = Header(provenance, replaces=_saved_run(folder))
        else:
            header = _continued(folder, provenance, any_seed=run.rng is None)
        checkpoints = Checkpoints(folder, header, overwrite=overwrite)
        runner = Runner(header.provenance.seed, threads, client, checkpoints)
        result = labelled(runner, header.provenance)
        checkpoints.drop_superseded()
        result.save(folder, overwrite=overwrite or header.replaces is not None)
    return _exported(result, run)


# The report is imported only where it is needed, since it is slow to load.
def _checked_labels(figures: Figures) -> Labels:
    labels = Labels.of(figures.labels, figures.experiment, figures.energy, figures.luminosity)
    if labels.names or labels.experiment:
        from lookeverywhere.report.labelling import check_labels

        check_labels(labels, figures.shown)
    return labels


def _check_export(verb: str, run: Run) -> None:
    from lookeverywhere.report.exports import check_export

    assert run.export is not None
    out, advice = None if run.out is None else Path(run.out), ""
    if out is not None and _saved_run(out) is not None:
        advice = f" That starts the run anew; `redraw` exports the result in {out} as it is."
    check_export(verb, Path(run.export), run.overwrite, out, advice)


def _exported(result: SomeResult, run: Run) -> SomeResult:
    if run.export is not None:
        from lookeverywhere.report.exports import write_export

        write_export(result, Path(run.export))
    return result


def seed_of(rng: Seed) -> int:
    if isinstance(rng, int | np.integer):
        return check_count("The seed", rng, least=0)
    try:
        return int(np.random.default_rng(rng).integers(2**53))
    except (TypeError, ValueError):
        raise InputError(f"rng must be a whole number or a NumPy Generator, not {rng!r}.") from None


def _continued(folder: Path, provenance: Provenance, *, any_seed: bool) -> Header:
    """This run as the continuation of whatever `folder` holds. Refuses if it is not."""
    headers, saved = read_headers(folder), _saved_run(folder)
    if any_seed and (earlier := headers[0].provenance if headers else saved):
        provenance = replace(provenance, seed=earlier.seed)
    may_replace = saved is not None and any(header.replaces == saved for header in headers)
    if not may_replace:
        storage.refuse_other_run(folder, provenance)
    continued = Header(provenance, replaces=saved if may_replace else None)
    for header in headers:
        storage.refuse_differences(folder, continued.differences_from(header))
    return continued


def _saved_run(folder: Path) -> Provenance | None:
    try:
        return Provenance(**storage.read_document(folder)["provenance"])
    except (InputError, KeyError, TypeError):  # no result, or none that can be read
        return None


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make sure that we can write to `folder`, and nobody else. The lock dies with the process."""
    from filelock import FileLock, Timeout

    with ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryFile(dir=folder) as probe:
                probe.write(b"\n")
            # A soft lock is a plain file, which a killed run would leave in the next one's way.
            lock = FileLock(folder / LOCK_FILE, blocking=False, fallback_to_soft=False)
            stack.enter_context(lock)
        except Timeout:
            raise InputError(
                f"Another run is using {folder}. Wait for it to end, or choose another folder."
            ) from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                cause = "it is a file" if folder.is_file() else error.strerror
                raise InputError(
                    f"Cannot write to {folder}: {cause}. Put that right, or choose another folder."
                ) from error
        yield
