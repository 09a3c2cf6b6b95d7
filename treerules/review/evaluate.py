"""How a model does on rows whose answers are known."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import TreerulesError
from treerules.data.breakdown import Breakdown
from treerules.model.dataset import Dataset
from treerules.model.events import event_of
from treerules.model.language.gaps import gaps_in
from treerules.model.language.spelling import spell_value
from treerules.model.runtime.predictor import Answers, Predictor
from treerules.model.runtime.program import Program
from treerules.model.runtime.rows import rows_of
from treerules.review.evaluation import Evaluation, FeatureGaps
from treerules.review.gains_table import bands_of, ranking_scores, riskiest_first
from treerules.review.groups import GroupResult, favourable, label_groups, number_groups
from treerules.review.metrics import label_metrics, number_metrics, ranking_metrics
from treerules.review.rule_evidence import (
    Moments,
    label_evidence,
    number_evidence,
    with_sums,
)
from treerules.review.segments import (
    band_edges,
    band_segments,
    decision_segments,
    rule_segments,
    severest_first,
)


def evaluate(predictor: Predictor, rows: Dataset, breakdown: Breakdown, threads: int) -> Evaluation:
    program, answers = predictor.program, predictor.answers(rows_of(rows), threads)
    gaps = tuple(
        FeatureGaps(feature.name, *(int(own.sum()) for own in gaps_in(feature, column)))
        for feature, column in zip(rows.features, rows.columns, strict=True)
    )
    blank = Evaluation(len(rows), {}, rows.target.labels, [], (), gaps, by=breakdown.by)
    fill = _for_number if rows.target.is_number else _for_labels
    return fill(blank, program, answers, rows, breakdown)


def _for_number(
    blank: Evaluation, program: Program, answers: Answers, rows: Dataset, breakdown: Breakdown
) -> Evaluation:
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    truth, said, segment_of = rows.outcomes, answers.outcomes[answers.found], answers.found
    if program.rule_names:
        segments = rule_segments(program.model.rulesets[0])
    else:
        edges = band_edges(said, weights)
        segments, segment_of = band_segments(edges), np.searchsorted(edges, said)
    evidence = number_evidence(segments, Moments.of(truth, rows.weights, segment_of, len(segments)))
    sums = {
        name: np.bincount(segment_of, weights * amounts, len(segments))
        for name, amounts in breakdown.amounts.items()
    }
    groups: tuple[GroupResult, ...] = ()
    if breakdown.by:
        terms = (1.0, truth, said, np.abs(truth - said))
        by_group = [np.bincount(breakdown.group_of, weights * own) for own in terms]
        groups = number_groups(breakdown.groups, np.column_stack(by_group))
    listed = tuple(with_sums(evidence, sums))
    return replace(
        blank,
        metrics=number_metrics(truth, said, weights),
        rules=listed if program.rule_names else (),
        bands=() if program.rule_names else listed[::-1],
        groups=groups,
    )


def _for_labels(
    blank: Evaluation, program: Program, answers: Answers, rows: Dataset, breakdown: Breakdown
) -> Evaluation:
    target, n_answers = rows.target, len(answers.outcomes)
    weights = 1.0 if rows.weights is None else rows.weights
    amounts = {
        name: replace(rows, weights=weights * own).tally(answers.found, n_answers)
        for name, own in breakdown.amounts.items()
    }
    counted = Counted(
        answers.outcomes.astype(np.intp),
        answers.scores,
        rows.tally(answers.found, n_answers),
        amounts,
    )
    result = from_counts(blank, program, counted)
    if not breakdown.by:
        return result
    n_decisions, event = len(target.decisions), event_of(program.model, counted.counts.sum(axis=0))
    cells = breakdown.group_of * n_decisions + counted.decisions[answers.found]
    counts = rows.tally(cells, len(breakdown.groups) * n_decisions).reshape(
        -1, n_decisions, len(target.labels)
    )
    best = favourable(target, event)
    return replace(
        result,
        groups=label_groups(breakdown.groups, counts, target, event),
        favourable=None if best is None else target.decisions[best],
    )


class Counted(NamedTuple):
    """For each answer: its decision, and by label its scores, its rows and each amount's sum."""

    decisions: Array
    scores: Array
    counts: Array
    amounts: dict[str, Array]

    def by(self, segment_of: Array, n_segments: int) -> tuple[Array, dict[str, Array]]:
        """The counts and the amounts, added up."""

        def added(table: Array) -> Array:
            return np.column_stack([np.bincount(segment_of, own, n_segments) for own in table.T])

        return added(self.counts), {name: added(own) for name, own in self.amounts.items()}


def as_stored(program: Program) -> Evaluation | None:
    """On the rows that the file's own counts are of, if it has them all and they are of labels."""
    rules, first = program.model.rulesets[0].rules, program.members[0]
    if not (program.rule_names and program.target.labels and all(rule.counts for rule in rules)):
        return None
    counts = np.array([rule.counts for rule in rules])
    blank = Evaluation(round(counts.sum()), {}, program.target.labels, [], (), ())
    counted = Counted(first.outcomes.astype(np.intp), first.scores, counts, {})
    is_readable = counts.any() and (event_of(program.model) or not program.target.actions)
    return from_counts(blank, program, counted) if is_readable else None


def from_counts(blank: Evaluation, program: Program, counted: Counted) -> Evaluation:
    target, counts = program.target, counted.counts
    event = event_of(program.model, counts.sum(axis=0))
    segments = rule_segments(program.model.rulesets[0]) if program.rule_names else []
    by_decision, amounts = counted.by(counted.decisions, len(target.decisions))
    metrics = label_metrics(target, by_decision.T, counts, counted.scores)
    result = replace(
        blank, metrics=metrics, confusion=by_decision.T.tolist(), actions=target.actions
    )
    if target.actions and not event:
        raise TreerulesError(
            "to measure actions, say which label they are meant to catch: below the target, add a "
            f"line like: event {spell_value(target.labels[0])}"
        )
    if segments:
        is_own = event is None or (event.is_assumed and not target.actions)
        labels = counted.decisions.tolist() if is_own or not event else [event.at] * len(segments)
        sums = {name: own.sum(axis=1) for name, own in counted.amounts.items()}
        result = replace(
            result, rules=tuple(with_sums(label_evidence(segments, counts, labels), sums))
        )
    if event is None:
        return result
    ranking = ranking_scores(program, counted.scores, event)
    if segments:
        gains = bands_of(
            segments, counts, event, riskiest_first(ranking, counts, event), counted.amounts
        )
    else:
        edges = band_edges(ranking, counts.sum(axis=1))
        by_band, sums = counted.by(np.searchsorted(edges, ranking), len(edges) + 1)
        gains = bands_of(band_segments(edges), by_band, event, range(len(edges), -1, -1), sums)
    order, ranked = severest_first(target, event), ranking_metrics(ranking, counts, event.at)
    return replace(
        result,
        metrics=ranked | metrics | ranked,
        event=event.label,
        is_event_assumed=event.is_assumed,
        gains=gains,
        decisions=bands_of(decision_segments(target, segments), by_decision, event, order, amounts),
    )
