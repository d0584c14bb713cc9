"""Top jets on a QCD background: from jet images to the significance against luminosity.

The first study of Khosa, Sanz and Soughton, arXiv:2203.03669, with sharp and with smeared images.
"""

import numpy as np
from toy_collisions import command_line, jet_images

import lookeverywhere as le

QCD_FB, TOP_FB, LUMINOSITY = 48829.2, 53.1684, 10.0

options = command_line(__doc__, "top_tagging_cnn")
rng = np.random.default_rng(0)
qcd, top = options.files or (jet_images(1500, 1, rng), jet_images(1500, 3, rng))

for smear in (0, 0.25, 0.5):
    out = options.out / f"smear_{smear}"
    training = le.train(
        "cnn",
        qcd,
        top,
        smear=smear,
        epochs=20 if options.files else 3,
        bootstrap=options.bootstrap,
        background_yield=QCD_FB * LUMINOSITY,
        signal_yield=TOP_FB * LUMINOSITY,
        rng=0,
        out=out / "training",
    )
    le.significance(
        training.background_scores,
        training.signal_scores,
        background_cross_section=QCD_FB,
        signal_cross_section=TOP_FB,
        luminosity=LUMINOSITY,
        rng=0,
        out=out,
    )
    print(f"Smeared by {smear} pixels. {training}\n\nThe plot: {out / 'luminosity.pdf'}\n")
