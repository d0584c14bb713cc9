"""How well `train` separates the public jet-image and ZH samples, with its default settings."""

from common import data_folder, print_table

import lookeverywhere as le

ZH = {"background_yield": 14.009 * 14, "signal_yield": 3.116 * 14, "alternative": "replacement"}


def tagging(smear):
    images = (data_folder() / f"jets/{name}_images.npz" for name in ("qcd", "top"))
    return float(smear), le.train("cnn", *images, smear=smear, rng=0).auc


def zh(model):
    samples = (data_folder() / f"zh/{name}.parquet" for name in ("sm", "eft"))
    training = le.train(model, *samples, bootstrap=10, rng=0, **ZH)
    test = le.significance(training.background_scores, training.signal_scores, rng=0, **ZH)
    figures = (
        "{:.2f} ({mean:.2f} +- {std:.2f})".format(getattr(training, name), **training.spread[name])
        for name in ("expected_significance", "known_templates_significance")
    )
    return model.upper(), training.auc, *figures, test.baselines["counting_asimov"]


if __name__ == "__main__":
    print_table(
        "ZH at 14/fb: expected significance (mean and standard deviation of 10 retrainings)",
        ("Model", "AUC", "With the simulation's statistics", "Templates known", "Counting alone"),
        map(zh, ("dnn", "vae")),
    )
    print_table(
        "Top against QCD jets", ("Smearing (pixels)", "Held-out AUC"), map(tagging, (0, 0.5))
    )
