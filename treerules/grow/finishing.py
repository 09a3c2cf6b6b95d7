"""Turns the kernel's nodes into a tree with real thresholds."""

from dataclasses import replace

import numpy as np

from treerules.core.evidence import supported_labels
from treerules.core.splits import LEAF, Splits
from treerules.core.tree import Tree
from treerules.grow.grower import Piece, growing_weights
from treerules.grow.impurity import WEIGHT, purity
from treerules.grow.layout import CRITERIA, GINI, Array
from treerules.grow.sample import Sample
from treerules.grow.thresholds import thresholds_for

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
    cuts = np.flatnonzero((splits.feature != LEAF) & (splits.route_start < 0))
    cuts = cuts[np.argsort(splits.feature[cuts], kind="stable")]
    tested, starts = np.unique(splits.feature[cuts], return_index=True)
    for index, at in zip(tested.tolist(), np.split(cuts, starts[1:]), strict=False):
        splits = _place_cuts(splits, nodes, at, sample, index)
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


def with_recounted_statistics(tree: Tree, sample: Sample, criterion: str) -> Tree:
    """For a classification tree whose counts have changed."""
    counts = round_counts(tree.counts, sample.dataset.weights)
    mass = counts * growing_weights(sample)
    code, no_table = CRITERIA[criterion], np.empty(0)
    tallies = np.column_stack([np.zeros(len(mass)), mass.sum(axis=1), mass])
    impurity = [t[WEIGHT] * (code == GINI) - purity(t, code, no_table) for t in tallies.tolist()]
    return with_labels(replace(tree, counts=counts, impurity=np.array(impurity)))


def _place_cuts(splits: Splits, nodes: Array, at: Array, sample: Sample, index: int) -> Splits:
    """Fills in the nodes `at`, which all cut the same feature."""
    feature, column = sample.dataset.features[index], sample.dataset.columns[index]
    first = splits.first_child[at]
    below = column[nodes["row_below"][first]].astype(np.float64)
    above = column[nodes["row_above"][first]].astype(np.float64)
    if feature.is_ordered:
        upper = thresholds_for(feature.kind, below, above, sample.surveys[index].is_whole)
        upper[np.isnan(above)] = np.inf
        stand_in = feature.missing_as
    else:
        upper = np.where(above == feature.missing_code, np.inf, (below + above) // 2)
        stand_in = feature.codes.get(feature.missing_as)  # type: ignore[arg-type]
    if stand_in is not None:
        missing_branch = upper < float(stand_in)
    else:
        heavier = nodes["weight"][first + 1] > nodes["weight"][first] * (1 + 1e-9)
        learned = nodes["missing_branch"][at]
        missing_branch = np.where(learned < 0, heavier, learned)
    if feature.is_ordered:
        splits.upper[first], splits.missing_branch[at] = upper, missing_branch
        return splits
    # Ranked categories are cut like numbers, but still tested as sets.
    routes = (np.arange(feature.missing_code + 1) > upper[:, None]).astype(np.uint16)
    routes[:, feature.other_code :] = missing_branch[:, None]
    splits.route_start[at] = len(splits.routes) + routes.shape[1] * np.arange(len(at))
    return splits._replace(routes=np.concatenate([splits.routes, routes.ravel()]))
