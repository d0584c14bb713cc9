"""The binned model behind a `significance` result, and its export to other tools."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from lookeverywhere.arrays import Floats

Alternative = Literal["additive", "replacement"]

_MOST_SIMULATED = 1e10  # a bin with more effective events than this is as good as known


@dataclass(frozen=True, kw_only=True, eq=False)
class Templates:
    """Expected events per bin. Under a signal strength mu, they are background + mu * signal."""

    edges: Floats  # the end bins are open; the outer edges only say how to draw them
    background: Floats
    background_variance: Floats  # the sum of squared weights
    heavy_weights: Floats  # of the background events that make up most of that variance
    signal: Floats  # the excess of H1 over H0, which can be negative
    signal_variance: Floats  # of the signal sample; under replacement, of the whole of H1
    observed: Floats | None
    alternative: Alternative
    signal_is_high: bool  # at which end of the scores the signal lies
    background_uncertainty: float  # kappa - 1 of the log-normal normalisation nuisance
    simulation_statistics: bool  # whether the likelihood has a nuisance for each bin

    @property
    def has_nuisances(self) -> bool:
        return self.simulation_statistics or self.background_uncertainty > 0

    @property
    def simulated(self) -> Floats:
        """The background's effective number of simulated events in each bin."""
        squares = self.background**2
        return squares / np.maximum(self.background_variance, squares / _MOST_SIMULATED)

    @property
    def signal_sample(self) -> Floats:
        """The signal as it was simulated: under replacement, the whole of H1."""
        return self.signal + (self.background if self.alternative == "replacement" else 0)

    @property
    def most_strength(self) -> float:
        """The largest mu at which no bin expects fewer than zero events."""
        deficit = self.signal < 0
        return float(np.min(-self.background[deficit] / self.signal[deficit], initial=np.inf))

    def to_pyhf(self, strength_bound: float) -> dict[str, Any]:
        """A pyhf workspace. Without observed events, its data are the Asimov data of H1."""
        nuisances: list[dict[str, Any]] = []
        if self.background_uncertainty:
            kappa = 1 + self.background_uncertainty
            factors = {"hi": kappa, "lo": 1 / kappa}
            nuisances.append({"name": "normalisation", "type": "normsys", "data": factors})
        if self.simulation_statistics:
            errors = (self.background / np.sqrt(self.simulated)).tolist()
            nuisances.append({"name": "simulation", "type": "shapesys", "data": errors})
        strength = {"name": "mu", "type": "normfactor", "data": None}
        samples = [
            {"name": "signal", "data": self.signal.tolist(), "modifiers": [strength]},
            {"name": "background", "data": self.background.tolist(), "modifiers": nuisances},
        ]
        bound = min(strength_bound, 0.999 * self.most_strength)
        start = {"name": "mu", "bounds": [[0, bound]], "inits": [min(1, bound / 2)]}
        data = self.background + self.signal if self.observed is None else self.observed
        return {
            "version": "1.0.0",
            "channels": [{"name": "score", "samples": samples}],
            "observations": [{"name": "score", "data": data.tolist()}],
            "measurements": [{"name": "fit", "config": {"poi": "mu", "parameters": [start]}}],
        }

    def to_histograms(self) -> dict[str, Any]:
        """UHI histograms as they would be given to `significance`, which uproot can also write."""
        contents = {
            "background": (self.background, self.background_variance),
            "signal": (self.signal_sample, self.signal_variance),
        }
        if self.observed is not None:
            contents["observed"] = (self.observed, self.observed)
        return {name: self._histogram(name, *content) for name, content in contents.items()}

    def _histogram(self, name: str, values: Floats, variances: Floats) -> Any:
        from uproot.writing.identify import to_TAxis, to_TH1x

        axis = to_TAxis("xaxis", "score", len(values), self.edges[0], self.edges[-1], self.edges)
        centres, total = (self.edges[1:] + self.edges[:-1]) / 2, values.sum()
        moments = total, variances.sum(), values @ centres, values @ centres**2
        return to_TH1x(name, name, np.pad(values, 1), total, *moments, np.pad(variances, 1), axis)
