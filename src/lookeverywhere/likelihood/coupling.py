"""Signal strengths as values of a coupling."""

import math
from typing import Any

from lookeverywhere.errors import InputError
from lookeverywhere.results.significance import Coupling, Fit, Limits


class CouplingCurve:
    """The cross-section beyond the background, linear * c + quadratic * c^2, at a fixed shape."""

    def __init__(self, simulated: Any, terms: Any) -> None:
        try:
            self.simulated, self.linear, self.quadratic = map(float, (simulated, *terms))
        except (TypeError, ValueError):
            raise InputError(
                "Give both coupling, the value c of the signal sample, and coupling_terms, the "
                "two numbers a and b in: cross-section = background's + a c + b c^2."
            ) from None
        self.excess = (self.linear + self.quadratic * self.simulated) * self.simulated
        self.slope = self.linear + 2 * self.quadratic * self.simulated
        if not 0 < abs(self.excess * self.slope) < math.inf:
            raise InputError(
                f"At coupling {self.simulated:g}, coupling_terms give no signal or no change in "
                "it, so a signal strength does not fix the coupling. Check both."
            )

    def at(self, strength: float) -> float:
        """The solution on the branch of the parabola that holds the simulated coupling."""
        excess = strength * self.excess
        if not self.quadratic:
            return excess / self.linear
        square = self.linear**2 + 4 * self.quadratic * excess
        root = math.copysign(math.sqrt(square), self.slope) if square >= 0 else math.nan
        return (root - self.linear) / (2 * self.quadratic)

    def quote(self, fit: Fit | None, limit: Limits | None) -> Coupling:
        return Coupling(
            simulated=self.simulated,
            fitted=self.at(fit.strength) if fit else None,
            interval=tuple(sorted(map(self.at, fit.interval))) if fit else None,
            observed_limit=self.at(limit.observed) if limit and limit.observed else None,
            expected_limit=tuple(map(self.at, limit.expected)) if limit else None,
        )
