"""The description of one simulated process, in Python or in a TOML file."""

import os
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from pathlib import Path
from typing import Any, TypeAlias

from lookeverywhere.errors import InputError, check_positive, refuse_options
from lookeverywhere.files.reader import Source, Weights

Side: TypeAlias = Mapping[str, Any]
_SIDE_KEYS = ("weight", "features", "events", "total")
_LARGEST_UNCERTAINTY = 2.0
MOST_PROCESSES = MOST_NUISANCES = 200


@dataclass(frozen=True, eq=False)
class Process:
    """One process of a prediction, for `search`, `significance`, `calibrate` and `inject`.

    Parameters
    ----------
    events : path, array or table
        Its simulated events.
    name : str, default "background"
        What summaries and plots call it. Each process of a prediction needs its own.
    weight : str or array, optional
        A column or an expression, and 1 for none. By default the column ``weight``, if any.
    total : float, optional
        The events expected after `where`. By default the sum of the weights.
    uncertainty : float, default 0
        Of that total: 0.06 for 6 %. Its log-normal nuisance is called ``NAME_rate``.
    variations : dict, optional
        By the nuisance's name, the process at +1 and at -1 standard deviation. Processes share a
        nuisance by its name. Each side is a dict with any of ``weight`` (another expression),
        ``features`` (by column, its varied value), ``events`` (another sample) and ``total``.
        If the second side is None, it mirrors the first.
    confined : bool, default False
        Says that the process does not reach far beyond its simulated events, as for one slice in
        pT. Otherwise a result allows for one of its events wherever the simulation has none.

    Examples
    --------
    >>> import lookeverywhere as le
    >>> scale = ({"features": {"pt": "pt*1.03"}}, {"features": {"pt": "pt*0.97"}})
    >>> top = le.Process("top.root", name="top", uncertainty=0.06, variations={"jes": scale})
    >>> top.nuisances
    ('top_rate', 'jes')
    """

    events: Source
    _: KW_ONLY
    name: str = "background"
    weight: Weights = None
    total: float | None = None
    uncertainty: float = 0.0
    variations: Mapping[str, Sequence[Side | None]] = field(default_factory=dict)
    confined: bool = False

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip()):
            raise InputError(f"A process's name must be text, not {self.name!r}.")
        place = f"Process '{self.name}'"
        if self.total is not None:
            check_positive(f"{place}: total", self.total)
        check_positive(f"{place}: uncertainty", self.uncertainty, or_zero=True)
        if self.uncertainty > _LARGEST_UNCERTAINTY:
            raise InputError(f"{place}: uncertainty is a fraction of at most 2, as 0.06 for 6 %.")
        if not isinstance(self.confined, bool):
            raise InputError(f"{place}: confined is true or false, not {self.confined!r}.")
        if not isinstance(self.variations, Mapping):
            raise InputError(f"{place}: variations maps each nuisance's name to its two sides.")
        for nuisance, sides in self.variations.items():
            _check_sides(f"{place}, variation '{nuisance}'", sides)

    @property
    def role(self) -> str:
        return f"process {self.name}"

    @property
    def rate_nuisance(self) -> str:
        return f"{self.name}_rate"

    @property
    def nuisances(self) -> tuple[str, ...]:
        return tuple(
            dict.fromkeys([*[self.rate_nuisance] * bool(self.uncertainty), *self.variations])
        )


def _check_sides(place: str, sides: Any) -> None:
    if not (isinstance(sides, list | tuple) and len(sides) == 2 and sides[0] is not None):
        raise InputError(f"{place} must be a pair (up, down), or (up, None) if it has one side.")
    for side in filter(lambda side: side is not None, sides):
        _check_keys(place, side, _SIDE_KEYS)
        moved = side.get("features", {})
        if not (isinstance(moved, Mapping) and all(isinstance(x, str) for x in moved.values())):
            raise InputError(f"{place}: features maps a column to an expression, as pt: 'pt*1.03'.")
        if not isinstance(side.get("weight", ""), str):
            raise InputError(f"{place}: weight is the whole varied weight, as an expression.")
        if "total" in side:
            check_positive(f"{place}: total", side["total"])
        if "events" in side:
            refuse_options(f"{place}, which has its own events", features=moved or None)


def _check_keys(place: str, table: Any, known: Sequence[str]) -> None:
    if not (isinstance(table, Mapping) and table):
        raise InputError(f"{place} must be a table with any of the keys {', '.join(known)}.")
    if unknown := [key for key in table if key not in known]:
        raise InputError(f"{place} has the unknown key '{unknown[0]}'. Use {', '.join(known)}.")


def processes_of(source: Any) -> list[Process] | None:
    """The processes, if `source` is a Process, a list of them or a TOML file. Otherwise None."""
    if is_description(source):
        source = read_description(source)[0]
    items = list(source) if isinstance(source, list | tuple) else [source]
    if not any(isinstance(item, Process) for item in items):
        return None
    if not all(isinstance(item, Process) for item in items):
        raise InputError("A prediction is a list of le.Process. Wrap each sample in one.")
    if len({item.name.casefold() for item in items}) < len(items):
        raise InputError(f"Give each process its own name, not {[item.name for item in items]}.")
    if len(items) > MOST_PROCESSES or len(nuisances_of(items)) > MOST_NUISANCES:
        raise InputError(
            f"A prediction has up to {MOST_PROCESSES} processes, and as many nuisances."
        )
    return items


def nuisances_of(processes: Sequence[Process]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for process in processes for name in process.nuisances))


def is_description(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.casefold() == ".toml"


def read_description(file: str | os.PathLike[str]) -> tuple[list[Process], Process | None]:
    """The tables [[process]], and the table [signal] if there is one."""
    path = Path(file)
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}.") from None
    _check_keys(str(path), content, ("process", "signal"))
    if not (isinstance(tables := content.get("process"), list) and tables):
        raise InputError(f"{path} needs a table headed [[process]] for each process.")
    signal = None if "signal" not in content else _process(path, content["signal"], "signal")
    return [_process(path, table, "background") for table in tables], signal


def _process(path: Path, table: Any, default_name: str) -> Process:
    def located(side: Any) -> Any:
        """Files are named relative to the description."""
        if not (isinstance(side, Mapping) and "events" in side):
            return side
        names = side["events"] if isinstance(side["events"], list) else [side["events"]]
        if not (names and all(isinstance(name, str) for name in names)):
            raise InputError(f"{path}: events takes a file's name, or a list of them.")
        files = [str(path.parent / Path(name).expanduser()) for name in names]
        return {**side, "events": files if len(files) > 1 else files[0]}

    def pair(nuisance: str, sides: Any) -> tuple[Any, Any]:
        _check_keys(f"{path}: variation '{nuisance}'", sides, ("up", "down"))
        return located(sides.get("up")), located(sides.get("down"))

    _check_keys(f"{path}: a process", table, [one.name for one in fields(Process)])
    if "events" not in table:
        raise InputError(f"{path}: process '{table.get('name', default_name)}' has no events.")
    given = {"name": default_name, **located(table)}
    if isinstance(variations := given.get("variations"), Mapping):
        given["variations"] = {name: pair(name, sides) for name, sides in variations.items()}
    try:
        return Process(**given)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def background_processes(
    sample: Any, prediction: Any, **sample_options: Any
) -> list[Process] | None:
    """A verb's processes, which either argument may give. None for a plain sample."""
    if prediction is not None:
        if sample is not None:
            raise InputError("Give the background once: as a sample, or as a prediction.")
        if processes_of(prediction) is None:
            raise InputError("prediction takes a file that ends in .toml, or a list of le.Process.")
    processes = processes_of(sample if prediction is None else prediction)
    if processes is not None:
        refuse_options("a prediction, whose processes have their own", **sample_options)
    return processes
