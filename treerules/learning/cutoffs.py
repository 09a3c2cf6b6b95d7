"""What a tree costs to someone who will flag the rows above some score."""

from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.model.evidence import weighted
from treerules.model.tree import Tree


class Cutoffs(NamedTuple):
    """Scores of the second label at which rows may be divided, and how likely each is."""

    scores: Array
    weights: Array

    @property
    def typical(self) -> float:
        """The median, kept away from the ends."""
        middle = np.quantile(self.scores, 0.5, weights=self.weights, method="inverted_cdf")
        return float(np.clip(middle, 0.02, 0.9))

    @classmethod
    def at_leaves(cls, tree: Tree) -> "Cutoffs":
        """With these, the sum of the leaves' costs falls in step with the AUC (Hand, 2009)."""
        return cls(tree.scores[tree.is_leaf, 1], tree.weight[tree.is_leaf])

    def costs(self, tree: Tree) -> Array:
        """What each node would cost as a leaf."""
        mass = weighted(tree.target, tree.counts) / tree.weight[0]
        costs = np.minimum(mass[:, 1:] * (1 - self.scores), mass[:, :1] * self.scores)
        return np.asarray(costs @ self.weights / self.weights.sum())
