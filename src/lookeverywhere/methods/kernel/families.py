"""Which families a search tests, and their shares of the global p-value."""

import math
from collections.abc import Iterator
from itertools import combinations

from lookeverywhere.methods.kernel.directions import Outskirts
from lookeverywhere.methods.kernel.family import Family, Setting
from lookeverywhere.methods.kernel.moments import MomentMixture
from lookeverywhere.methods.kernel.profiles import MAX_AXES
from lookeverywhere.methods.kernel.regions import Regions, View
from lookeverywhere.methods.kernel.ridges import best_ridge
from lookeverywhere.methods.kernel.screening import promising_subsets, subset_share
from lookeverywhere.methods.kernel.smooth import Smooth

MOST_JOINT_FEATURES = 5
# Each family's share, and the number of features that it needs.
_SHARES = {
    "boxes": (0.56, 1),
    "smooth": (0.27, 1),
    "ridge": (0.09, 2),
    "direction": (0.06, 3),
    "distance": (0.02, 3),
}
_COMPACT_SHARES = {"boxes": (0.92, 1), "ridge": (0.08, 2)}


def find_families(setting: Setting, *, compact_only: bool) -> list[Family]:
    """Those whose statistic was worth computing. Leaving one out can only raise the p-value."""
    table = _COMPACT_SHARES if compact_only else _SHARES
    shares = {name: share for name, (share, least) in table.items() if len(setting.names) >= least}
    log_shares = {name: math.log(share / sum(shares.values())) for name, share in shares.items()}
    families: list[Family] = [_boxes(setting, log_shares["boxes"])]
    if "smooth" in shares:
        mixture = MomentMixture.build(setting.grid, setting.sample, setting.pool.data_share)
        families += [Smooth(setting, log_shares["smooth"], mixture)] if mixture else []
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
        yield "distance", outskirts.distance()
