"""The measured cost of a toy, and what a user sees of a run that lasts."""

import statistics
import sys
import time
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING, Self

from lookeverywhere.runner.chunks import Chunk
from lookeverywhere.runner.tally import Tally

if TYPE_CHECKING:
    import rich.progress

QUIET_SECONDS = 2.0  # a run that ends sooner shows nothing
LONG_SECONDS = 20.0  # a run with more than this ahead says so, also in a log file


class Progress:
    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._name = tally.series.name
        self._start = time.perf_counter()
        self._costs: deque[float] = deque(maxlen=15)
        self._timed_chunks = 0
        self._announced_slots = 0
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        if self._tally.done:
            tell(f"Going on from {self._tally.done:,} saved {self._name}.")
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    @property
    def seconds_per_toy(self) -> float | None:
        """The median of recent chunks, which forgets the compilation in the first ones."""
        return statistics.median_low(self._costs) if self._costs else None

    def time(self, chunk: Chunk) -> None:
        self._costs.append(chunk.seconds / max(1, len(chunk.values)))
        self._timed_chunks += 1

    def show(self, slots: int) -> None:
        elapsed = time.perf_counter() - self._start
        if elapsed < QUIET_SECONDS:
            return
        is_warm = self._timed_chunks >= 2 * slots or elapsed > 3 * LONG_SECONDS
        if is_warm and slots >= 2 * self._announced_slots:  # again as a farm fills up
            self._announce(slots)
        if self._bar is None and sys.stderr and sys.stderr.isatty():
            self._bar = _start_bar(self._name, self._tally.count, self._tally.done)
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self._tally.done)

    def _announce(self, slots: int) -> None:
        left = self._tally.count - self._tally.done
        seconds = (self.seconds_per_toy or 0) * left / slots
        if seconds > LONG_SECONDS:
            self._announced_slots = slots
            about = "about" if self._tally.stop is None else "up to"
            cores = "1 core" if slots == 1 else f"{slots:,} cores"
            tell(f"{left:,} {self._name} to go: {about} {duration(seconds)} on {cores}.")


def tell(message: str) -> None:
    """A log that is closed or full is no reason to stop a run."""
    if sys.stderr is not None:
        with suppress(OSError):
            print(message, file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.0f} seconds"


def _start_bar(name: str, count: int, done: int) -> "rich.progress.Progress":
    from rich import console, progress

    bar = progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        refresh_per_second=2,
        speed_estimate_period=600,
        transient=True,
        redirect_stdout=False,
    )
    bar.add_task(name, total=count, completed=done)
    bar.start()
    return bar
