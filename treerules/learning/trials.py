"""Judges the subtrees of pruning paths on held-out rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from treerules.common.arrays import Array
from treerules.learning.folds import Fold
from treerules.learning.metrics import HeldOutRows, Score, auc_terms
from treerules.learning.prune.cost_complexity import Cost, PruningPath
from treerules.learning.prune.held_out import losses_as_leaf, row_losses, row_weights
from treerules.model.dataset import Dataset
from treerules.model.evidence import weighted
from treerules.model.runtime.runner import leaves_of
from treerules.model.tree import Tree


class Trial:
    """One fold's tree, and the leaves that its held-out rows reach."""

    def __init__(self, tree: Tree, fold: Fold, every_row: Dataset) -> None:
        rows, self.fold = every_row.take(np.flatnonzero(fold.held)), fold
        self.tree, self.leaves = tree, leaves_of(tree.splits, rows)
        self.rows = replace(rows, columns=())
        # Rows in one leaf climb the tree together.
        self.reached, self.place = np.unique(self.leaves, return_inverse=True)

    def losses(self, nodes: Array, loss: str) -> Array:
        """Each row's, when these nodes answer in the place of the leaves that were reached."""
        nodes = nodes[self.place]
        if loss != "auc":
            return row_losses(self.tree, nodes, self.rows.outcomes, loss)
        terms = auc_terms(self.tree.scores[nodes], self.rows.outcomes, row_weights(self.rows))
        return np.full(len(nodes), 0.5) if terms is None else 1 - terms


@dataclass(frozen=True)
class Trials:
    """Held-out loss at any alpha, pooled over folds. The loss `auc` is 1 less that area.

    With `weight`, alpha is a share of that in every fold, and not of the fold's own weight.
    """

    trials: Sequence[Trial]
    cost: Cost
    loss: str
    weight: float | None = None

    @cached_property
    def _paths(self) -> list[PruningPath]:
        return [PruningPath(trial.tree, self.cost) for trial in self.trials]

    @cached_property
    def _tested(self) -> HeldOutRows:
        return HeldOutRows.of([trial.rows for trial in self.trials])

    def each(self, alphas: Any) -> Iterator[tuple[Trial, PruningPath, Any]]:
        """With the alphas as they apply in that fold."""
        for trial, path in zip(self.trials, self._paths, strict=True):
            yield trial, path, alphas * (self.weight / trial.tree.weight[0] if self.weight else 1)

    def means(self, alphas: Array) -> Array:
        """For ascending alphas."""
        totals = [
            _lost_area(trial, path, own)
            if self.loss == "auc"
            else path.total(losses_as_leaf(trial.tree, trial.rows, self.loss, trial.leaves), own)
            for trial, path, own in self.each(alphas)
        ]
        return np.asarray(np.maximum(np.sum(totals, axis=0), 0) / self._tested.weights.sum())

    def _climbed(self, alpha: float, nodes: Sequence[Array] = ()) -> list[Array]:
        """From the leaves, or from where a smaller alpha left off."""
        pairs = zip(self.each(alpha), nodes or [t.reached for t in self.trials], strict=True)
        return [path.leaves_at(own, start) for (_, path, own), start in pairs]

    def _losses_at(self, nodes: Sequence[Array], loss: str) -> Array:
        return np.concatenate(
            [t.losses(own, loss) for t, own in zip(self.trials, nodes, strict=True)]
        )

    def _losses(self, alpha: float, loss: str) -> Array:
        return self._losses_at(self._climbed(alpha), loss)

    def standard_error(self, alpha: float) -> float:
        return self._tested.standard_error(self._losses(alpha, self.loss))

    def advantage(self, alpha: float, loss: str) -> float:
        """By how many standard errors of their difference a subtree beats the root."""
        saved = self._losses(np.inf, loss) - self._losses(alpha, loss)
        mean = self._tested.mean(saved)
        return mean / max(self._tested.standard_error(saved), 1e-9 * abs(mean)) if mean else 0.0

    def scores(self, alphas: Array) -> list[Score]:
        truth = np.concatenate([trial.rows.outcomes for trial in self.trials])
        target, nodes, scores = self.trials[0].rows.target, list[Array](), []
        for alpha in alphas.tolist():
            losses = self._losses_at(nodes := self._climbed(alpha, nodes), self.loss)
            scores.append(self._tested.score(target, self.loss, losses, truth))
        return scores


def _lost_area(trial: Trial, path: PruningPath, alphas: Array) -> Array:
    """Times the held-out weight. It is worked out from each node's tally, for two labels."""
    tree = trial.tree
    mass = tree.sum_upwards(weighted(tree.target, trial.rows.tally(trial.leaves, tree.n_nodes)))
    if not mass[0].all():
        return np.full(len(alphas), mass[0].sum() / 2)
    reached = np.flatnonzero(mass.any(axis=1))
    nodes = reached[np.argsort(tree.scores[reached, 1], kind="stable")]
    ties = np.unique(tree.scores[nodes, 1], return_index=True)[1]
    is_cut = path.leaf_from <= alphas[:, None]
    is_leaf = is_cut[:, nodes] & (~is_cut[:, tree.parent[nodes]] | (nodes == 0))
    negative, positive = (np.add.reduceat(is_leaf * own, ties, axis=1) for own in mass[nodes].T)
    won = (positive * (np.cumsum(negative, axis=1) - negative / 2)).sum(axis=1)
    return np.asarray((1 - won / mass[0].prod()) * mass[0].sum())
