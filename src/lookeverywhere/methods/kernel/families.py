"""Which families a search tests, and their shares of the global p-value."""

import math
from collections.abc import Iterator
from itertools import combinations

from lookeverywhere.methods.kernel.directions import Outskirts
from lookeverywhere.methods.kernel.family import Family, Setting
from lookeverywhere.methods.kernel.moments import MomentMixture
from lookeverywhere.methods.kernel.monomials import MOMENTS, PATTERNS
from lookeverywhere.methods.kernel.profiles import MAX_AXES
from lookeverywhere.methods.kernel.regions import Regions, View
from lookeverywhere.methods.kernel.ridges import best_ridge
from lookeverywhere.methods.kernel.screening import promising_subsets, subset_share
from lookeverywhere.methods.kernel.smooth import Smooth

MOST_FEATURES = 100
MOST_JOINT_FEATURES = 5
# Each family's share, and the numbers of features for which it is tested.
_SHARES = {
    "boxes": (0.56, range(1, MOST_FEATURES + 1)),
    "moments": (0.215, range(1, MOST_FEATURES + 1)),
    "patterns": (0.085, range(1, 31)),
    "ridge": (0.075, range(2, MOST_FEATURES + 1)),
    "direction": (0.05, range(3, MOST_FEATURES + 1)),
    "distance": (0.015, range(3, 31)),
}
_COMPACT_SHARES = {
    "boxes": (0.92, range(1, MOST_FEATURES + 1)),
    "ridge": (0.08, range(2, MOST_FEATURES + 1)),
}


def find_families(setting: Setting, *, compact_only: bool) -> list[Family]:
    """Those whose statistic was worth computing. Leaving one out can only raise the p-value."""
    table = _COMPACT_SHARES if compact_only else _SHARES
    shares = {
        name: share for name, (share, counts) in table.items() if len(setting.names) in counts
    }
    log_shares = {name: math.log(share / sum(shares.values())) for name, share in shares.items()}
    families: list[Family] = [_boxes(setting, log_shares["boxes"])]
    for basis in (each for each in (MOMENTS, PATTERNS) if each.name in shares):
        mixture = MomentMixture.build(setting.grid, setting.sample, setting.pool.data_share, basis)
        if mixture:
            families.append(Smooth(setting, log_shares[basis.name], mixture, basis.name))
    for name, view in _views(setting, set(shares), compact_only):
        # A generous guess at the view's evidence, since its search only tried plain bands.
        if view and 0.7 * view.squared_significance + view.log_prior + log_shares[name] > 3 + max(
            0.0, *(family.log_evidence for family in families)
        ):
            families.append(Regions.of_view(setting, log_shares[name], view))
    return families


def _boxes(setting: Setting, log_share: float) -> Regions:
    count = len(setting.names)
    if count > MOST_JOINT_FEATURES:
        finalists = (
            Regions.of_features(setting, log_share + math.log(subset_share(len(x), count)), {x: 1})
            for x in promising_subsets(setting)
        )
        return max(finalists, key=lambda family: family.log_evidence)
    shares = {
        subset: subset_share(size, count)
        for size in range(1, MAX_AXES + 1)
        for subset in combinations(range(count), size)
    }
    return Regions.of_features(setting, log_share, shares)


def _views(
    setting: Setting, names: set[str], compact_only: bool
) -> Iterator[tuple[str, View | None]]:
    if "ridge" in names:
        yield "ridge", best_ridge(setting, diagonal_only=compact_only)
    if "direction" in names:
        outskirts = Outskirts(setting)
        yield "direction", outskirts.direction()
        if "distance" in names:
            yield "distance", outskirts.distance()
