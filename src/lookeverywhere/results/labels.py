"""What the user wants written on the figures. No number of a result depends on it."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from lookeverywhere.errors import InputError, check_positive

# What `names` may hold besides the columns, processes and signals of a result.
SCORE, SIGNAL_MASS, LIMIT = "score", "mass", "limit"


def limit_names(signals: Sequence[Any]) -> list[str]:
    """The names on the plots of limits, for these signals or their limits."""
    return [*(one.name for one in signals), LIMIT, SIGNAL_MASS] if signals else []


@dataclass(frozen=True)
class Labels:
    """The text on a result's figures.

    Attributes
    ----------
    names : dict of str
        What to print in place of a name. Mathematics stands between dollar signs, and a unit in
        square brackets at the end.
    experiment : str or None
        Above each figure, with its first word in bold.
    energy, luminosity : float or None
        Above each figure, in TeV and 1/fb.
    """

    names: dict[str, str] = field(default_factory=dict)
    experiment: str | None = None
    energy: float | None = None
    luminosity: float | None = None

    @classmethod
    def of(
        cls,
        labels: Mapping[str, str] | None = None,
        experiment: str | None = None,
        energy: float | None = None,
        luminosity: float | None = None,
    ) -> Self:
        """From the options as they were given."""
        names = {} if labels is None else labels
        if not isinstance(names, Mapping) or not all(isinstance(x, str) for x in names.values()):
            raise InputError(
                f"labels takes a text for each name, as in {{'m': 'Mass [GeV]'}}, not {labels!r}."
            )
        if not isinstance(experiment, str | None):
            raise InputError(f"experiment takes a text, as in 'CMS Open Data', not {experiment!r}.")
        return cls(
            {str(name): text for name, text in names.items()},
            experiment,
            None if energy is None else check_positive("energy", energy),
            None if luminosity is None else check_positive("luminosity", luminosity),
        )

    def check_names(self, shown: Collection[str]) -> None:
        if unknown := [name for name in self.names if name not in shown]:
            known = f"Choose from {', '.join(dict.fromkeys(shown))}" if shown else "Leave it out"
            raise InputError(f"No figure shows '{unknown[0]}', so it takes no label. {known}.")

    def over(self, earlier: "Labels") -> "Labels":
        """These, and of the earlier ones those that these do not replace."""
        return Labels(
            earlier.names | self.names,
            earlier.experiment if self.experiment is None else self.experiment,
            self.energy or earlier.energy,
            self.luminosity or earlier.luminosity,
        )
