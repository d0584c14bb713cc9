"""How every verb reads its samples: with the weight rule, without bookkeeping, on one grid."""

from collections.abc import Callable, Mapping, Sequence

from lookeverywhere.errors import InputError
from lookeverywhere.events import Events
from lookeverywhere.files.reader import (
    Adjust,
    Names,
    Source,
    Weights,
    read_samples,
    split_names,
)
from lookeverywhere.files.table import folded, listing
from lookeverywhere.samples.labels import is_bookkeeping, is_counter
from lookeverywhere.samples.rounding import on_common_grids
from lookeverywhere.samples.weights import weight_candidates, weights_of, without_zero_weights


def load_samples(
    sources: Mapping[str, Source],
    weights: Mapping[str, Weights],
    features: Names = None,
    exclude: Names = None,
    where: str | None = None,
    *,
    also: Sequence[str] = (),
    fewest: int = 2,
    alike: bool = False,
    adjust: Adjust | None = None,
    visible: Callable[[Events], Events] = lambda sample: sample,
) -> list[Events]:
    """A sample for each role. `alike` says that two samples have one distribution if all is well.

    With `adjust`, the caller matches the grids. `visible` hides events of the first sample before
    any check can count them. The other options are those of `read_samples`.
    """
    columns = {role: weight_candidates(source, role) for role, source in sources.items()}
    asked_for = [*split_names(features), *also]
    weights = {
        role: weights_of(source, role, weights.get(role), columns[role], asked_for)
        for role, source in sources.items()
    }
    weight_names = {folded(one) for one in weights.values() if isinstance(one, str)}
    left_out: list[str] = []
    if features is None:
        named = {folded(name) for name in (*split_names(exclude), *also)}
        every = dict.fromkeys(name for one in columns.values() for name in one)
        left_out = [name for name in every if is_bookkeeping(name) and folded(name) not in named]
        exclude = [*split_names(exclude), *left_out]

    def read(adjust: Adjust, extra: Sequence[str] = ()) -> list[Events]:
        samples = read_samples(
            sources,
            features=features,
            exclude=exclude,
            where=where,
            weights=weights,
            also=[*also, *extra],
            fewest=None,
            adjust=adjust,
        )
        return [sample.checked(fewest) for sample in (visible(samples[0]), *samples[1:])]

    samples = on_common_grids(read, alike) if adjust is None else read(adjust)
    names = samples[0].names
    if twice := [name for name in names if folded(name) in weight_names]:
        raise InputError(
            f"Column '{twice[0]}' holds the weights, so it cannot be a feature too. Leave it out "
            "of the features, or give 1 as the weights."
        )
    if features is None:
        counters = [
            name
            for name in names[: len(names) - len(also)]
            if any(is_counter(sample.columns[name]) for sample in samples)
        ]
        if len(counters) < len(names) - len(also):
            samples = [sample.only([x for x in names if x not in counters]) for sample in samples]
            left_out += counters
    if left_out := [name for name in left_out if folded(name) not in weight_names]:
        samples[0] = samples[0].noting(
            f"Left out {listing(left_out)}, as weights, labels or event numbers. To use one as a "
            "feature, list it in features."
        )
    return [without_zero_weights(sample, fewest) for sample in samples]
