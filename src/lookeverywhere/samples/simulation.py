"""One process in memory, which can be morphed to any values of its nuisances."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from lookeverywhere.arrays import Array, Floats
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.reader import Adjust, Weights, read_samples
from lookeverywhere.files.sources import Input, open_input
from lookeverywhere.files.table import folded
from lookeverywhere.samples.morphs import Move, share_of_other, shared_column, weight_factor
from lookeverywhere.samples.process import Process, Side
from lookeverywhere.samples.rounding import grid_of, probe_of
from lookeverywhere.samples.weights import mentions, weights_of, without_zero_weights

_NOMINAL = ""  # the key of the weights as they were given, among the values of expressions
Nuisances = Mapping[str, float]  # in standard deviations; one that is left out is 0


@dataclass(frozen=True, eq=False)
class _Shift:
    """One side of a variation, at one standard deviation."""

    ratios: Floats | float = 1.0  # of each event's weight to its nominal one
    moves: dict[str, Move] = field(default_factory=dict)  # by column
    other: "Simulation | None" = None
    shared: str | None = None  # a feature that shows the same collisions in `other`


class Simulation:
    """Keeps the stored columns, since a variation moves events across cuts and expressions.

    `features` holds names or name=expression. With `group`, one event of each parent is kept.
    """

    def __init__(
        self,
        process: Process,
        features: Sequence[str],
        where: str | None,
        adjust: Adjust | None = None,
        group: str | None = None,
        opened: Input | None = None,  # the process's events, if the caller has opened them
    ) -> None:
        self.process, self.features, self.where = process, list(features), where
        self._definitions = tuple(features)
        role = process.role
        opened = opened or open_input(process.events, role)
        weight = weights_of(opened, role, process.weight, self.features)
        sides = [side for pair in process.variations.values() for side in pair if side]
        own = [side for side in sides if "events" not in side]
        moved = list(dict.fromkeys(name for side in own for name in side.get("features", ())))
        texts = [*moved, *(x for side in own for x in _expressions(side)), *filter(None, [group])]
        self._compared = " ".join([*self.features, where or "", *moved])
        values = self._load(opened, role, weight, list(dict.fromkeys(texts)), adjust)
        if group is not None:
            values = self._one_per_parent(values, values[group])
        for name in moved:
            self._make_stored(name, values[name])
        self._grids = {name: grid_of(probe_of(self.stored[name])) for name in moved}
        self._nominal = self._select({})
        rows = self._nominal.input_rows
        nominal = replace(self._nominal, weights=self.weights[rows])
        nominal.checked(2 if process.total else 0)
        simulated = float(without_zero_weights(nominal, 0).each_weight.sum())
        self.scale = 1.0 if process.total is None else process.total / simulated
        self.shifts = {
            nuisance: [side and self._shift(side, values, weight, adjust, group) for side in pair]
            for nuisance, pair in process.variations.items()
        }
        self.others = [
            one.other for pair in self.shifts.values() for one in pair if one and one.other
        ]

    def __len__(self) -> int:
        """One more than the largest row that `at` can give."""
        return len(self.weights) + sum(map(len, self.others))

    @property
    def arrays(self) -> list[Array]:
        """Every number that a result can depend on."""
        shifts = [one for pair in self.shifts.values() for one in pair if one]
        changes = [
            np.asarray(x)
            for one in shifts
            for x in (one.ratios, *(move.changes for move in one.moves.values()))
        ]
        return [*self.at({}).arrays, *changes, *(x for one in self.others for x in one.arrays)]

    def at(self, values: Nuisances) -> Events:
        """The selected events, weighted to the expected yield. Each keeps its row at all values."""
        process, weights = self.process, self.weights * self.scale
        rate = (1 + process.uncertainty) ** values.get(process.rate_nuisance, 0.0)
        moves: dict[str, Any] = defaultdict(float)
        shares: dict[Simulation, tuple[str | None, float]] = {}
        for nuisance, (up, down) in self.shifts.items():
            if not (value := values.get(nuisance, 0.0)) or not up:
                continue
            shift, size = (down, -value) if value < 0 and down else (up, value)
            if shift.other is not None:
                shares[shift.other] = shift.shared, size
            weights = weights * weight_factor(shift.ratios, size)
            for name, move in shift.moves.items():
                moves[name] = moves[name] + move.at(size)
        selected = self._select(moves) if moves else self._nominal
        rows = selected.input_rows
        left = 1 - sum(share_of_other(selected, *share) for share in shares.values())
        parts = [replace(selected, weights=weights[rows] * left, rows=rows, notes=self.notes)]
        start = len(self.weights)
        for other in self.others:
            if other in shares:
                part = other.at(values)
                parts.append(_scaled(part, share_of_other(part, *shares[other]), start))
            start += len(other)
        return _scaled(Events.joined(parts), rate)

    def _load(
        self, opened: Input, role: str, weight: Weights, texts: list[str], adjust: Adjust | None
    ) -> dict[str, Array]:
        """Read the stored columns that anything needs, and evaluate `texts` on all events."""
        parts: dict[str, list[Any]] = defaultdict(list)

        def keep(_role: str, name: str, values: Any) -> Any:
            # Weights are compared with nothing, so they keep all their digits.
            is_compared = mentions(self._compared, name)
            parts[name].append(adjust(role, name, values) if adjust and is_compared else values)
            return parts[name][-1]

        every = [*texts, *([weight] if isinstance(weight, str) else [])]
        wanted = [*self.features, *(f"_{place}={text}" for place, text in enumerate(every))]
        (first,) = read_samples(
            {role: opened}, features=wanted, where=self.where, fewest=None, adjust=keep
        )
        self.source, self.notes = first.source, first.notes
        stored = {name: _concatenated(pieces) for name, pieces in parts.items()}
        (every_event,) = read_samples(
            {self.source: stored}, features=wanted, weights={self.source: weight}, fewest=None
        )
        rows = every_event.input_rows
        (selected,) = read_samples(
            {self.source: stored}, features=self.features, where=self.where, fewest=None
        )
        if lacking := len(selected) - len(first):
            raise InputError(
                f"{self.source}: the weight or a variation needs an element of a list that "
                f"{lacking:,} selected events lack. Give them a value, as in Alt$(w[8], 1)."
            )
        self.stored = {name: column[rows] for name, column in stored.items()}
        self.weights = np.ones(len(rows)) if weight is None else np.array(every_event.weights)
        values = {text: every_event.columns[f"_{place}"] for place, text in enumerate(texts)}
        return values | {_NOMINAL: self.weights}

    def _one_per_parent(self, values: dict[str, Array], parents: Array) -> dict[str, Array]:
        """Chosen by weight and given the whole family's, which keeps every expectation."""
        sizes = np.abs(self.weights)
        with np.errstate(divide="ignore"):
            order = np.argsort(np.random.default_rng(0).exponential(size=len(sizes)) / sizes)
        _, first, family = np.unique(parents[order], return_index=True, return_inverse=True)
        rows = order[first]
        self.notes += (f"{self.source}: kept one event of each of {len(rows):,} parents.",)
        self.weights = np.sign(self.weights[rows]) * np.bincount(family, sizes[order])
        self.stored = {name: column[rows] for name, column in self.stored.items()}
        return {text: column[rows] for text, column in values.items()}

    def _make_stored(self, name: str, column: Array) -> None:
        """A name means the file's column, if it has one. Else a derived feature becomes one."""
        if not any(folded(other) == folded(name) for other in self.stored):
            self.features = [
                name if folded(x.partition("=")[0]) == folded(name) else x for x in self.features
            ]
        self.stored = {x: one for x, one in self.stored.items() if folded(x) != folded(name)}
        self.stored[name] = np.asarray(column, float)

    def _shift(
        self,
        side: Side,
        values: dict[str, Array],
        weight: Weights,
        adjust: Adjust | None,
        group: str | None,
    ) -> _Shift:
        if "events" in side:
            # Variations of the features apply to it too. It seldom has the other weights.
            moving = {
                nuisance: pair
                for nuisance, pair in self.process.variations.items()
                if all(one is None or set(one) == {"features"} for one in pair)
            }
            other = Process(
                side["events"],
                name=self.process.name,
                weight=side.get("weight", weight if isinstance(weight, str) else None),
                total=side.get("total", self.process.total),
                variations=moving,
            )
            simulation = Simulation(other, self._definitions, self.where, adjust, group)
            return _Shift(other=simulation, shared=shared_column(self._nominal, simulation.at({})))
        ratios: Any = 1.0
        if "weight" in side:
            own = values[_NOMINAL]
            ratios = values[side["weight"]] / np.where(own == 0, np.inf, own)
        moves = {
            name: Move.between(values[name], values[text])
            for name, text in side.get("features", {}).items()
        }
        for text in _expressions(side):
            rows = self._nominal.input_rows
            Events({text: values[text][rows]}, self.source, rows=rows).checked(0)
        if "total" in side:
            rows = self._select({name: move.at(1) for name, move in moves.items()}).input_rows
            ratios = ratios * side["total"] / (self.scale * (self.weights * ratios)[rows].sum())
        return _Shift(ratios, moves)

    def _select(self, moves: Mapping[str, Floats]) -> Events:
        columns = dict(self.stored)
        for name, move in moves.items():
            columns[name] = columns[name] + move
            if grid := self._grids[name]:
                # Rounded values stand for their whole step, and go back onto their grid.
                spread = np.random.default_rng(0).random(len(move)) - 0.5
                moved = grid.rounded(columns[name] + spread * grid.steps(self.stored[name]))
                columns[name] = np.where(move == 0, self.stored[name], moved)
        (selected,) = read_samples(
            {self.source: columns}, features=self.features, where=self.where, fewest=0
        )
        return selected


def _expressions(side: Side) -> list[str]:
    return [*side.get("features", {}).values(), *filter(None, [side.get("weight")])]


def _scaled(events: Events, factor: Any, first_row: int = 0) -> Events:
    weights = factor * events.each_weight
    return replace(events, weights=weights, rows=events.input_rows + first_row)


def _concatenated(pieces: list[Any]) -> Any:
    if len(pieces) == 1:
        return pieces[0]
    return (np.ma if any(map(np.ma.isMaskedArray, pieces)) else np).concatenate(pieces)
