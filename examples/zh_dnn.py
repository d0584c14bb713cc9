"""ZH production in an effective field theory against the Standard Model, with a DNN.

The second study of Khosa, Sanz and Soughton, arXiv:2203.03669: a classifier of the two theories.
"""

from toy_collisions import command_line, zh_samples

import lookeverywhere as le

SM_FB, EFT_FB, LUMINOSITY = 14.009, 17.125, 14.0


def zh_study(model, description):
    options = command_line(description, f"zh_{model}")
    standard_model, eft = options.files or zh_samples()

    training = le.train(
        model,
        standard_model,
        eft,
        bootstrap=options.bootstrap,
        background_yield=SM_FB * LUMINOSITY,
        signal_yield=(EFT_FB - SM_FB) * LUMINOSITY,
        alternative="replacement",
        rng=0,
        out=options.out / "training",
    )
    result = le.significance(
        training.background_scores,
        training.signal_scores,
        background_cross_section=SM_FB,
        signal_cross_section=EFT_FB,
        luminosity=LUMINOSITY,
        alternative="replacement",
        rng=0,
        out=options.out,
    )
    print(training, result, f"The plot: {options.out / 'luminosity.pdf'}", sep="\n\n")


if __name__ == "__main__":
    zh_study("dnn", __doc__)
