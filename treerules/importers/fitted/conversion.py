"""Restates a fitted model's splits in the user's own features."""

from collections.abc import Sequence

import numpy as np

from treerules.common.arrays import Array
from treerules.importers.fitted.boundaries import last_passing
from treerules.importers.fitted.neutral import FittedModel, FittedTree, Input, NotExact
from treerules.importers.fitted.tidying import shorten_thresholds, with_stand_ins
from treerules.model.dataset import Column
from treerules.model.features import Feature, Target
from treerules.model.links import Link, LinkKind
from treerules.model.rule_model import Header, Member, RuleModel
from treerules.model.splits import Splits
from treerules.model.tree import Tree

MAX_NODES = 2_000_000
# Of all the trees together, beyond those that the library has.
MAX_ADDED_NODES = 10_000_000


def features_of(model: FittedModel) -> tuple[Feature, ...]:
    """Those that some split tests, in the order of the inputs."""
    features: dict[str, Feature] = {}
    # Whether a value is missing can be asked of a feature of any kind, so such inputs come last.
    for source in sorted(model.tested(), key=lambda s: s.is_indicator):
        name = source.feature.name
        if source.is_indicator:
            same = (
                s.feature for s in model.inputs if s.feature.name == name and not s.is_indicator
            )
            features.setdefault(name, next(same, source.feature))
        elif features.setdefault(name, source.feature) != source.feature:
            raise NotExact(f"{name!r}, which is encoded in two ways,")
    return tuple(features.values())


def convert(
    model: FittedModel, target_name: str, shorten_on: Sequence[Column] | None = None
) -> RuleModel:
    """`shorten_on` has a column for each of `features_of(model)`."""
    features, target = features_of(model), Target(target_name, model.labels)
    cuts = _exact_cuts(model)
    built, added = [], 0
    for tree, cut in zip(model.trees, cuts, strict=True):
        built.append(_splits_of(tree, model, features, *cut))
        if (added := added + len(built[-1][1]) - len(tree.left)) > MAX_ADDED_NODES:
            raise _too_large("trees that unfold", MAX_ADDED_NODES)
    if shorten_on is not None:
        for splits, _ in built:
            shorten_thresholds(splits, features, shorten_on)
    fills = {source.feature.name: source.fill for source in model.inputs if not source.is_indicator}
    features = with_stand_ins(features, [splits for splits, _ in built], fills)
    kind = model.link
    trees = [
        _tree(tree, splits, origin, features, kind.member_target(target))
        for tree, (splits, origin) in zip(model.trees, built, strict=True)
    ]
    if kind is LinkKind.NONE:
        return RuleModel.of(trees[0], has_fresh_counts=trees[0].counts.size > 0)
    members = tuple(
        Member(tree, f"tree_{at}", target.labels[own.total] if kind.members_name_a_label else None)
        for at, (tree, own) in enumerate(zip(trees, model.trees, strict=True), 1)
    )
    link = Link(kind, model.base, model.second_wins_ties)
    return RuleModel(Header(target, features), members, link)


def _too_large(what: str, limit: int) -> NotExact:
    return NotExact(
        f"{what} to over {limit:,} nodes",
        "a number that counts as missing makes each split on it copy its branches. Refit with "
        "shallower trees, or on dense data with NaN for every missing value",
    )


def _exact_cuts(model: FittedModel) -> list[tuple[Array, Array]]:
    """For each node on a number: the last raw value to go left, and whether missing ones do."""
    columns = np.concatenate([np.where(tree.left >= 0, tree.column, -1) for tree in model.trees])
    thresholds = np.concatenate([tree.threshold for tree in model.trees])
    missing_left = np.concatenate([tree.missing_left for tree in model.trees]).astype(np.bool_)
    uppers = np.full(len(columns), np.inf)
    for column in np.unique(columns[columns >= 0]).tolist():
        source = model.inputs[column]
        if source.table is None:
            at = np.flatnonzero(columns == column)
            distinct, index = np.unique(thresholds[at], return_inverse=True)
            uppers[at] = _boundaries(model, source, distinct)[index]
            if not np.isnan(filled := source.values(np.array([np.nan]))).all():
                missing_left[at] = model.goes_left(filled, thresholds[at])
    starts = np.cumsum([len(tree.left) for tree in model.trees])[:-1]
    return list(zip(np.split(uppers, starts), np.split(missing_left, starts), strict=True))


def _boundaries(model: FittedModel, source: Input, thresholds: Array) -> Array:
    return last_passing(
        lambda raw: model.goes_left(source.values(raw), thresholds), len(thresholds)
    )


def _splits_of(
    tree: FittedTree,
    model: FittedModel,
    features: tuple[Feature, ...],
    uppers: Array,
    missing_left: Array,
) -> tuple[Splits, Array]:
    """The splits, and the fitted node that each of their nodes came from."""
    # Where no present value goes left the children change places, as the first must take some.
    swapped = np.isnan(uppers)
    pairs = np.where(
        swapped[:, None],
        np.column_stack([tree.right, tree.left]),
        np.column_stack([tree.left, tree.right]),
    )
    levels, size = [np.zeros(1, np.intp)], 1
    while len(below := pairs[levels[-1][tree.left[levels[-1]] >= 0]].ravel()):
        levels.append(below)
        if (size := size + len(below)) > MAX_NODES or len(levels) > len(tree.left):
            raise _too_large("a tree that unfolds", MAX_NODES)
    origin = np.concatenate(levels)
    splits, inner = Splits.of_leaves(len(origin)), np.flatnonzero(tree.left[origin] >= 0)
    index = {feature.name: at for at, feature in enumerate(features)}
    sources = [model.inputs[column] for column in tree.column[origin[inner]].tolist()]
    splits.feature[inner] = [index[source.feature.name] for source in sources]
    splits.n_children[inner], splits.first_child[inner] = 2, 1 + 2 * np.arange(len(inner))
    splits.upper[splits.first_child[inner]] = np.where(swapped, np.inf, uppers)[origin[inner]]
    splits.missing_branch[inner] = (missing_left == swapped)[origin[inner]]
    routes, n_routes = [splits.routes], 0
    for node, source in zip(inner.tolist(), sources, strict=True):
        feature = features[splits.feature[node]]
        if source.table is None and int(origin[node]) in tree.left_codes:
            raise NotExact(f"a split by category on the number {feature.name!r}")
        if feature.is_ordered:
            continue
        if source.table is None:
            goes_right = (
                np.arange(feature.missing_code + 1) == feature.missing_code
            ) * splits.missing_branch[node]
        else:
            goes_right = ~_goes_left(tree, model, int(origin[node]), source.table)
        routes.append(goes_right.astype(np.uint16))
        splits.route_start[node], n_routes = n_routes, n_routes + len(goes_right)
    return splits._replace(routes=np.concatenate(routes)), origin


def _goes_left(tree: FittedTree, model: FittedModel, node: int, values: Array) -> Array:
    codes = tree.left_codes.get(node)
    present = (
        model.goes_left(values, tree.threshold[node : node + 1])
        if codes is None
        else np.isin(values, codes)
    )
    return np.where(np.isnan(values), bool(tree.missing_left[node]), present)


def _tree(
    neutral: FittedTree,
    splits: Splits,
    origin: Array,
    features: tuple[Feature, ...],
    target: Target,
) -> Tree:
    values = neutral.values[origin].reshape(len(origin), -1).astype(np.float64)
    if not np.isfinite(values).all():
        raise NotExact("a leaf whose value is not finite")
    counts = np.empty((len(origin), 0)) if neutral.counts is None else neutral.counts[origin]
    outcome = values.argmax(axis=1).astype(np.float64) if target.labels else values[:, 0]
    scores = values if target.labels and neutral.counts is None else None
    return Tree(
        features, target, splits, counts, outcome, np.zeros(len(origin)), given_scores=scores
    )
