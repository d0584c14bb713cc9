"""ZH production in an effective field theory against the Standard Model, with a VAE.

The third study of Khosa, Sanz and Soughton, arXiv:2203.03669. The network sees the Standard
Model alone; the EFT sample enters only as the template of the test.
"""

from toy_collisions import command_line, zh_samples

import lookeverywhere as le

SM_FB, EFT_FB, LUMINOSITY = 14.009, 17.125, 14.0

options = command_line(__doc__, "zh_vae")
standard_model, eft = options.files or zh_samples()

training = le.train(
    "vae",
    standard_model,
    eft,
    bootstrap=options.bootstrap,
    background_yield=SM_FB * LUMINOSITY,
    signal_yield=EFT_FB * LUMINOSITY,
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
