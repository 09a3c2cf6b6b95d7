"""A ruleset together with the plan that runs it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from treerules.core.coverage import Coverage
from treerules.core.features import Feature, Target
from treerules.core.plan import Plan
from treerules.core.rules import Ruleset
from treerules.core.source import Source
from treerules.core.tree import Tree


@dataclass(frozen=True)
class Answers:
    """A plan, and for each rule it finds: the label's index or the number, and the scores."""

    plan: Plan
    outcomes: NDArray[np.float64]
    scores: NDArray[np.float64]


class Program:
    """Made from rules, or from a tree whose leaves are the rules. The rest is built on use."""

    def __init__(self, origin: Ruleset | Tree, comments: tuple[str, ...] = ()) -> None:
        self.origin, self._comments = origin, comments
        self.target: Target = origin.target
        self.features: tuple[Feature, ...] = origin.features

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return Program, (self.origin, self._comments)

    @cached_property
    def ruleset(self) -> Ruleset:
        ruleset = self.origin if isinstance(self.origin, Ruleset) else self.origin.to_ruleset()[0]
        return (
            replace(ruleset, source=Source(comments_before=self._comments))
            if self._comments
            else ruleset
        )

    @cached_property
    def coverage(self) -> Coverage:
        return Coverage.of(self.ruleset)

    @property
    def is_from_tree(self) -> bool:
        return isinstance(self.origin, Tree)

    @property
    def is_sound(self) -> bool:
        return self.is_from_tree or not (self.coverage.gaps or self.coverage.has_overlap)

    @cached_property
    def by_rule(self) -> Answers:
        """For a sound program. The plan finds indices into the ruleset's rules."""
        rules, labels = self.ruleset.rules, self.target.labels
        index = {label: at for at, label in enumerate(labels)}
        outcomes = [index[rule.outcome] if labels else rule.outcome for rule in rules]  # type: ignore[index]
        scores = np.array([rule.scores(self.target) for rule in rules], np.float64)
        return Answers(Plan.of(self.coverage), np.array(outcomes, np.float64), scores)

    @cached_property
    def quickest(self) -> Answers:
        """Where rule names are not needed, a binary tree serves as its own plan."""
        tree = self.origin
        if isinstance(tree, Ruleset) or (tree.splits.n_children > 2).any():
            return self.by_rule
        plan = Plan(tree.features, tree.splits, np.arange(tree.n_nodes, dtype=np.int32))
        return Answers(
            plan, tree.outcome, tree.scores if self.target.labels else np.empty((tree.n_nodes, 0))
        )
