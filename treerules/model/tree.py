"""A learned tree: its splits, and what the training rows looked like at each node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from treerules.model.evidence import losses, shares, weighted
from treerules.model.features import Feature, Label, Target
from treerules.model.policies import Policy
from treerules.model.rules import Rule, Ruleset
from treerules.model.splits import LEAF, NO_ROUTES, Splits


@dataclass(frozen=True, eq=False)
class Tree:
    """Per node: `counts` as in a rule, the `outcome` (a label's index, or the number predicted),
    and `impurity`, the criterion's value times the node's weight. An imported tree may have
    `given_scores`, and no columns of counts.
    """

    features: tuple[Feature, ...]
    target: Target
    splits: Splits
    counts: NDArray[np.float64]
    outcome: NDArray[np.float64]
    impurity: NDArray[np.float64]
    policies: tuple[Policy, ...] = ()
    given_scores: NDArray[np.float64] | None = None

    @property
    def n_nodes(self) -> int:
        return len(self.outcome)

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return np.asarray(self.splits.feature == LEAF)

    @property
    def n_leaves(self) -> int:
        return int(self.is_leaf.sum())

    @property
    def depth(self) -> int:
        return len(self.levels) - 1

    @cached_property
    def weight(self) -> NDArray[np.float64]:
        """Of the rows at each node, class weights included."""
        return np.asarray(weighted(self.target, self.counts).sum(axis=1))

    @cached_property
    def parent(self) -> NDArray[np.intp]:
        return self.splits.parents()

    @cached_property
    def gain(self) -> NDArray[np.float64]:
        """The impurity that each node's split removes; zero at a leaf."""
        below = np.bincount(self.parent[1:], self.impurity[1:], self.n_nodes)
        return np.where(self.is_leaf, 0.0, np.maximum(self.impurity - below, 0.0))

    @property
    def feature_importances(self) -> dict[str, float]:
        """Each feature's share of all the impurity removed."""
        inner = ~self.is_leaf
        gains = np.bincount(self.splits.feature[inner], self.gain[inner], len(self.features))
        shares = gains / gains.sum() if gains.any() else gains.astype(np.float64)
        return {f.name: share for f, share in zip(self.features, shares.tolist(), strict=True)}

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        """What `Rule.scores` gives for each node."""
        if self.given_scores is not None:
            return self.given_scores
        certain = np.arange(len(self.target.labels)) == self.outcome[:, None]
        return np.where(self.weight[:, None] > 0, shares(self.target, self.counts), certain)

    def outcome_at(self, node: int) -> Label | float:
        outcome = float(self.outcome[node])
        return outcome if self.target.is_number else self.target.labels[int(outcome)]

    @cached_property
    def errors(self) -> NDArray[np.float64]:
        """The training loss of each node as a leaf: its mistakes' cost, or its impurity."""
        if self.target.is_number:
            return self.impurity
        loss = losses(self.target, self.counts)
        return np.asarray(loss[np.arange(self.n_nodes), self.outcome.astype(np.intp)])

    @cached_property
    def levels(self) -> list[NDArray[np.intp]]:
        return self.splits.levels()

    def sum_upwards(self, at_leaves: NDArray[np.float64]) -> NDArray[np.float64]:
        """For each node, the sum over the leaves below it."""
        totals = (at_leaves.T * self.is_leaf).T.astype(np.float64)
        for level in reversed(self.levels[1:]):
            np.add.at(totals, self.parent[level], totals[level])
        return totals

    def pruned(self, to_leaf: NDArray[np.bool_]) -> "Tree":
        """The tree with the marked nodes made leaves, numbered level by level."""
        cut = self.splits._replace(
            feature=np.where(to_leaf, LEAF, self.splits.feature),
            n_children=np.where(to_leaf, 0, self.splits.n_children),
            route_start=np.where(to_leaf, NO_ROUTES, self.splits.route_start),
        )
        kept = np.concatenate(cut.levels())
        sizes = cut.n_children[kept]
        splits = Splits(
            cut.feature[kept],
            (1 + np.cumsum(sizes) - sizes).astype(np.int32),
            sizes,
            cut.upper[kept],
            cut.missing_branch[kept],
            cut.route_start[kept],
            cut.routes,
        )
        return replace(
            self,
            splits=splits,
            counts=self.counts[kept],
            outcome=self.outcome[kept],
            impurity=self.impurity[kept],
            given_scores=None if self.given_scores is None else self.given_scores[kept],
        )

    def with_features_in_order(self, names: Sequence[str]) -> "Tree":
        """`names` include those of all its features."""
        own = {feature.name: at for at, feature in enumerate(self.features)}
        order = [own[name] for name in names if name in own]
        new_index = np.append(np.argsort(order), LEAF).astype(np.int32)
        return replace(
            self,
            features=tuple(self.features[at] for at in order),
            splits=self.splits._replace(feature=new_index[self.splits.feature]),
        )

    def with_agreeing_subtrees_joined(self) -> "Tree":
        """Makes a leaf of each subtree whose leaves all have the label of its root."""
        differs = (self.outcome != self.outcome[self.parent]).astype(np.float64)
        below = np.zeros(self.n_nodes)
        for level in reversed(self.levels[1:]):
            np.add.at(below, self.parent[level], below[level] + differs[level])
        return self.pruned(below == 0)

    def to_ruleset(self) -> tuple[Ruleset, list[int]]:
        """One rule per reachable leaf, with the tests on its path intersected; and those leaves."""
        space = self.splits.space(self.features)
        is_leaf = self.is_leaf.tolist()
        boxes = {node: box for node, box in self.splits.regions(space) if is_leaf[node]}
        leaves = list(boxes)
        counts = [tuple(row) or None for row in self.counts[leaves].tolist()]
        has_p = self.given_scores is not None or self.target.class_weights is not None
        scores = map(tuple, self.scores[leaves].tolist()) if has_p else [None] * len(leaves)
        rules = [
            Rule(f"r{at}", space.conditions(boxes[leaf]), self.outcome_at(leaf), own, p)
            for at, (leaf, own, p) in enumerate(zip(leaves, counts, scores, strict=True), 1)
        ]
        ruleset = Ruleset(self.target, self.features, tuple(rules), self.policies)
        return ruleset.without_unused_features(), leaves
