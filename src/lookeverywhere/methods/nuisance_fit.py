"""Fit a prediction's nuisances to the shapes of the data's features, in coarse bins."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from lookeverywhere.arrays import Floats, Ints
from lookeverywhere.events import Events
from lookeverywhere.samples.prediction import Prediction
from lookeverywhere.stats.quantiles import bin_numbers, quantile_edges

_QUANTILES = np.array([0.002, 0.01, 0.04, *np.arange(1, 8) / 8, 0.96, 0.99, 0.998])
_FEWEST_PER_BIN = 20  # data events, so that a bin's count is about Gaussian
_FOR_COVARIANCE = 100_000  # template events
_STEPS, _SETTLED = 10, 0.2  # a step that is this small beside the error is the last
LARGEST_PULL = 7.0


@dataclass(frozen=True, eq=False)
class NuisanceFit:
    """In standard deviations of the nuisances' Gaussian constraints."""

    pulls: Floats
    covariance: Floats
    rate_slopes: Floats  # of the logarithm of the total, on each nuisance's steeper side
    template: Events  # at the pulls

    def given_total(self, prediction: Prediction, observed: int) -> "NuisanceFit":
        """The same fit, once it has seen the number of data events too."""
        weights = self.template.each_weight
        along = self.covariance @ self.rate_slopes
        variance = self.rate_slopes @ along + 1 / observed + weights @ weights / weights.sum() ** 2
        pulls = self.pulls + along * np.log(observed / weights.sum()) / variance
        pulls = np.clip(pulls, -LARGEST_PULL, LARGEST_PULL)
        covariance = self.covariance - np.outer(along, along) / variance
        return NuisanceFit(pulls, covariance, self.rate_slopes, prediction.at(pulls))


class _Histograms:
    """Of each feature in turn. Since they count the same events, their bins are correlated."""

    def __init__(self, data: Events) -> None:
        fewest = _FEWEST_PER_BIN / len(data)
        quantiles = _QUANTILES[np.minimum(_QUANTILES, 1 - _QUANTILES) >= fewest]
        if fewest > 1 / 8:
            quantiles = np.array([0.5])
        ordered = (np.sort(x[:: 1 + len(x) // 200_000]) for x in data.columns.values())
        self.edges = [quantile_edges(x.astype(np.float32), quantiles) for x in ordered]
        self.starts = np.cumsum([0, *(len(edges) + 1 for edges in self.edges)])

    def bins(self, events: Events) -> list[Ints]:
        columns = (column.astype(np.float32) for column in events.columns.values())
        return [
            bin_numbers(edges, column) + np.intp(start)
            for edges, column, start in zip(self.edges, columns, self.starts, strict=False)
        ]

    def halves(self, events: Events) -> Floats:
        """The shares of all events in each bin, from the even and from the odd rows."""
        weights = events.each_weight
        odd, size = events.input_rows & 1, 2 * self.starts[-1]
        counts = sum(np.bincount(2 * bins + odd, weights, size) for bins in self.bins(events))
        return np.reshape(counts, (-1, 2)).T / weights.sum()

    def covariance(self, events: Events, variances: Floats) -> Floats:
        """Of the bins' sums, if each event adds its variance to every bin that it is in."""
        step = 1 + len(events) // _FOR_COVARIANCE
        bins = np.stack(self.bins(events.take(np.arange(0, len(events), step))), axis=1)
        rows, shape = np.arange(0, bins.size + 1, bins.shape[1]), (len(bins), self.starts[-1])
        member = sparse.csr_array((np.ones(bins.size), bins.ravel(), rows), shape)
        return step * (member.T @ member.multiply(variances[::step, None])).toarray()


class _Misfit:
    """The chi-square of data against the prediction, as a linear model about some pulls."""

    def __init__(self, data: Events, prediction: Prediction) -> None:
        self.prediction, self.histograms, self.events = prediction, _Histograms(data), len(data)
        self.observed = self.histograms.halves(data).sum(axis=0)
        self.data_covariance = self.histograms.covariance(
            data, np.full(len(data), len(data) ** -2.0)
        )
        self.slopes = np.zeros((2, len(prediction.nuisances), len(self.observed)))  # up and down
        self.rate_slopes = np.zeros(self.slopes.shape[:2])

    def linearise(self, pulls: Floats, template: Events, reaches: dict[int, float]) -> None:
        """Take the slopes of some nuisances anew, each over its reach on either side."""
        central, sizes = self.histograms.halves(template), np.abs(template.each_weight)
        sizes = sizes / template.each_weight.sum()
        # The data's variance is taken half from each sample, as either may lack a bin near an edge.
        covariance = self.data_covariance / 2 + self.histograms.covariance(
            template, sizes / (2 * self.events) + sizes**2
        )
        precision = np.linalg.inv(covariance + np.eye(len(covariance)) / self.events**2)
        # The normalisation is free, so a difference along the template's own shape says nothing.
        along = precision @ central.sum(axis=0)
        self.precision = precision - np.outer(along, along) / (central.sum(axis=0) @ along)
        for place, reach in reaches.items():
            for side, step in enumerate((reach, -reach)):
                varied = self.prediction.at(pulls + step * (np.arange(len(pulls)) == place))
                even, odd = self.histograms.halves(varied) - central
                # The two halves differ by the simulation's noise, which must constrain nothing.
                whole, noise = (x @ self.precision @ x for x in (even + odd, even - odd))
                self.slopes[side, place] = (
                    (even + odd) / step * max(0, 1 - 1.5 * noise / (whole or 1))
                )
                rate = float(varied.each_weight.sum() / template.each_weight.sum())
                self.rate_slopes[side, place] = np.log(max(rate, 1e-9)) / step

    def residual(self, template: Events) -> Floats:
        return self.observed - self.histograms.halves(template).sum(axis=0)

    def value(self, pulls: Floats, residual: Floats) -> float:
        return float(residual @ self.precision @ residual + pulls @ pulls)

    def step(self, pulls: Floats, residual: Floats) -> tuple[Floats, Floats]:
        """Gauss and Newton's, with the covariance. Each nuisance takes the side that gains more."""
        gains = (self.slopes @ self.precision @ residual - pulls) * [[1], [-1]]
        slope = self.slopes[gains.argmax(axis=0), np.arange(len(pulls))]
        covariance = np.linalg.inv(slope @ self.precision @ slope.T + np.eye(len(pulls)))
        return covariance @ (slope @ self.precision @ residual - pulls), covariance


def fit_nuisances(data: Events, prediction: Prediction, nominal: Events) -> NuisanceFit:
    """Least squares with unit Gaussian constraints."""
    misfit, template = _Misfit(data, prediction), nominal
    pulls = anchors = np.zeros(len(prediction.nuisances))
    misfit.linearise(pulls, template, dict.fromkeys(range(len(pulls)), 1.0))
    residual = misfit.residual(template)
    for _ in range(_STEPS):
        step, covariance = misfit.step(pulls, residual)
        errors = np.sqrt(np.diag(covariance))
        while (np.abs(step) > _SETTLED * errors).any():
            tried = np.clip(pulls + step, -LARGEST_PULL, LARGEST_PULL)
            moved = prediction.at(tried)
            if misfit.value(tried, left := misfit.residual(moved)) < misfit.value(pulls, residual):
                pulls, template, residual = tried, moved, left
                break
            step = step / 3
        else:
            break
        # A sharp edge responds far from linearly, so slopes from far away mislead.
        is_stale = np.abs(pulls - anchors) > np.maximum(0.3, 3 * errors)
        if is_stale.any():
            reaches = np.clip(2 * errors, 0.2, 1)
            misfit.linearise(
                pulls, template, {int(x): reaches[x] for x in np.flatnonzero(is_stale)}
            )
            anchors = np.where(is_stale, pulls, anchors)
    rates = misfit.rate_slopes
    steeper = rates[np.abs(rates).argmax(axis=0), np.arange(len(pulls))]
    return NuisanceFit(pulls, misfit.step(pulls, residual)[1], steeper, template)
