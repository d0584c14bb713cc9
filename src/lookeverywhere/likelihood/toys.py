"""Pseudo-experiments: the cross-check of the exact tails, and the tail of q0 at any count."""

import math
from dataclasses import dataclass

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.likelihood.llr import SimpleTest
from lookeverywhere.likelihood.profile import Data, Likelihood
from lookeverywhere.results.significance import Toys
from lookeverywhere.runner.runner import Runner
from lookeverywhere.stats.tails import significance_of

_BLOCK = 1000  # pseudo-experiments that are drawn, fitted and saved together


@dataclass(frozen=True)
class _LlrBlock:
    test: SimpleTest

    def __call__(self, index: int, rng: np.random.Generator) -> Floats:
        means = np.stack([self.test.null, self.test.alternative])
        return self.test.llr(rng.poisson(means, (_BLOCK, *means.shape)) @ self.test.weights)


@dataclass(frozen=True)
class _Q0Block:
    """Events and auxiliary measurements, both drawn from the background-only fit."""

    likelihood: Likelihood
    null: Data
    observed: Data

    def __call__(self, index: int, rng: np.random.Generator) -> Floats:
        shape = (_BLOCK, len(self.null.counts))
        counts = rng.poisson(self.null.counts, shape).astype(float)
        simulated = self.null.simulated
        if simulated is not None:
            simulated = rng.poisson(simulated, shape).astype(float)
        theta = self.null.theta
        if self.likelihood.log_kappa or np.ndim(theta):
            theta = rng.normal(theta, 1, (_BLOCK, *np.shape(theta)))
        alpha = 0.0 if self.likelihood.signal_errors is None else rng.normal(size=shape)
        q0 = self.likelihood.q0(Data(counts, simulated, theta, alpha))
        # The observed counts again are a tie, which the auxiliary measurements must not break.
        is_tie = (counts == self.observed.counts).all(1)
        return np.where(is_tie, self.likelihood.q0(self.observed), q0)


def run_toys(
    runner: Runner, count: int, test: SimpleTest, likelihood: Likelihood, observed: Floats | None
) -> Toys:
    blocks = math.ceil(count / _BLOCK)
    llr = runner.run("blocks of LLR toys", _LlrBlock(test), blocks)
    null, alternative = llr.reshape(-1, 2)[:count].T
    hits = _reaching(null, float(np.quantile(alternative, 0.5, method="inverted_cdf")))
    apart, spreads = alternative.mean() - null.mean(), np.array([null.std(), alternative.std()])
    q0_hits = None
    if observed is not None:
        data = likelihood.data(observed)
        q0 = runner.run(
            "blocks of q0 toys", _Q0Block(likelihood, likelihood.fit(data, 0.0), data), blocks
        )
        q0_hits = _reaching(q0.ravel()[:count], float(likelihood.q0(data)))
    return Toys(
        null=null,
        alternative=alternative,
        expected=max(0.0, float(significance_of(math.log((hits + 1) / (count + 1))))),
        limited_by_toys=hits == 0,
        gaussian_expected=float(apart / spreads[0]) if spreads[0] else math.nan,
        gaussian_symmetric=float(apart / spreads.sum()) if spreads.any() else math.nan,
        q0_pvalue=None if q0_hits is None else (q0_hits + 1) / (count + 1),
    )


def _reaching(values: Floats, threshold: float) -> int:
    """Ties count, also those that rounding or the fit's tolerance has broken."""
    return int(np.sum(values >= threshold - 1e-7 * (1 + abs(threshold))))
