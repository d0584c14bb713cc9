"""One training: split the events, fit the network, and measure it on the held-out ones."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.metrics import roc_curve

from lookeverywhere.arrays import Array, Floats, Ints
from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.training.twins import twins_of

Scores = dict[str, Floats]  # the column "score" and, if weighted, "weight"


@dataclass(frozen=True)
class Training:
    """What is the same in every retraining."""

    estimator: Any
    samples: dict[str, Events]  # "background", then "signal" if there is one
    held_out: float
    test: Callable[..., Any] | None  # `significance`, with the yields and the alternative
    twins: Ints | None  # for each signal event, the same event in the background, or -1

    @classmethod
    def of(
        cls,
        estimator: Any,
        samples: dict[str, Events],
        held_out: float,
        test: Callable[..., Any] | None,
    ) -> Self:
        twins = (
            twins_of(samples["signal"], samples["background"]) if is_classifier(estimator) else None
        )
        return cls(estimator, samples, held_out, test, twins)

    def new_model(self, rng: np.random.Generator) -> Any:
        return clone(self.estimator).set_params(random_state=int(rng.integers(2**53)))

    def fit(self, model: Any, rng: np.random.Generator) -> dict[str, Ints]:
        """Fit `model` on a fresh split, and return each sample's held-out events."""
        seed = rng.integers(2**53)
        trained: dict[str, Ints] = {}
        held_out: dict[str, Ints] = {}
        for role, sample in self.samples.items():
            if role == "signal" and self.twins is None:
                held_out[role] = np.arange(len(sample))
            else:
                trained[role], held_out[role] = self._split(
                    sample, seed, held_out.get("background")
                )
        inputs = np.concatenate([self.samples[role].matrix()[at] for role, at in trained.items()])
        weights = [_training_weights(self.samples[role], at) for role, at in trained.items()]
        labels = np.repeat(np.arange(len(weights)), [len(one) for one in weights])
        model.fit(inputs, labels if is_classifier(model) else None, np.concatenate(weights))
        return held_out

    def _split(self, sample: Events, seed: Any, held_background: Ints | None) -> tuple[Ints, Ints]:
        order = np.random.default_rng(seed).permutation(len(sample))
        is_held = np.arange(len(order)) < round(self.held_out * len(order))
        if held_background is not None and self.twins is not None:
            # The network remembers an event that it trained on, in whichever sample it returns.
            twins = self.twins[order]
            is_held = np.where(twins < 0, is_held, np.isin(twins, held_background))
        held_out, trained = np.sort(order[is_held]), order[~is_held]
        for part in (trained, held_out):
            if len(part) < 2 or (sample.weights is not None and sample.weights[part].sum() <= 0):
                raise InputError(
                    f"{sample.source} has too few events of positive weight to hold out a fraction "
                    f"of {self.held_out} and train on the rest. Give more events."
                )
        return trained, held_out

    def scores(self, model: Any, held_out: Mapping[str, Ints]) -> dict[str, Scores]:
        scores = {}
        for role, at in held_out.items():
            inputs, weights = self.samples[role].matrix(), self.samples[role].weights
            scores[role] = {"score": scores_of(model, inputs[at])}
            if weights is not None:  # scaled, so that they still add up to the sample's yield
                scores[role]["weight"] = weights[at] * (weights.sum() / weights[at].sum())
        return scores

    def figures(self, scores: Mapping[str, Scores]) -> dict[str, float]:
        """The fields of `TrainingResult` that say how well the scores separate."""
        if "signal" not in scores:
            return {}
        roc = efficiencies(scores)
        figures = {"auc": float(np.trapezoid(roc["signal"], roc["background"]))}
        if self.test is not None:
            test = self.test(scores["background"], scores["signal"])
            figures["expected_significance"] = test.expected_significance
            figures["known_templates_significance"] = test.llr.expected
        return figures


@dataclass(frozen=True)
class Retraining:
    """A toy that gives a fresh training's figures, followed by its densities."""

    training: Training
    edges: Floats

    def __call__(self, index: int, rng: np.random.Generator) -> Floats:
        model = self.training.new_model(rng)
        scores = self.training.scores(model, self.training.fit(model, rng))
        figures = self.training.figures(scores)
        return np.hstack([*figures.values(), *densities(scores, self.edges).values()])


def scores_of(model: Any, inputs: Array) -> Floats:
    """The signal's probability, or the reconstruction error."""
    if is_classifier(model):
        return model.predict_proba(inputs)[:, 1]
    return model.reconstruction_error(inputs)


def efficiencies(scores: Mapping[str, Scores]) -> dict[str, Floats]:
    """The ROC curve: the share of each sample above each cut on the score."""
    background, signal = scores["background"], scores["signal"]
    curve = roc_curve(
        np.repeat([0, 1], [len(background["score"]), len(signal["score"])]),
        np.concatenate([background["score"], signal["score"]]),
        sample_weight=np.concatenate([_weights(background), _weights(signal)]),
    )
    return {"background": curve[0], "signal": curve[1]}


def densities(scores: Mapping[str, Scores], edges: Floats) -> dict[str, Floats]:
    """Each sample's density, with the scores beyond the edges in the end bins."""
    return {
        f"{role}_density": np.histogram(
            one["score"].clip(edges[0], edges[-1]), edges, weights=_weights(one), density=True
        )[0]
        for role, one in scores.items()
    }


def _weights(scores: Scores) -> Floats:
    return scores.get("weight", np.ones(len(scores["score"])))


def _training_weights(sample: Events, at: Ints) -> Floats:
    """Weights that add up to 1, so that both classes count alike.

    A negative weight would reward a wrong answer without limit, so its magnitude is taken.
    """
    weights = np.ones(len(at)) if sample.weights is None else np.abs(sample.weights[at])
    return weights / weights.sum()
