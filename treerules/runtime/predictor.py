"""Answers for encoded rows, from a ruleset or an ensemble."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from treerules.core.ensemble import Ensemble
from treerules.core.features import Feature, Target
from treerules.core.program import Answers, Program
from treerules.runtime.adder import Adder
from treerules.runtime.kernels import Array
from treerules.runtime.router import Router
from treerules.runtime.rows import Rows


def _router(answers: Answers, per_rule: Array | None = None) -> Router:
    plan = answers.plan
    return Router(
        plan.splits, plan.features, plan.rule if per_rule is None else per_rule[plan.rule]
    )


def label_array(target: Target) -> Array:
    return np.array(target.labels, object if isinstance(target.labels[0], str) else None)


class Predictor:
    """For a sound model. `features` are those that rows must have."""

    def __init__(self, model: Program | Ensemble, threads: int) -> None:
        self.model, self.threads = model, threads
        self.adder = Adder(model) if isinstance(model, Ensemble) else None

    @cached_property
    def features(self) -> Sequence[Feature]:
        model = self.model
        if isinstance(model, Ensemble):
            return model.used_features
        return (
            model.quickest.plan.used_features if model.is_from_tree else model.ruleset.used_features
        )

    @property
    def _program(self) -> Program:
        assert isinstance(self.model, Program)
        return self.model

    @cached_property
    def _by_outcome(self) -> Router:
        """Integers and numbers come straight from the kernel; other labels by their index."""
        answers, target = self._program.quickest, self.model.target
        if target.is_number:
            return _router(answers, answers.outcomes)
        index = answers.outcomes.astype(np.intp)
        return _router(
            answers, label_array(target)[index] if type(target.labels[0]) is int else index
        )

    @cached_property
    def _by_leaf(self) -> Router:
        return _router(self._program.quickest)

    @cached_property
    def _by_rule(self) -> Router:
        return _router(self._program.by_rule)

    def rules(self, rows: Rows) -> Array:
        """The index of the rule that fires on each row."""
        return self._by_rule.route(rows, self.threads)

    def outcomes(self, rows: Rows) -> Array:
        target = self.model.target
        if self.adder:
            found = self.adder.outcomes(self.adder.totals(rows, self.threads))
        else:
            found = self._by_outcome.route(rows, self.threads)
        if target.is_number or (type(target.labels[0]) is int and not self.adder):
            return found
        return label_array(target).take(found)

    def scores(self, rows: Rows) -> Array:
        if self.adder:
            return self.adder.scores(self.adder.totals(rows, self.threads))
        return self._program.quickest.scores.take(self._by_leaf.route(rows, self.threads), axis=0)
