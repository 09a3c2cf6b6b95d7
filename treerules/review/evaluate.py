"""How a model does on rows whose answers are known."""

import math
from dataclasses import dataclass, replace

import numpy as np

from treerules.core.dataset import Dataset
from treerules.core.evidence import supported_labels, weighted_scores
from treerules.core.features import Label, Target
from treerules.core.program import Program
from treerules.core.rules import Rule, Ruleset
from treerules.language.results import Result
from treerules.runtime.kernels import Array
from treerules.runtime.predictor import Predictor
from treerules.runtime.router import rows_of

Z_95 = 1.959963984540054
# In standard errors. High, because every rule is tested and one in twenty would pass 2 by chance.
DRIFT = 3.0


@dataclass(frozen=True)
class RuleEvidence:
    """`observed` is the rule's precision, or the mean target; `low` to `high` is its 95% interval.

    `lift` is that over the same for all rows. `stored` and `stored_share` come from the file, and
    `drifted` says that either differs from the data by more than chance would.
    """

    rule: str
    outcome: Label | float
    n_rows: float
    share: float
    observed: float
    low: float
    high: float
    lift: float
    stored: float | None
    stored_share: float | None
    drifted: bool


@dataclass(frozen=True)
class FeatureGaps:
    feature: str
    n_missing: int
    n_unseen: int


@dataclass(frozen=True)
class ScoreChange:
    rule: str
    old: dict[Label, float]
    new: dict[Label, float]


@dataclass(frozen=True)
class Refit:
    rule: str
    old: Label | float
    new: Label | float


@dataclass(frozen=True)
class Evaluation(Result):
    """`confusion[i][j]` counts rows of label i that were given label j."""

    n_rows: int
    metrics: dict[str, float]
    labels: tuple[Label, ...]
    confusion: list[list[float]]
    rules: tuple[RuleEvidence, ...]
    features: tuple[FeatureGaps, ...]
    score_changes: tuple[ScoreChange, ...] | None = None
    refitted: tuple[Refit, ...] = ()

    def __getitem__(self, metric: str) -> float:
        return self.metrics[metric]


def evaluate(predictor: Predictor, dataset: Dataset) -> Evaluation:
    model, target, rows = predictor.model, dataset.target, rows_of(dataset)
    weights = np.ones(len(dataset)) if dataset.weights is None else dataset.weights
    evidence: tuple[RuleEvidence, ...] = ()
    if isinstance(model, Program):
        groups, answers = predictor.rules(rows), model.by_rule
        said, scores = answers.outcomes, answers.scores
        evidence = _rule_evidence(model.ruleset, dataset, groups, weights)
    else:
        assert predictor.adder is not None
        totals = predictor.adder.totals(rows, predictor.threads)
        groups, said = np.arange(len(dataset)), predictor.adder.outcomes(totals)
        scores = predictor.adder.scores(totals) if target.labels else said
    confusion = (
        dataset.tally(said.astype(np.intp)[groups], len(target.labels)).T
        if target.labels
        else np.empty(0)
    )
    if target.labels:
        metrics = _label_metrics(target, confusion, dataset.tally(groups, len(said)), scores)
    else:
        metrics = _number_metrics(dataset.outcomes, said[groups], weights)
    gaps = tuple(
        FeatureGaps(f.name, int(np.isnan(column).sum()), 0)
        if f.is_ordered
        else FeatureGaps(
            f.name, int((column == f.missing_code).sum()), int((column == f.other_code).sum())
        )
        for f, column in zip(dataset.features, dataset.columns, strict=True)
    )
    return Evaluation(len(dataset), metrics, target.labels, confusion.tolist(), evidence, gaps)


def _label_metrics(
    target: Target, confusion: Array, counts: Array, scores: Array
) -> dict[str, float]:
    total, per_label = confusion.sum(), confusion.sum(axis=1)
    areas = [
        _auc(scores[:, k], counts[:, k], counts.sum(axis=1) - counts[:, k])
        for k in np.flatnonzero((per_label > 0) & (per_label < total))
    ]
    metrics = {
        "accuracy": confusion.trace() / total,
        "baseline_accuracy": per_label.max() / total,
        "auc": np.mean(areas[-1:] if len(per_label) == 2 else areas) if areas else math.nan,
        "log_loss": -(counts * np.log(np.maximum(scores, np.finfo(float).eps))).sum() / total + 0.0,
    }
    if target.costs:
        metrics["mean_cost"] = (confusion * target.costs).sum() / total
    return {name: float(value) for name, value in metrics.items()}


def _auc(scores: Array, positive: Array, negative: Array) -> float:
    """The chance that a positive row outranks a negative one, with ties as half."""
    rank = np.unique(scores, return_inverse=True)[1]
    positive, negative = np.bincount(rank, positive), np.bincount(rank, negative)
    return float(
        (positive * (np.cumsum(negative) - negative / 2)).sum() / (positive.sum() * negative.sum())
    )


def _number_metrics(truth: Array, said: Array, weights: Array) -> dict[str, float]:
    def mean(values: Array) -> float:
        return float(np.average(values, weights=weights))

    squared, spread = mean((truth - said) ** 2), mean((truth - mean(truth)) ** 2)
    r2 = 1 - squared / spread if spread else math.nan
    return {"r2": r2, "rmse": math.sqrt(squared), "mae": mean(np.abs(truth - said))}


def _rule_evidence(
    ruleset: Ruleset, dataset: Dataset, fired: Array, weights: Array
) -> tuple[RuleEvidence, ...]:
    target, rules = ruleset.target, ruleset.rules
    total, sizes = float(weights.sum()), np.bincount(fired, weights, len(rules))
    if target.labels:
        own = np.array([target.labels.index(rule.outcome) for rule in rules])
        values = (dataset.outcomes == own[fired]).astype(np.float64)
        overall = (np.bincount(dataset.outcomes, weights, len(target.labels)) / total)[own]
    else:
        values = dataset.outcomes
        overall = np.full(len(rules), np.average(values, weights=weights))
    with np.errstate(all="ignore"):
        means = np.bincount(fired, weights * values, len(rules)) / sizes
        if target.labels:
            # Wilson's interval, which holds for small rules and for precisions near 1.
            pull = Z_95**2 / sizes
            centre = (means + pull / 2) / (1 + pull)
            radius = Z_95 * np.sqrt((means * (1 - means) + pull / 4) / sizes) / (1 + pull)
        else:
            squares = np.bincount(fired, weights * (values - means[fired]) ** 2, len(rules))
            centre, radius = means, Z_95 * np.sqrt(squares / (sizes - 1) / sizes)
        table = np.column_stack(
            [sizes, sizes / total, means, centre - radius, centre + radius, means / overall]
        )
    stored_total = sum(sum(rule.counts or ()) for rule in rules)
    evidence = []
    for rule, (size, share, mean, low, high, lift) in zip(rules, table.tolist(), strict=True):
        seen = sum(rule.counts or ())
        stored = float(rule.outcome) if target.is_number else None
        stored_share = seen / stored_total if rule.counts and stored_total else None
        drifted = stored_share is not None and _differ(stored_share, stored_total, share, total)
        if target.labels and rule.counts and seen:
            stored = rule.counts[target.labels.index(rule.outcome)] / seen
            drifted |= size > 0 and _differ(stored, seen, mean, size)
        elif stored is not None and size >= 5:
            error = (high - low) / 2 / Z_95 * math.sqrt(1 + (size / seen if seen else 0))
            drifted |= abs(mean - stored) > DRIFT * error + 1e-9 * abs(stored)
        evidence.append(
            RuleEvidence(
                rule.name,
                rule.outcome,
                size,
                share,
                mean,
                low,
                high,
                lift,
                stored,
                stored_share,
                drifted,
            )
        )
    return tuple(evidence)


def _differ(one: float, n_one: float, other: float, n_other: float) -> bool:
    """Whether two proportions differ by more than chance would make them."""
    pooled = (one * n_one + other * n_other) / (n_one + n_other)
    return (
        abs(one - other)
        > DRIFT * math.sqrt(max(pooled * (1 - pooled), 0) * (1 / n_one + 1 / n_other)) + 1e-9
    )


def recounted(predictor: Predictor, ruleset: Ruleset, dataset: Dataset, refit: bool) -> Ruleset:
    """With the dataset's counts. Scores given outright stay, unless class weights made them or
    the rules are to be refitted.
    """
    target, fired = ruleset.target, predictor.rules(rows_of(dataset))
    counts = dataset.tally(fired, len(ruleset.rules))
    weights = 1.0 if dataset.weights is None else dataset.weights
    sums = np.bincount(fired, weights * dataset.outcomes, len(ruleset.rules))

    def updated(rule: Rule, row: list[float], total: float) -> Rule:
        own = tuple(float(f"{count:.12g}") for count in row)
        is_refitted = refit and any(own)
        p = weighted_scores(target, own) if target.class_weights or is_refitted else rule.p
        outcome = rule.outcome
        if is_refitted and target.is_number:
            outcome = float(f"{total / row[0]:.12g}")
        elif is_refitted:
            supported = supported_labels(target, own)
            if not supported[target.labels.index(outcome)]:
                outcome = target.labels[supported.argmax()]
        return replace(rule, outcome=outcome, counts=own, p=p)

    rules = map(updated, ruleset.rules, counts.tolist(), sums.tolist())
    return replace(ruleset, rules=tuple(rules))


def with_score_changes(evaluation: Evaluation, old: Ruleset, new: Ruleset) -> Evaluation:
    """For a ruleset before and after recounting."""
    changes = []
    for pair in zip(old.rules, new.rules, strict=True):
        before, after = (
            dict(zip(old.target.labels, rule.scores(old.target), strict=True)) for rule in pair
        )
        if before != after:
            changes.append(ScoreChange(pair[0].name, before, after))
    refitted = tuple(
        Refit(one.name, one.outcome, other.outcome)
        for one, other in zip(old.rules, new.rules, strict=True)
        if one.outcome != other.outcome
    )
    return replace(evaluation, score_changes=tuple(changes), refitted=refitted)
