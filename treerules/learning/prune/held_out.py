"""Pruning by rows that the tree was not grown on."""

import numpy as np

from treerules.common.arrays import Floats
from treerules.model.dataset import Column, Dataset
from treerules.model.evidence import TIE, weighted
from treerules.model.features import Target
from treerules.model.runtime.runner import leaves_of
from treerules.model.tree import Tree


def row_losses(tree: Tree, nodes: Column, truth: Column, loss: str) -> Floats:
    """What each row loses when its node answers for it. Class weights are left to the caller."""
    target = tree.target
    if loss == "log_loss":
        # One row's worth of the overall mix keeps a pure leaf from being infinitely wrong.
        prior = weighted(target, tree.counts[0]) / tree.weight[0] + 1e-12
        row = tree.weight[0] / tree.counts[0].sum()
        mass = tree.counts[nodes, truth] * weighted(target, np.ones(len(prior)))[truth]
        return np.asarray(-np.log((mass + row * prior[truth]) / (tree.weight[nodes] + row)))
    return decision_losses(target, tree.outcome[nodes], truth, loss)


def decision_losses(target: Target, said: Floats, truth: Column, loss: str) -> Floats:
    if target.is_number:
        return np.asarray(np.abs(said - truth) if loss == "absolute_error" else (said - truth) ** 2)
    if target.costs is None:
        return np.asarray(said != truth, dtype=np.float64)
    return np.asarray(np.array(target.costs)[truth, said.astype(np.intp)])


def row_weights(rows: Dataset) -> Floats:
    """Class weights included."""
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    class_weights = rows.target.class_weights
    return weights if class_weights is None else weights * np.array(class_weights)[rows.outcomes]


def losses_as_leaf(tree: Tree, rows: Dataset, loss: str, leaves: Column | None = None) -> Floats:
    """For each node, the loss on the rows that pass through it if it were a leaf."""
    nodes: Column = leaves_of(tree.splits, rows) if leaves is None else leaves
    truth, weights, totals = rows.outcomes, row_weights(rows), np.zeros(tree.n_nodes)
    if tree.target.labels:
        mass = tree.sum_upwards(weighted(tree.target, rows.tally(nodes, tree.n_nodes)))
        nodes, truth = np.nonzero(mass)
        lost = mass[nodes, truth] * row_losses(tree, nodes, truth, loss)
        return np.asarray(np.bincount(nodes, lost, tree.n_nodes), np.float64)
    while len(nodes):
        np.add.at(totals, nodes, weights * row_losses(tree, nodes, truth, loss))
        climbing = nodes > 0
        nodes, truth, weights = tree.parent[nodes[climbing]], truth[climbing], weights[climbing]
    return totals


def reduced_error(tree: Tree, rows: Dataset, loss: str) -> Tree:
    """Bottom up, prunes unless the subtree does better on the rows than its root alone."""
    own = losses_as_leaf(tree, rows, loss)
    below, to_leaf = np.zeros(tree.n_nodes), tree.is_leaf.copy()
    for level in reversed(tree.levels):
        to_leaf[level] |= own[level] <= below[level] * (1 + TIE)
        np.add.at(below, tree.parent[level], np.where(to_leaf[level], own[level], below[level]))
    return tree.pruned(to_leaf)


def stop_where_no_better(tree: Tree, rows: Dataset, loss: str) -> Tree:
    """The tree that would have grown had each split needed to improve on the rows at once."""
    own = losses_as_leaf(tree, rows, loss)
    return tree.pruned(own <= np.bincount(tree.parent[1:], own[1:], tree.n_nodes) * (1 + TIE))
