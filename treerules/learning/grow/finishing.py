"""Turns the kernel's nodes into a tree with real thresholds."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.grow.criteria import Criterion
from treerules.learning.grow.grower import Piece, growing_weights
from treerules.learning.grow.impurity import WEIGHT, purity
from treerules.learning.grow.layout import GINI
from treerules.learning.grow.sample import Sample
from treerules.learning.grow.thresholds import thresholds_for
from treerules.model.evidence import supported_labels
from treerules.model.features import Feature, Kind
from treerules.model.splits import LEAF, Splits
from treerules.model.tree import Tree

# Weighted counts keep this many digits beyond the smallest weight's first.
COUNT_DIGITS = 6


def finish(piece: Piece, sample: Sample) -> Tree:
    dataset, nodes = sample.dataset, piece.nodes
    splits = Splits(
        nodes["feature"].astype(np.int32),
        nodes["first_child"].astype(np.int32),
        nodes["n_children"].astype(np.int32),
        np.full(len(nodes), np.inf),
        np.zeros(len(nodes), np.int32),
        nodes["route_start"].copy(),
        piece.routes,
    )
    splits = _place_cuts(splits, nodes, sample)
    counts = piece.counts
    if dataset.weights is not None or dataset.target.class_weights or dataset.target.costs:
        counts = round_counts(counts / growing_weights(sample), dataset.weights)
    tree = Tree(
        dataset.features, dataset.target, splits, counts, nodes["outcome"], nodes["impurity"]
    ).pruned(splits.feature == LEAF)
    return with_labels(tree)


def round_counts(counts: Array, weights: Array | None) -> Array:
    smallest = 1.0 if weights is None else weights.min()
    return np.round(counts, COUNT_DIGITS - int(np.floor(np.log10(smallest))))


def with_labels(tree: Tree) -> Tree:
    """Labels each node by its counts, in place. An empty node takes its parent's label."""
    if not tree.target.is_number:
        tree.outcome[:] = supported_labels(tree.target, tree.counts).argmax(axis=1)
        for node in np.flatnonzero(~tree.counts.any(axis=1)).tolist():
            tree.outcome[node] = tree.outcome[tree.parent[node]]
    return tree


def with_recounted_statistics(tree: Tree, sample: Sample, criterion: Criterion) -> Tree:
    """For a classification tree whose counts have changed."""
    counts = round_counts(tree.counts, sample.dataset.weights)
    mass = counts * growing_weights(sample)
    code, no_table = criterion.code, np.empty(0)
    tallies = np.column_stack([np.zeros(len(mass)), mass.sum(axis=1), mass])
    impurity = [t[WEIGHT] * (code == GINI) - purity(t, code, no_table) for t in tallies.tolist()]
    return with_labels(replace(tree, counts=counts, impurity=np.array(impurity)))


def _place_cuts(splits: Splits, nodes: Array, sample: Sample) -> Splits:
    features, columns = sample.dataset.features, sample.dataset.columns
    at = np.flatnonzero((splits.feature != LEAF) & (splits.route_start < 0))
    # numpy sorts narrow integers by counting.
    narrow = splits.feature[at].astype(np.min_scalar_type(len(features)))
    at = at[np.argsort(narrow, kind="stable")]
    tested, first = splits.feature[at], splits.first_child[at]
    starts = np.searchsorted(tested, np.arange(len(features) + 1)).tolist()
    spans = {
        index: slice(*ends) for index, ends in enumerate(pairwise(starts)) if ends[0] < ends[1]
    }
    rows = np.array([nodes["row_below"][first], nodes["row_above"][first]])
    below, above = gaps = np.empty(rows.shape)
    for index, span in spans.items():
        gaps[:, span] = columns[index][rows[:, span]]
    # Numbers are done all at once, which on a small table takes far less time than one by one.
    upper = thresholds_for(
        Kind.NUMBER, below, above, np.array([s.is_whole for s in sample.surveys])[tested]
    )
    stand_in = np.full(len(at), np.nan)
    for index, span in spans.items():
        feature = features[index]
        if not feature.is_ordered:
            is_last = above[span] == feature.missing_code
            upper[span] = np.where(is_last, np.inf, (below[span] + above[span]) // 2)
        elif feature.kind is not Kind.NUMBER:
            upper[span] = thresholds_for(feature.kind, below[span], above[span], True)
        if feature.missing_as is not None:
            stand_in[span] = feature.missing_as if feature.is_ordered else feature.stand_in_code
    upper[np.isnan(above)] = np.inf
    heavier = nodes["weight"][first + 1] > nodes["weight"][first] * (1 + 1e-9)
    learned = np.where(nodes["missing_branch"][at] < 0, heavier, nodes["missing_branch"][at])
    splits.upper[first] = upper
    splits.missing_branch[at] = np.where(np.isnan(stand_in), learned, upper < stand_in)
    for index, span in spans.items():
        if not features[index].is_ordered:
            splits = _as_routes(splits, at[span], features[index])
    return splits


def _as_routes(splits: Splits, at: Array, feature: Feature) -> Splits:
    """Ranked categories are cut like numbers, but still tested as sets."""
    upper = splits.upper[splits.first_child[at], None]
    routes = (np.arange(feature.missing_code + 1) > upper).astype(np.uint16)
    routes[:, feature.other_code :] = splits.missing_branch[at, None]
    splits.route_start[at] = len(splits.routes) + routes.shape[1] * np.arange(len(at))
    return splits._replace(routes=np.concatenate([splits.routes, routes.ravel()]))
