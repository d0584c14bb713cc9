"""False alarms from `train` to `significance`, when the signal is the background reweighted."""

import numpy as np
import pandas as pd
from common import print_table

import lookeverywhere as le

TRAININGS, EXPERIMENTS, EVENTS = 100, 20, 4000


def events(count, rng):
    return pd.DataFrame(rng.normal(size=(count, 13)), columns=list("abcdefghijklm"))


def experiments(seed):
    """Per background-only experiment: its p-value, and whether its limit covers a true signal."""
    rng = np.random.default_rng(seed)
    background = events(EVENTS, rng)
    signal = background.assign(weight=np.exp(0.05 * background.a))[1:].sample(
        frac=1, random_state=rng
    )
    training = le.train("dnn", background, signal, rng=rng, jobs=1)
    scores = training.background_scores, training.signal_scores
    model = {"background_yield": EVENTS, "signal_yield": 5, "alternative": "replacement", "jobs": 1}
    for _ in range(EXPERIMENTS):
        null = training.score(events(rng.poisson(EVENTS), rng))
        shifted = events(rng.poisson(EVENTS + 5), rng)
        true = training.score(shifted.assign(a=shifted.a + 0.05))
        limit = le.significance(*scores, observed=true, limit=True, **model).limit
        yield le.significance(*scores, observed=null, **model).pvalue, limit.observed < 1


if __name__ == "__main__":
    outcomes = np.array([list(experiments(seed)) for seed in range(TRAININGS)])
    hits = {f"p <= {level}": outcomes[..., 0] <= level for level in (0.05, 0.01, 0.00135)}
    hits["the true signal is excluded"] = outcomes[..., 1] > 0
    # The experiments of one training share its templates, so the error comes from the trainings.
    rows = [
        (name, one.mean(), one.mean(axis=1).std(ddof=1) / np.sqrt(TRAININGS))
        for name, one in hits.items()
    ]
    print_table("A shuffled, reweighted training sample", ("", "Share", "Error"), rows)
