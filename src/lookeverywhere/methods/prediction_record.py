"""Record a fitted prediction for the summary and the report."""

from collections.abc import Sequence

import numpy as np

from lookeverywhere.arrays import Floats
from lookeverywhere.events import Events
from lookeverywhere.methods.conclusion import Conclusion
from lookeverywhere.results.prediction import FittedPrediction, Pull, Stack
from lookeverywhere.samples.prediction import Prediction


def fitted_prediction(
    conclusion: Conclusion, prediction: Prediction | None, edges: dict[str, Floats]
) -> FittedPrediction:
    """`edges` has the bins of the features to show."""
    searcher, template, fit = conclusion.searcher, conclusion.trial.template, conclusion.fit
    names = [one.name for one in prediction.processes] if prediction else ["template"]
    process = prediction.process_of(template) if prediction else np.zeros(len(template), int)

    def weights_of(events: Events) -> Floats:
        scale = 1.0 if conclusion.rate else len(searcher.data) / events.each_weight.sum()
        return scale * events.each_weight

    weights, pulls, nominal = weights_of(template), [], None
    varied: Sequence[Events] = ()
    if fit is not None and prediction is not None:
        profile, errors = conclusion.profile, np.sqrt(np.diag(fit.covariance))
        costs = np.zeros(len(errors)) if profile is None else profile.costs
        pulls = list(
            map(Pull, prediction.nuisances, fit.pulls.tolist(), errors.tolist(), costs.tolist())
        )
        if profile is not None:
            nominal = searcher(prediction.nominal, " without nuisances").significance
        varied = [prediction.at(fit.pulls + step) for step in np.linalg.cholesky(fit.covariance).T]

    def stack(feature: str, edges: Floats) -> Stack:
        def counts(events: Events, weights: Floats | None) -> Floats:
            return np.histogram(events.columns[feature], edges, weights=weights)[0].astype(float)

        total = counts(template, weights)
        shifts = [counts(one, weights_of(one)) - total for one in varied]
        parts = {
            name: counts(template, weights * (process == place)) for place, name in enumerate(names)
        }
        errors = np.sqrt(counts(template, weights**2) + sum(shift**2 for shift in shifts))
        return Stack(feature, edges, counts(searcher.data, None), parts, errors)

    return FittedPrediction(
        yields=dict(zip(names, np.bincount(process, weights, len(names)).tolist(), strict=True)),
        pulls=tuple(pulls),
        nominal_significance=nominal,
        rate=conclusion.rate,
        stacks=tuple(map(stack, edges, edges.values())),
    )
