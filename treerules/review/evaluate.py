"""How a model does on rows whose answers are known."""

from dataclasses import replace

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import TreerulesError
from treerules.model.events import event_of
from treerules.model.language.spelling import spell_value
from treerules.model.runtime.predictor import Answers
from treerules.model.runtime.program import Program
from treerules.review.evaluation import Evaluation, FeatureGaps
from treerules.review.gains_table import bands_of, ranking_scores, riskiest_first
from treerules.review.groups import GroupResult, favoured, label_groups, number_groups
from treerules.review.metrics import label_metrics, number_metrics, ranking_metrics
from treerules.review.rule_evidence import (
    Counts,
    Moments,
    label_evidence,
    number_evidence,
    quantiles_of,
    with_sums,
)
from treerules.review.segments import (
    band_edges,
    band_segments,
    decision_segments,
    rule_segments,
    severest_first,
)
from treerules.review.tally import Tally


def evaluate(program: Program, tally: Tally, by: str | None) -> Evaluation:
    gaps = zip(program.features, tally.gap_rows.astype(int).tolist(), strict=True)
    blank = Evaluation(
        tally.n_known,
        {},
        program.target.labels,
        [],
        (),
        tuple(FeatureGaps(feature.name, *own) for feature, own in gaps),
        by=by,
        n_unknown=int(tally.n_rows.sum()) - tally.n_known,
        is_weighted=tally.is_weighted,
    )
    return (_for_number if program.target.is_number else _for_labels)(blank, program, tally)


def _for_number(blank: Evaluation, program: Program, tally: Tally) -> Evaluation:
    (answers,), weights = tally.answers, tally.known_weights
    truth, said = np.where(tally.is_known, tally.truth, 0.0), answers.outcomes[answers.found]
    if program.rule_names:
        segments, segment_of = rule_segments(program.model.rulesets[0]), answers.found
    else:
        edges = band_edges(said, weights)
        segments, segment_of = band_segments(edges), np.searchsorted(edges, said)
    n_segments, quantiles = len(segments), tally.quantiles
    quantiles = quantiles_of(tally, segment_of, n_segments) if quantiles is None else quantiles
    evidence = number_evidence(segments, Moments.of(tally, segment_of, n_segments), quantiles)
    sums = {
        name: np.bincount(segment_of, own * tally.is_known, n_segments)
        for name, own in tally.amounts.items()
    }
    errors = weights * np.abs(truth - said) if tally.errors is None else tally.errors
    within = 0.0 if tally.spreads is None else tally.spreads.sum()
    spread, squares = (
        float(within + weights @ (truth - own) ** 2)
        for own in (np.average(truth, weights=weights), said)
    )
    groups: tuple[GroupResult, ...] = ()
    if tally.groups:
        terms = (weights, weights * truth, weights * said, errors)
        groups = number_groups(
            tally.groups, np.column_stack([np.bincount(tally.group_of, own) for own in terms])
        )
    listed = tuple(with_sums(evidence, sums))
    return replace(
        blank,
        metrics=number_metrics(float(weights.sum()), spread, squares, float(errors.sum())),
        rules=listed if program.rule_names else (),
        bands=() if program.rule_names else listed[::-1],
        groups=groups,
    )


def _for_labels(blank: Evaluation, program: Program, tally: Tally) -> Evaluation:
    target, (answers,) = program.target, tally.answers

    def added(values: Array) -> Array:
        return tally.by_label(values, answers.found, len(answers.outcomes), len(target.labels))

    weights = added(tally.weights)
    squares = added(tally.squares) if tally.is_weighted else weights
    counts = Counts(weights, squares, {name: added(own) for name, own in tally.amounts.items()})
    result = _from_counts(blank, program, answers, counts)
    if not tally.groups:
        return result
    event = event_of(program.model, counts.known.sum(axis=0))
    return replace(
        result, groups=label_groups(tally, target, event), favourable=favoured(target, event)
    )


def as_stored(program: Program) -> Evaluation | None:
    """On the rows that the file's own counts are of, if it has them all and they are of labels."""
    rules, first = program.model.rulesets[0].rules, program.members[0]
    if not (program.rule_names and program.target.labels and all(rule.counts for rule in rules)):
        return None
    counts = np.array([(*(rule.counts or ()), 0.0) for rule in rules])
    if not counts.any() or (program.target.actions and not event_of(program.model)):
        return None
    blank = Evaluation(round(counts.sum()), {}, program.target.labels, [], (), ())
    answers = Answers(np.arange(len(rules)), first.outcomes, first.scores)
    return _from_counts(blank, program, answers, Counts(counts, counts, {}))


def _from_counts(
    blank: Evaluation, program: Program, answers: Answers, counts: Counts
) -> Evaluation:
    """`counts` are by answer."""
    target, decisions = program.target, answers.outcomes.astype(np.intp)
    event = event_of(program.model, counts.known.sum(axis=0))
    if target.actions and not event:
        raise TreerulesError(
            "to measure actions, say which label they are meant to catch: below the target, add a "
            f"line like: event {spell_value(target.labels[0])}"
        )
    segments = rule_segments(program.model.rulesets[0]) if program.rule_names else []
    by_decision = counts.by(decisions, len(target.decisions))
    confusion = by_decision.known.T
    metrics = label_metrics(target, confusion, counts.known, answers.scores)
    result = replace(blank, metrics=metrics, confusion=confusion.tolist(), actions=target.actions)
    if segments:
        is_stated = event and (target.actions or not event.is_assumed)
        labels = [event.at] * len(segments) if event and is_stated else decisions.tolist()
        result = replace(result, rules=tuple(label_evidence(segments, counts, labels, False)))
    if event is None:
        return result
    ranking = ranking_scores(program, answers.scores, event)
    if segments:
        gains = bands_of(segments, counts, event, riskiest_first(ranking, counts.known, event))
    else:
        edges = band_edges(ranking, counts.weights.sum(axis=1))
        by_band = counts.by(np.searchsorted(edges, ranking), len(edges) + 1)
        gains = bands_of(band_segments(edges), by_band, event, range(len(edges), -1, -1))
    order, ranked = severest_first(target, event), ranking_metrics(ranking, counts.known, event.at)
    return replace(
        result,
        metrics=ranked | metrics | ranked,
        event=event.label,
        is_event_assumed=event.is_assumed,
        gains=gains,
        decisions=bands_of(decision_segments(target, segments), by_decision, event, order),
    )
