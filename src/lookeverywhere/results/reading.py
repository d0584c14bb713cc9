"""Read other events as a run read its data, and give one value for each of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from lookeverywhere.arrays import Array
from lookeverywhere.events import Events, Recipe
from lookeverywhere.files.table import Table
from lookeverywhere.samples.rounding import Rounding, rounding_again

if TYPE_CHECKING:
    from lookeverywhere.files.sources import Source

_ROLE = "events"


@dataclass(frozen=True)
class Reading:
    """What lies between an input and the features that a run worked on.

    Attributes
    ----------
    recipe : Recipe
        The features' expressions, and `where`.
    roundings : dict of Rounding
        By stored column, the grid on which the run's samples were matched.
    precisions : dict of str
        By feature, the type of number in which the samples were compared.
    """

    recipe: Recipe
    roundings: dict[str, Rounding] = field(default_factory=dict)
    precisions: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, data: Events, compared: Mapping[str, Array]) -> Self:
        assert data.recipe is not None
        # An unused expression stays, since `where` or another feature may refer to its name.
        features = {
            name: text
            for name, text in data.recipe.features.items()
            if name in compared or text.strip() not in data.recipe.stored
        }
        precisions = {name: column.dtype.name for name, column in compared.items()}
        return cls(replace(data.recipe, features=features), dict(data.roundings), precisions)

    def apply(
        self, function: Callable[[dict[str, Array]], Array], events: "Source", otherwise: float
    ) -> Array:
        """`function` of the features, and `otherwise` where `where` fails or one is not finite."""
        from lookeverywhere.files.reader import read_samples
        from lookeverywhere.files.sources import open_input

        recipe, opened = self.recipe, open_input(events, _ROLE)
        sample, *_ = read_samples(
            {_ROLE: opened, **self._names_by_position(opened.tables[0])},
            features=list(recipe.features.values()),
            also=list(recipe.also.values()),
            where=recipe.where,
            fewest=None,
            adjust=rounding_again(self.roundings),
        )
        # By position, since an input may spell a name in its own case.
        read = dict(zip([*recipe.features, *recipe.also], sample.columns.values(), strict=True))
        with np.errstate(over="ignore"):
            columns = {x: np.asarray(read[x], kind) for x, kind in self.precisions.items()} or read
        rows, finite = sample.input_rows, np.ones(len(sample), bool)
        for column in columns.values():
            finite &= np.isfinite(column)
        if not finite.all():
            rows, columns = rows[finite], {name: x[finite] for name, x in columns.items()}
        if sample.rows is not None:  # so the input is longer
            (sample,) = read_samples({_ROLE: opened}, features="one=1", fewest=None)
        values = np.full(len(sample), otherwise)
        if len(rows):
            values[rows] = function(columns)
        return values

    def _names_by_position(self, table: Table) -> dict[str, "Source"]:
        """An empty table, from which the reader names the columns of an array that has no names."""
        names = self.recipe.stored
        if table.named or not names:
            return {}
        texts = tuple(text.strip() for text in self.recipe.features.values())
        if len(names) != len(table.numeric) == len(texts) and set(texts) <= set(names):
            names = texts
        return {"the searched data": dict.fromkeys(names, np.empty(0))}
