"""Generated backgrounds without a resonance, about one window from -0.5 to 0.5."""

import numpy as np
from scipy import special, stats


def falling(rng, events, reach):
    """Masses out to `reach` widths on either side of the window, falling by e in 1.5 widths."""
    end = reach + 0.5
    return stats.truncexpon.rvs(2 * end / 1.5, -end, 1.5, size=events, random_state=rng)


def two_features(mass, rng, first_shift=0, second_shift=0):
    """One bell-shaped feature, and one with a sharp edge and a long tail. Both have width 1."""
    first, second = rng.normal(size=len(mass)), rng.gamma(2, size=len(mass)) / np.sqrt(2)
    return {"mass": mass, "x": first + first_shift, "y": second + second_shift}


def drifting(shape):
    def sample(strength, rng):
        mass = falling(rng, 20_000, reach=1)
        shift = strength * shape(mass, rng)
        return two_features(mass, rng, shift, shift)

    return sample


def tied(_strength, rng, events=20_000):
    undefined = np.where(rng.random(events) < 0.4, -999, rng.normal(size=events))
    return {"mass": falling(rng, events, reach=1), "jets": rng.poisson(2, events), "x": undefined}


def mixture(strength, rng):
    """Two populations six of their widths apart, whose log-odds change by `strength` a width."""
    sample = two_features(falling(rng, 100_000, reach=2), rng)
    sample["x"] += 6 * (rng.random(100_000) < special.expit(strength * sample["mass"]))
    return sample


def swell(strength, rng):
    """One of the two features, at random, raised over a Gaussian of 1.2 widths."""
    mass = falling(rng, 100_000, reach=2)
    return two_features(
        mass, rng, *rng.permutation([strength, 0])[:, None] * np.exp(-(mass**2) / 2.88)
    )


def turn_on(strength, rng):
    """An efficiency that rises over `strength` widths, somewhere under or in the window."""
    mass = falling(rng, 300_000, reach=2)
    efficiency = special.ndtr((mass - rng.uniform(-1.5, 0.25)) / strength)
    return two_features(mass[rng.random(len(mass)) < efficiency], rng)


def sparse(strength, rng):
    """`strength` events are expected in the window."""
    share = (np.exp(1 / 3) - np.exp(-1 / 3)) / (np.exp(3) - np.exp(-3))
    return two_features(falling(rng, rng.poisson(strength / share), reach=4), rng)


def moving_peak(strength, rng, events=100_000):
    """In the share `strength` of the events, pt is half the mass to 2 %. A width is 0.4."""
    mass = 2.9 + rng.exponential(0.5, events)
    is_moving = rng.random(events) < strength
    pt = np.where(is_moving, mass / 2 * rng.normal(1, 0.02, events), rng.exponential(1, events))
    return {"mass": (mass - 3.5) / 0.4, "pt": pt}


def two_triggers(strength, rng):
    """A prescaled trigger keeps 30 %. Another turns on over `strength` widths, with long tails."""
    mass = falling(rng, 300_000, reach=2)
    rise = (mass - rng.uniform(-1, 1)) / strength
    efficiency = 0.65 + 0.35 * rise / np.sqrt(1 + rise**2)
    return two_features(mass[rng.random(len(mass)) < efficiency], rng)


def breathing(strength, rng):
    """The spread of one feature swings by the share `strength`, with a period of six widths."""
    sample = two_features(falling(rng, 100_000, reach=2), rng)
    sample["x"] *= 1 + strength * np.cos(2 * np.pi * (sample["mass"] - rng.uniform(-0.5, 0.5)) / 6)
    return sample


def falling_ridge(strength, rng):
    """In the share `strength` of the events, x falls along a bent line with Laplace's tails."""
    sample = two_features(mass := falling(rng, 100_000, reach=2), rng)
    ridge = rng.laplace(0.8 - 0.45 * mass + 0.03 * mass**2, 0.06)
    return sample | {"x": np.where(rng.random(len(mass)) < strength, ridge, sample["x"])}


# By name: the generator and its strengths. Those of a drift are in standard deviations.
DRIFTS = {
    "none, tied features": (tied, [0]),
    "linear": (drifting(lambda mass, rng: mass), [0.2, 0.6, 2.0]),
    "curved": (
        drifting(lambda mass, rng: (mass - rng.uniform(-1.5, 1.5)) ** 2),
        [0.02, 0.035, 0.08],
    ),
    "curved about the window": (drifting(lambda mass, rng: mass**2), [0.02, 0.035, 0.05]),
    "threshold": (drifting(lambda mass, rng: mass > rng.uniform(-0.5, 0.5)), [0.15, 0.3, 0.6]),
}
SHAPES = {
    "threshold against a drift": (
        drifting(lambda mass, rng: (mass > rng.uniform(-0.5, 0.5)) - mass / 2),
        [0.3],
    ),
    "mixture": (mixture, [1.0]),
    "swell": (swell, [0.6, 1.0]),
    "turn-on": (turn_on, [0.4]),
    "sparse": (sparse, [2, 8]),
    "moving peak": (moving_peak, [0.015]),
    "two triggers": (two_triggers, [0.2]),
}
# Too weak or too sharp to fail closure, so only the checks stand in their way.
HARDEST = {
    "swell": (swell, [0.3]),
    "turn-on": (turn_on, [0.1]),
    "moving peak": (moving_peak, [0.007]),
}
# No constant of the checks was set on these.
UNTUNED = {
    "breathing": (breathing, [0.1]),
    "falling ridge": (falling_ridge, [0.012]),
}
