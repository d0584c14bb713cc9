"""How every verb reads its samples: with the weight rule, without bookkeeping, on one grid."""

from collections.abc import Callable, Mapping, Sequence

from lookeverywhere.errors import InputError, refuse_options
from lookeverywhere.events import Events
from lookeverywhere.files.reader import (
    Adjust,
    Names,
    Weights,
    read_samples,
    shared_features,
    split_names,
)
from lookeverywhere.files.sources import Input, Source, open_input
from lookeverywhere.files.table import folded, listing
from lookeverywhere.samples.labels import is_bookkeeping, is_counter
from lookeverywhere.samples.rounding import on_common_grids
from lookeverywhere.samples.weights import weight_candidates, weights_of, without_zero_weights


class Samples:
    """Opened samples by role, with their weights and features.

    The default features are the shared numeric columns, less weights, labels and event numbers.
    Only their values give some event numbers away, so the first read settles `features`.
    """

    def __init__(
        self,
        sources: Mapping[str, Source | Input],
        weights: Mapping[str, Weights],
        features: Names,
        exclude: Names,
        where: str | None,
        also: Sequence[str],
        fewest: int = 0,
        visible: Callable[[Events], Events] = lambda sample: sample,
    ) -> None:
        self._fewest, self._visible = fewest, visible
        self._inputs = {role: open_input(source, role) for role, source in sources.items()}
        self._where, self._also, self._is_settled = where, also, features is not None
        self.features, self.notes = split_names(features), list[str]()  # on the columns left out
        self._weights = {
            role: weights_of(one, role, weights.get(role), [*self.features, *also])
            for role, one in self._inputs.items()
        }
        self.weight_names = {folded(x) for x in self._weights.values() if isinstance(x, str)}
        if features is not None:
            refuse_options("a given list of features", exclude=exclude)
            return
        named = {folded(name) for name in (*split_names(exclude), *also)} | self.weight_names
        every = dict.fromkeys(x for one in self._inputs.values() for x in weight_candidates(one))
        self._bookkeeping = [x for x in every if is_bookkeeping(x) and folded(x) not in named]
        self.features, unused = shared_features(
            self._inputs, self._weights, [*split_names(exclude), *self._bookkeeping], also
        )
        self.notes = [note for own in unused.values() for note in own]

    def read(self, adjust: Adjust | None, extra: Sequence[str] = ()) -> list[Events]:
        samples = read_samples(
            self._inputs,
            features=self.features,
            where=self._where,
            weights=self._weights,
            also=[*self._also, *extra],
            fewest=None,
            adjust=adjust,
        )
        samples = [one.checked(self._fewest) for one in (self._visible(samples[0]), *samples[1:])]
        return samples if self._is_settled else self._without_counters(samples)

    def _without_counters(self, samples: list[Events]) -> list[Events]:
        names = samples[0].names[: len(self.features)]
        counters = [x for x in names if any(is_counter(one.columns[x]) for one in samples)]
        counters = counters if len(counters) < len(names) else []
        self.features, self._is_settled = [x for x in names if x not in counters], True
        if left_out := self._bookkeeping + counters:
            self.notes.append(
                f"Left out {listing(left_out)}, as weights, labels or event numbers. To use one as "
                "a feature, list it in features."
            )
        return [one.only([x for x in one.names if x not in counters]) for one in samples]


def load_samples(
    sources: Mapping[str, Source | Input],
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
    opened = Samples(sources, weights, features, exclude, where, also, fewest, visible)
    needs_grids = adjust is None and len(sources) > 1
    samples = on_common_grids(opened.read, alike) if needs_grids else opened.read(adjust)
    if twice := [name for name in samples[0].names if folded(name) in opened.weight_names]:
        raise InputError(
            f"Column '{twice[0]}' holds the weights, so it cannot be a feature too. Leave it out "
            "of the features, or give 1 as the weights."
        )
    samples[0] = samples[0].noting(*opened.notes)
    return [without_zero_weights(sample, fewest) for sample in samples]
