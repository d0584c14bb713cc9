"""A column that is rounded in one sample only fakes an excess, so round it alike in all.

That happens to the stored values, before an expression or a cut can hide their grid.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats
from lookeverywhere.events import Events
from lookeverywhere.files.table import folded

_DECIMALS, _BITS = np.array([10.0**-n for n in range(7)]), 2.0 ** -np.arange(3, 17)
_PROBE = 4000  # values that show a column's grid
_COMPARED = 200_000  # events that show which way it was rounded
_BINS = 300
_UNUSUAL = 1.0  # added to the misfit of any rounding but the usual one, to the nearest value
_MANY_VALUES = 10  # fewer are a grid only beside a continuous column
_LOG_NO_CHANCE = math.log(1e-6)
_ROUNDINGS: tuple[Callable[[Floats], Floats], ...] = (np.rint, np.floor, np.ceil, np.trunc)


@dataclass(frozen=True)
class Grid:
    """Multiples of `step` from `offset`. With a `base`, a number of significant digits."""

    step: Any  # a number, or a column of them to try all at once
    offset: float = 0.0
    base: int | None = None

    def steps(self, values: Floats) -> Any:
        if self.base is None:
            return self.step
        size = np.maximum(np.abs(values), 1e-30) * (1 + 2e-7)
        return self.step * float(self.base) ** np.floor(np.log(size) / math.log(self.base))

    def rounded(self, values: Floats, rounding: Callable[[Floats], Floats] = np.rint) -> Floats:
        # Divided by a whole number where that is possible, since 3 * 0.1 is not 0.3.
        per_unit = 1 / self.steps(values)
        per_unit = np.where(
            abs(np.rint(per_unit) / per_unit - 1) < 1e-12, np.rint(per_unit), per_unit
        )
        return rounding((values - self.offset) * per_unit) / per_unit + self.offset

    def holds(self, values: Floats) -> Bools:
        """Which values lie on the grid, to single precision."""
        steps = self.steps(values)
        places = (values - self.offset) / steps
        allowed = np.minimum(2e-7 * (np.abs(values) + abs(self.offset)) / steps, 0.1)
        return np.abs(places - np.rint(places)) <= allowed


def probe_of(values: Array) -> Floats:
    """Enough of a column's finite values to show its grid."""
    probe = np.asarray(values[:: 1 + len(values) // _PROBE], float)
    return probe[np.abs(probe) < 1e30]


def grid_of(probe: Floats) -> Grid | None:
    """The coarsest grid that holds all values."""
    values = np.unique(probe)
    if len(values) < 3:
        return None
    some = values[:: 1 + len(values) // 20]  # a few values rule most grids out at once
    fitting: list[Grid] = []
    for steps, offset, base in _kinds(values):
        hopeful = steps[Grid(steps[:, None], offset, base).holds(some).all(axis=1)]
        grids = (Grid(float(step), offset, base) for step in hopeful)
        fitting += islice((grid for grid in grids if grid.holds(values).all()), 1)
    return max(fitting, key=lambda grid: _typical_step(grid, values), default=None)


def _kinds(values: Floats) -> Iterator[tuple[Floats, float, int | None]]:
    """Steps from coarse to fine, with their offset and base."""
    yield _DECIMALS, 0.0, None
    yield _DECIMALS[1:-1], 0.0, 10  # up to six digits, as printf writes
    yield _BITS, 0.0, 2
    # Any other step: the least gap, made precise over the whole range.
    gaps = np.diff(values)
    step = (values[-1] - values[0]) / np.rint(gaps / gaps.min()).sum()
    if len(values) >= 5 and step > 1e-5 * np.abs(values).max():
        step = float(f"{step:.6g}") if abs(float(f"{step:.4g}") / step - 1) < 2e-6 else step
        nearest = values[np.abs(values).argmin()]
        yield np.array([step]), round(nearest / step % 1, 4) % 1 * step, None


def _typical_step(grid: Grid | None, values: Floats) -> float:
    return 0.0 if grid is None else math.exp(np.mean(np.log(grid.steps(values))))


@dataclass(frozen=True)
class Rounding:
    """How one sample's column is put on a `grid`."""

    grid: Grid
    way: int = 0  # to the nearest value, down, up, or towards 0
    own: Grid | None = None  # the finer grid that the column lies on

    def __call__(self, values: Floats, rng: np.random.Generator) -> Floats:
        with np.errstate(invalid="ignore", over="ignore"):
            # Values on the grid pass through it as well, so that equal ones agree to the last bit.
            nearest = self.grid.rounded(values)
            if not (self.way or self.own):
                return nearest
            stays = self.grid.holds(values)
            if self.own:
                # Spread over its own step, or a value halfway between two would always go one way.
                values = values + self.own.steps(values) * (rng.random(len(values)) - 0.5)
            return np.where(stays, nearest, self.grid.rounded(values, _ROUNDINGS[self.way]))


@dataclass(frozen=True)
class _Mismatch:
    grid: Grid
    coarse: str  # the role whose grid it is
    finer: dict[str, Grid | None]  # the roles to round, with their own grids

    def rounding(self, role: str | None, way: int) -> Rounding:
        if role in self.finer:
            return Rounding(self.grid, way, self.finer[role])
        return Rounding(self.grid)


def _mismatch(probes: dict[str, Floats], precisions: set[Any]) -> _Mismatch | None:
    grids = {role: grid_of(probe) for role, probe in probes.items()}
    if not any(grids.values()) or (len(precisions) == 1 and len(set(grids.values())) == 1):
        return None
    for coarse in sorted(probes, key=lambda role: -_typical_step(grids[role], probes[role])):
        if (grid := grids[coarse]) is None:
            break
        own = probes[coarse]
        # A share of the other sample lies on the grid too, so a small sample may by chance.
        most = 1.0 if len(np.unique(own)) >= _MANY_VALUES else 0.5
        shares = {role: float(grid.holds(probe).mean()) for role, probe in probes.items()}
        finer = {
            role: grids[role]
            for role, share in shares.items()
            if share < most
            and (most == 1 or len(np.unique(probes[role])) > 3 * _MANY_VALUES)
            and len(own) * math.log(max(share, 0.2)) < _LOG_NO_CHANCE
        }
        is_whole = grid.base is None and grid.step % 1 == grid.offset == 0
        if finer or (len(precisions) > 1 and min(shares.values()) == 1 and not is_whole):
            return _Mismatch(grid, coarse, finer)
    return None


def on_common_grids(read: Callable[..., list[Events]], alike: bool = False) -> list[Events]:
    """What `read(adjust)` gives with each column on one grid. It reads again only if one is not.

    If the two samples are `alike`, they also show whether the rounding went up or down. `read`
    must then take a list of further features too.
    """
    probes: dict[str, dict[str, list[Floats]]] = defaultdict(lambda: defaultdict(list))
    precisions: dict[str, set[Any]] = defaultdict(set)
    plain: dict[str, str] = {}  # the columns that are no lists, as a file spells them

    def look(role: str, name: str, values: Any) -> Any:
        if (numbers := _numbers(values)) is not None and len(numbers):
            probes[folded(name)][role].append(probe_of(numbers))
            precisions[folded(name)].add(numbers.dtype)
            if isinstance(values, np.ndarray):
                plain[folded(name)] = name
        return values

    samples = read(look)
    mismatches = {}
    for name, by_role in probes.items():
        joined = {role: np.concatenate(parts) for role, parts in by_role.items()}
        joined = {role: probe for role, probe in joined.items() if len(probe)}
        if len(joined) > 1 and (found := _mismatch(joined, precisions[name])):
            mismatches[name] = found
    if not mismatches:
        return samples

    def read_with(ways: dict[str, int], *extra: list[str]) -> list[Events]:
        def choose(role: str, name: str, _numbers: Array) -> Rounding | None:
            found = mismatches.get(name)
            return found.rounding(role, ways.get(name, 0)) if found else None

        return read(_adjustment(choose), *extra)

    rounded = [name for name, found in mismatches.items() if found.finer]
    ways = _best_ways(read_with, rounded, plain) if alike and rounded else {}
    samples = read_with(ways)
    roundings = {
        name: found.rounding(next(iter(found.finer), None), ways.get(name, 0))
        for name, found in mismatches.items()
    }
    samples[0] = replace(samples[0], roundings=roundings).noting(
        *(
            f"'{name}' lies on a coarser grid in the {mismatches[name].coarse}, so it was rounded "
            f"to that grid in the {' and the '.join(mismatches[name].finer)} too."
            for name in rounded
        )
    )
    return samples


def rounding_again(roundings: Mapping[str, Rounding]) -> Callable[[str, str, Any], Any]:
    """The `adjust` that puts other events on the grids that `on_common_grids` chose."""

    def choose(_role: str, name: str, numbers: Array) -> Rounding | None:
        if (found := roundings.get(name)) is None:
            return None
        probe = probe_of(numbers)
        if found.grid.holds(probe).all():
            return Rounding(found.grid)
        return found if found.own and found.own.holds(probe).all() else replace(found, own=None)

    return _adjustment(choose)


def _adjustment(
    choose: Callable[[str, str, Array], Rounding | None],
) -> Callable[[str, str, Any], Any]:
    """`choose` takes a role, and a stored column's folded name and numbers."""
    rng = np.random.default_rng(0)

    def adjust(role: str, name: str, values: Any) -> Any:
        numbers = _numbers(values)
        if numbers is None or (rounding := choose(role, folded(name), numbers)) is None:
            return values
        return _like(values, rounding(numbers.astype(float), rng))

    return adjust


def _best_ways(
    read_with: Callable[..., list[Events]], names: list[str], plain: dict[str, str]
) -> dict[str, int]:
    """For each stored column, the rounding that makes it most alike in the selected events.

    A list is judged by the features instead.
    """
    shown = {name: f"_stored{place}" for place, name in enumerate(names) if name in plain}
    extra = [f"{alias}=Alt$(`{plain[name]}`, 0)" for name, alias in shown.items()]
    misfits: dict[str, list[float]] = defaultdict(list)
    for way in range(len(_ROUNDINGS)):
        first, second = read_with(dict.fromkeys(names, way), extra)
        for name in names:
            judges = [shown[name]] if name in shown else first.names[: -len(shown) or None]
            misfit = sum(_misfit(judge, first, second) for judge in judges)
            misfits[name].append(misfit + _UNUSUAL * (way > 0))
    return {name: int(np.argmin(values)) for name, values in misfits.items()}


def _misfit(name: str, *samples: Events) -> float:
    """Anderson and Darling's statistic, which sees a shift, plus the worst bin's chi-square.

    The second sees the value at a sharp edge, such as 0, that a wrong rounding leaves empty.
    """
    some = [one.take(np.arange(0, len(one), 1 + len(one) // _COMPARED)) for one in samples]
    pooled = np.concatenate([one.columns[name] for one in some])
    points = np.unique(np.quantile(pooled, np.linspace(0, 1, _BINS), method="lower"))[:-1]
    shares, noise = [], 0.0
    for one in some:
        weights = one.each_weight
        bins = points.searchsorted(one.columns[name])
        shares.append(np.bincount(bins, weights, len(points) + 1) / weights.sum())
        noise += weights @ weights / weights.sum() ** 2
    mean = np.bincount(points.searchsorted(pooled)) / len(pooled)
    gap, below = shares[0] - shares[1], np.cumsum(mean)[:-1]
    shift = mean[:-1] @ (np.cumsum(gap)[:-1] ** 2 / (below * (1 - below))) / noise
    return float(shift + max(0.0, np.max(gap**2 / mean) / noise - 2 * math.log(len(mean))))


def _numbers(values: Any) -> Array | None:
    """The numbers of a column, be it plain or a list per event."""
    if not isinstance(values, np.ndarray):
        import awkward as ak

        if values.ndim != 2 or values.fields:
            return None
        values = ak.to_numpy(ak.flatten(values))
    is_plain = values.ndim == 1 and values.dtype.kind in "fiu" and not np.ma.is_masked(values)
    return np.asarray(values) if is_plain else None


def _like(values: Any, numbers: Floats) -> Any:
    if isinstance(values, np.ndarray):
        return numbers
    import awkward as ak

    return ak.unflatten(numbers, ak.fill_none(ak.num(values), 0))
