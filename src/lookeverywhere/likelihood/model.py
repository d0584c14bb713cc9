"""The binned model of `significance`: what follows from the templates' numbers."""

from typing import Self

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.results.significance import Templates

_MOST_SIMULATED = 1e10  # a bin with more effective events than this is as good as known


class Model(Templates):
    """Under a signal strength mu, each bin expects background + mu * signal events."""

    @classmethod
    def of(cls, templates: Templates) -> Self:
        return cls(**vars(templates))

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
