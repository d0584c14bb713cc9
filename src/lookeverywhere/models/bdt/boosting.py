"""Train an ensemble: each member adds trees on its own half of the events, judged on the other."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from lookeverywhere.arrays import Array, Bools, Floats, Ints
from lookeverywhere.errors import InputError, check_count, check_positive, refuse_options
from lookeverywhere.models.bdt.binning import BinnedFeatures
from lookeverywhere.models.bdt.growing import Workspace, empty_workspace, grow_tree
from lookeverywhere.models.bdt.intrinsics import kernel
from lookeverywhere.models.bdt.prediction import Ensemble, Member
from lookeverywhere.models.bdt.sampling import Half, deal, empty_half, gather_codes
from lookeverywhere.models.bdt.stopping import has_improved, mean_loss
from lookeverywhere.models.bdt.tree import (
    BLOCK,
    LEAF,
    MAX_ODDS,
    MIN_ODDS,
    NO_LEAF,
    apply_tree,
    update_odds,
)
from lookeverywhere.simd import aligned_zeros

MAX_EVENTS = 100_000_000  # with more, the integer hessians of a histogram would get too coarse


@dataclass(frozen=True, kw_only=True)
class BoostingOptions:
    """The settings of a BDT, which `BDTClassifier` describes."""

    members: int = 10
    max_trees: int = 100
    max_leaves: int = 31
    learning_rate: float = 0.1
    min_leaf_events: int = 20
    early_stopping: bool = True
    patience: int = 10
    restore_best: bool = False

    def __post_init__(self) -> None:
        check_count("members", self.members, most=10_000)
        check_count("max_trees", self.max_trees, most=100_000)
        check_count("max_leaves", self.max_leaves, least=2, most=NO_LEAF)
        check_positive("learning_rate", self.learning_rate)
        check_count("min_leaf_events", self.min_leaf_events, most=MAX_EVENTS)
        check_count("patience", self.patience)
        for option in ("early_stopping", "restore_best"):
            if not isinstance(value := getattr(self, option), bool | np.bool_):
                raise InputError(f"{option} must be True or False, not {value!r}.")
        if not self.early_stopping:
            refuse_options("a BDT without early stopping", restore_best=bool(self.restore_best))


def fit_ensemble(
    binned: BinnedFeatures,
    is_data: Bools,
    train_rows: Ints,
    rng: np.random.Generator,
    options: BoostingOptions,
    threads: int = 1,
) -> Ensemble:
    """Train on `train_rows` alone to tell data from template.

    `is_data` has an entry for each event of `binned`. The result does not depend on `threads`.
    """
    rows = binned.check_rows(train_rows)
    if len(rows) > MAX_EVENTS:
        raise InputError(f"A BDT trains on at most {MAX_EVENTS:,} events, not {len(rows):,}.")
    marks = np.asarray(is_data, dtype=bool)[rows]
    fit = partial(_fit_members, binned.codes, rows.compress(marks), rows.compress(~marks), options)
    seeds = rng.integers(2**63, size=options.members)
    if threads == 1:
        return Ensemble(tuple(fit(seeds)), binned.edges)
    with ThreadPoolExecutor(threads) as pool:
        shares = pool.map(fit, np.array_split(seeds, min(threads, len(seeds))))
        return Ensemble(tuple(chain.from_iterable(shares)), binned.edges)


def _fit_members(
    codes: Array, data_rows: Ints, template_rows: Ints, options: BoostingOptions, seeds: Ints
) -> list[Member]:
    n_data, n_template, features = len(data_rows), len(template_rows), len(codes)
    training = empty_half(n_data - n_data // 2, n_template - n_template // 2, features)
    validation = empty_half(n_data // 2, n_template // 2, features)
    work = empty_workspace(len(training.rows), features, options.max_leaves)
    coins = np.empty(max(n_data, n_template), np.uint8)
    members = []
    for seed in seeds:
        rng = np.random.default_rng(seed)
        deal(data_rows, rng, coins, training.data_rows, validation.data_rows)
        deal(template_rows, rng, coins, training.template_rows, validation.template_rows)
        gather_codes(codes, training.rows, training.codes)
        if options.early_stopping:
            gather_codes(codes, validation.rows, validation.codes)
        members.append(boost(training, validation, work, options))
    return members


def boost(training: Half, validation: Half, work: Workspace, options: BoostingOptions) -> Member:
    """Train one member."""
    prior_odds = _prior_odds(training)
    training.odds.fill(prior_odds)
    validation.odds.fill(prior_odds)
    trees = np.zeros((options.max_trees, options.max_leaves), LEAF)
    losses = np.zeros(options.max_trees + 1)
    n_trees = _add_trees(
        training,
        validation,
        work,
        int(options.min_leaf_events),
        float(options.learning_rate),
        int(min(options.patience, options.max_trees)) if options.early_stopping else 0,
        aligned_zeros((BLOCK,), np.uint8),
        trees,
        losses,
    )
    if options.restore_best:
        n_trees = np.argmin(losses[: n_trees + 1])
    return Member(prior_odds, trees[:n_trees].copy())


def _prior_odds(half: Half) -> float:
    n_template = len(half.template_rows)
    odds = half.n_data / n_template if n_template else math.inf
    return min(max(odds, float(MIN_ODDS)), float(MAX_ODDS))


@kernel
def _add_trees(
    training: Half,
    validation: Half,
    work: Workspace,
    min_leaf_events: int,
    learning_rate: float,
    patience: int,
    block_leaves: Array,
    trees: Array,
    losses: Floats,
) -> int:
    """Fill in `trees` and count them. `losses[k]` is the validation loss after k trees.

    A `patience` of 0 turns validation off.
    """
    if patience:
        losses[0] = mean_loss(validation)
    for n_trees in range(1, len(trees) + 1):
        tree = trees[n_trees - 1]
        if not grow_tree(training, work, min_leaf_events, learning_rate, tree):
            return n_trees - 1
        update_odds(tree, work.leaves, training.odds)
        if patience:
            apply_tree(tree, validation.codes, block_leaves, validation.odds)
            losses[n_trees] = mean_loss(validation)
            if n_trees >= patience and not has_improved(losses[n_trees - patience : n_trees + 1]):
                return n_trees
    return len(trees)
