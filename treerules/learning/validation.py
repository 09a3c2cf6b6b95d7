"""Judges the subtrees of pruning paths on held-out rows."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treerules.core.dataset import Dataset
from treerules.grow.layout import Array
from treerules.prune.cost_complexity import PruningPath
from treerules.prune.held_out import row_losses, row_weights
from treerules.runtime.router import leaves_of


class Score(NamedTuple):
    metric: str
    value: float
    standard_error: float


class Trial:
    """One fold's tree, and the leaves that its held-out rows reach."""

    def __init__(self, path: PruningPath, rows: Dataset) -> None:
        self.path = path
        self.leaves: Array = leaves_of(path.tree.splits, rows)
        if not rows.target.is_number:
            # Rows with the same leaf and label fare alike.
            tally = rows.tally(self.leaves, path.tree.n_nodes)
            self.leaves, labels = np.nonzero(tally)
            rows = replace(rows, outcomes=labels, weights=tally[self.leaves, labels])
        self.rows = replace(rows, columns=())


class Validation:
    """Held-out loss at each of some alphas, pooled over folds. `n_rows` sets standard errors."""

    def __init__(self, trials: Sequence[Trial], alphas: Array, loss: str, n_rows: float) -> None:
        self.alphas, self.loss, self.n_rows = alphas, loss, n_rows
        self._trials = trials
        self._weights = np.concatenate([row_weights(trial.rows) for trial in trials])
        nodes, moments = [trial.leaves for trial in trials], []
        for alpha in alphas:
            nodes = self._climb(alpha, nodes)
            moments.append(self._moments(self._losses_at(nodes, loss)))
        self.mean, self.standard_error = np.array(moments).T

    def _climb(self, alpha: float, nodes: Sequence[Array]) -> list[Array]:
        return [t.path.leaves_at(alpha, own) for t, own in zip(self._trials, nodes, strict=True)]

    def _losses_at(self, nodes: Sequence[Array], loss: str) -> Array:
        pairs = zip(self._trials, nodes, strict=True)
        return np.concatenate(
            [row_losses(t.path.tree, own, t.rows.outcomes, loss) for t, own in pairs]
        )

    def _losses(self, step: int, loss: str) -> Array:
        return self._losses_at(
            self._climb(self.alphas[step], [t.leaves for t in self._trials]), loss
        )

    def _moments(self, losses: Array) -> tuple[float, float]:
        total = self._weights.sum()
        mean = float((self._weights * losses).sum() / total)
        scale = float(np.abs(losses).max()) or 1.0
        variance = (self._weights * ((losses - mean) / scale) ** 2).sum() / total
        return mean, scale * float(np.sqrt(variance / self.n_rows))

    def advantage(self, step: int, over: int, loss: str) -> float:
        """By how many standard errors of their difference one subtree beats another."""
        mean, error = self._moments(self._losses(over, loss) - self._losses(step, loss))
        return mean / max(error, 1e-9 * abs(mean)) if mean else 0.0

    def within(self, standard_errors: float) -> Array:
        """The steps whose loss is within so many standard errors of the best."""
        best = int(self.mean.argmin())
        slack = 1e-9 * abs(self.mean[best]) + standard_errors * self.standard_error[best]
        limit = self.mean[best] + slack
        return np.flatnonzero(self.mean <= limit)

    def score(self, step: int) -> Score:
        target = self._trials[0].rows.target
        if target.is_number and self.loss == "squared_error":
            truth = np.concatenate([trial.rows.outcomes for trial in self._trials])
            spread = self._moments((truth - self._moments(truth)[0]) ** 2)[0] or 1.0
            return Score("R²", 1 - self.mean[step] / spread, self.standard_error[step] / spread)
        mean, error = float(self.mean[step]), float(self.standard_error[step])
        if self.loss != "errors" or target.costs:
            names = {"log_loss": "log loss", "absolute_error": "mean absolute error"}
            return Score(names.get(self.loss, "mean cost"), mean, error)
        return Score("weighted accuracy" if target.class_weights else "accuracy", 1 - mean, error)
