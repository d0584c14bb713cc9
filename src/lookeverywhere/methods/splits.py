"""Which events train a model and which are counted, for every method."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from lookeverywhere.arrays import Bools, Ints
from lookeverywhere.errors import InputError, check_choice, check_count
from lookeverywhere.methods.method import Method, toy_count
from lookeverywhere.options import FOLDS, PERMUTATIONS, SPLIT, MethodOptions

SPLITS = ("sequential", "holdout", "kfold", "all")
_MOST_FOLDS = 100
_SEQUENTIAL_BLOCKS = 8
_FIRST_COUNTED_BLOCK = 2  # a model trained on one block alone is too weak to be worth counting


@dataclass(frozen=True)
class Split:
    """The events are dealt into blocks. Each counted block has its own training blocks."""

    name: str
    folds: int | None = None

    @classmethod
    def of(cls, options: MethodOptions) -> Self:
        name = options.split or SPLIT
        check_choice("split", name, SPLITS)
        folds = FOLDS if options.folds is None else options.folds
        return cls(name, check_count("folds", folds, 2, _MOST_FOLDS) if name == "kfold" else None)

    @property
    def blocks(self) -> int:
        return self.folds or {"all": 1, "holdout": 2, "sequential": _SEQUENTIAL_BLOCKS}[self.name]

    @cached_property
    def training_of(self) -> dict[int, list[int]]:
        """For each counted block, the blocks that train its model."""
        blocks = range(self.blocks)
        if self.name == "all":
            return {0: [0]}
        if self.name == "kfold":
            return {block: [other for other in blocks if other != block] for block in blocks}
        first = 1 if self.name == "holdout" else _FIRST_COUNTED_BLOCK
        return {block: list(range(block)) for block in blocks[first:]}

    @property
    def needs_toys(self) -> bool:
        """Whether counted events also train, so that no formula gives the global p-value."""
        return self.name in ("all", "kfold")

    def block_sizes(self, events: int) -> Ints:
        return (events + np.arange(self.blocks)[::-1]) // self.blocks

    def deal(self, is_data: Bools, rng: np.random.Generator) -> Ints:
        """Each event's block, at random, with equal shares of the data and of the template."""
        blocks = np.zeros(len(is_data), np.uint8)
        if self.blocks > 1:
            for members in (is_data, ~is_data):
                in_order = np.repeat(
                    np.arange(self.blocks, dtype=np.uint8), self.block_sizes(members.sum())
                )
                blocks[members] = rng.permutation(in_order)
        return blocks


class SplitMethod(Method):
    """A method that works with any split. `settings` are those that are its own."""

    own_options: ClassVar[tuple[str, ...]]

    def __init__(self, options: MethodOptions, **settings: Any) -> None:
        self.split, self.tolerance = Split.of(options), options.tolerance
        self.toys = toy_count(options.toys, PERMUTATIONS)
        if self.tolerance and self.needs_toys:
            raise InputError(
                f"The split {self.split.name} cannot honour a tolerance, since its toys assume an "
                "exact template. Use sequential, holdout or the kernel scan."
            )
        self._settings = {
            "method": options.method,
            "split": self.split.name,
            "folds": self.split.folds,
            "tolerance": self.tolerance,
            "toys": self.toys if self.needs_toys else None,
            **settings,
        }

    @classmethod
    def takes(cls, options: MethodOptions) -> set[str]:
        split = Split.of(options)
        return {
            "split",
            *cls.own_options,
            *["folds"] * bool(split.folds),
            *["toys"] * split.needs_toys,
        }

    @classmethod
    def from_options(cls, options: MethodOptions) -> Self:
        return cls(options)

    @property
    def settings(self) -> dict[str, Any]:
        return self._settings

    @property
    def needs_toys(self) -> bool:
        return self.split.needs_toys
