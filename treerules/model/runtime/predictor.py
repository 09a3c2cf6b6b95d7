"""Runs a program on encoded rows."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array, Floats
from treerules.model.links import MAX_EXPONENT, Formula
from treerules.model.runtime.program import LoweredMember, Program
from treerules.model.runtime.rows import Rows
from treerules.model.runtime.runner import Runner


class Answers(NamedTuple):
    """Row i has `outcomes[found[i]]`, a decision's index or a number, and `scores[found[i]]`.

    Where the program names rules, `found` is the rule that fires.
    """

    found: Array
    outcomes: Array
    scores: Floats


class Predictor:
    """For a program that is sound."""

    def __init__(self, program: Program, may_interpret: bool = True) -> None:
        self.program, labels = program, program.target.decisions
        self.labels = np.array(labels, object if labels and isinstance(labels[0], str) else None)
        self._members: list[LoweredMember] = []
        places, first_total = [], 0
        for group in program.groups:
            for block in group.blocks():
                self._members += block
                places += [(first_total, member is block[-1]) for member in block]
            first_total += len(group.base)
        plans = [member.plan for member in self._members or program.members]
        self._runner = Runner(plans, places or [(0, False)], may_interpret)

    def predictions(self, rows: Rows, threads: int = 1) -> Array:
        """A label or a number for each row."""
        if self.program.prediction is not Formula.LEAF:
            return self.spelled(outcomes_of(self.program.prediction, self._totals(rows, threads)))
        found = self._runner.look_up(rows, self._prediction_at, threads)
        return found if self._fits_in_a_leaf else self.labels.take(found)

    def scores(self, rows: Rows, threads: int = 1) -> Floats:
        index, _, scores = self.answers(rows, threads)
        return scores.take(index, axis=0)

    def answers(self, rows: Rows, threads: int = 1) -> Answers:
        """Every output, from one pass."""
        program, first = self.program, self.program.members[0]
        if program.prediction is Formula.LEAF:
            index = self._runner.look_up(rows, self._answer_at, threads)
            return Answers(index, first.outcomes, first.scores)
        totals = self._totals(rows, threads)
        scores = _scores(program.scores, totals) if program.scores else np.empty((len(totals), 0))
        return Answers(np.arange(len(totals)), outcomes_of(program.prediction, totals), scores)

    def spelled(self, outcomes: Array) -> Array:
        """Labels for their indices; numbers as they are."""
        is_number = self.program.target.is_number
        return outcomes if is_number else self.labels.take(outcomes.astype(np.intp, copy=False))

    @property
    def _fits_in_a_leaf(self) -> bool:
        """Numbers and integer labels come straight from the kernel, which saves a pass."""
        return self.program.target.is_number or self.labels.dtype == np.int64

    @cached_property
    def _answer_at(self) -> Array:
        return self.program.members[0].plan.answer.astype(np.int64)

    @cached_property
    def _prediction_at(self) -> Array:
        outcomes = self.program.members[0].outcomes[self._answer_at]
        return self.spelled(outcomes) if self._fits_in_a_leaf else outcomes.astype(np.int64)

    @cached_property
    def _addends_at(self) -> Floats:
        return np.concatenate([m.addends[m.plan.answer] for m in self._members]).T.copy()

    def _totals(self, rows: Rows, threads: int) -> Floats:
        base = [start for group in self.program.groups for start in group.base]
        totals = self._runner.add_up(rows, self._addends_at, base, threads)
        return totals / self.program.divisor if self.program.divisor else totals


def outcomes_of(formula: Formula, totals: Floats) -> Array:
    total = totals[:, 0]
    match formula:
        case Formula.POSITIVE:
            return np.asarray(total > 0, np.int64)
        case Formula.NOT_NEGATIVE:
            return np.asarray(total >= 0, np.int64)
        case Formula.LARGEST:
            return np.asarray(totals.argmax(axis=1))
        case Formula.EXP:
            return np.asarray(np.exp(total.clip(-MAX_EXPONENT, MAX_EXPONENT)))
    return total


def _scores(formula: Formula, totals: Floats) -> Floats:
    if formula is Formula.TOTALS:
        return totals
    if formula is Formula.LOGISTIC:
        totals = np.column_stack([np.zeros(len(totals)), totals])
    odds = np.exp(totals - totals.max(axis=1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=1, keepdims=True))
