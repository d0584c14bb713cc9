"""Small generated stand-ins for the samples of arXiv:2203.03669. They imitate, not simulate."""

import argparse
from pathlib import Path

import numpy as np


def jet_images(jets, prongs, rng):
    """25 x 25 images of jets whose 30 particles gather around `prongs` directions."""
    directions = rng.normal(0, 3, (jets, prongs, 2))
    directions -= directions.mean(axis=1, keepdims=True)
    jet = np.arange(jets)[:, None]
    widths = rng.gamma(3, 0.6, (jets, 1, 1))
    offsets = widths * rng.laplace(size=(jets, 30, 2))
    places = directions[jet, rng.integers(prongs, size=(jets, 30))] + offsets
    rows, columns = np.moveaxis(np.clip(places + 12.5, 0, 24).astype(int), 2, 0)
    images = np.zeros((jets, 25, 25), np.float32)
    np.add.at(images, (jet, rows, columns), rng.exponential(size=(jets, 30)))
    return images


def zh_samples(events=20_000):
    """The Standard Model and an EFT."""
    rng = np.random.default_rng(0)
    return zh_events(events, rng, eft=False), zh_events(events, rng, eft=True)


def zh_events(events, rng, *, eft):
    """ZH kinematics in GeV. The EFT's weights favour a high mass of the pair."""
    mass = 216 * (1 + rng.pareto(5, events) * 2)
    momentum = np.sqrt(mass**2 - 216**2) / 2
    pt = momentum * np.sqrt(1 - rng.uniform(-1, 1, events) ** 2)
    sample = {
        "pt_h": np.abs(pt + rng.normal(0, 15, events)),
        "pt_z": np.abs(pt + rng.normal(0, 15, events)),
        "pt_l1": 30 + pt * rng.uniform(0.5, 1, events),
        "mt_zh": np.hypot(pt, 125) + np.hypot(pt, 91),
        "dr_ll": 2 * np.arctan2(91, pt) * rng.normal(1, 0.1, events),
        "eta_h": rng.normal(0, 1.8, events),
    }
    if eft:
        sample["weight"] = (1 + np.minimum(mass / 1100, 2.5) ** 2) ** 2
    return sample


def command_line(description, out):
    """The options that the three studies share."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("files", nargs="*", help="background and signal; default: generated")
    parser.add_argument("--out", type=Path, default=Path(out), help=f"default: {out}")
    parser.add_argument("--bootstrap", type=int, help="retrain this many times")
    options = parser.parse_args()
    if len(options.files) not in (0, 2):
        parser.error("give a background file and a signal file, or neither")
    return options
