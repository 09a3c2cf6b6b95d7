"""How a model does on rows whose answers are known."""

from dataclasses import dataclass

import numpy as np

from treerules.common.wording import figure, plural
from treerules.model.dataset import Dataset
from treerules.model.features import Label
from treerules.model.language.results import Columns, Result, columns_of
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.rows import rows_of
from treerules.review.metrics import label_metrics, number_metrics
from treerules.review.rule_evidence import RuleEvidence, rule_evidence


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

    def _headline(self) -> str:
        metrics = (f"{name.replace('_', ' ')} {figure(own)}" for name, own in self.metrics.items())
        return f"{plural(self.n_rows, 'row')}: {', '.join(metrics)}"

    def _columns(self) -> Columns:
        if self.rules:
            return columns_of(RuleEvidence, self.rules)
        return {"metric": list(self.metrics), "value": list(self.metrics.values())}


def evaluate(predictor: Predictor, dataset: Dataset, threads: int) -> Evaluation:
    program, target = predictor.program, dataset.target
    weights = np.ones(len(dataset)) if dataset.weights is None else dataset.weights
    groups, said, scores = predictor.answers(rows_of(dataset), threads)
    evidence: tuple[RuleEvidence, ...] = ()
    if program.rule_names:
        evidence = rule_evidence(program.model.rulesets[0], dataset, groups, weights)
    confusion = (
        dataset.tally(said.astype(np.intp)[groups], len(target.labels)).T
        if target.labels
        else np.empty(0)
    )
    if target.labels:
        metrics = label_metrics(target, confusion, dataset.tally(groups, len(said)), scores)
    else:
        metrics = number_metrics(dataset.outcomes, said[groups], weights)
    gaps = tuple(
        FeatureGaps(f.name, int(np.isnan(column).sum()), 0)
        if f.is_ordered
        else FeatureGaps(
            f.name, int((column == f.missing_code).sum()), int((column == f.other_code).sum())
        )
        for f, column in zip(dataset.features, dataset.columns, strict=True)
    )
    return Evaluation(len(dataset), metrics, target.labels, confusion.tolist(), evidence, gaps)
