"""What `evaluate` finds."""

from dataclasses import dataclass

from treerules.common.wording import figure, plural
from treerules.model.features import Label
from treerules.model.language.results import Columns, Result, columns_of, spread_out
from treerules.review.evidence_tables import TextTable, decision_table, group_table, rule_table
from treerules.review.gains_table import Band
from treerules.review.groups import GroupResult
from treerules.review.rule_evidence import RuleEvidence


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
    """`confusion[i][j]` counts rows of label i that were given label, or action, j.

    With an `event`, `gains` has the rules or an ensemble's bands of score from the riskiest down,
    and `decisions` the same for each action or label. An ensemble for a number has `bands` of its
    predictions instead. `groups` are the values of the column `by`.
    `n_rows` have a target; `n_unknown` more count only in those tables' shares.
    """

    n_rows: int
    metrics: dict[str, float]
    labels: tuple[Label, ...]
    confusion: list[list[float]]
    rules: tuple[RuleEvidence, ...]
    features: tuple[FeatureGaps, ...]
    score_changes: tuple[ScoreChange, ...] | None = None
    refitted: tuple[Refit, ...] = ()
    event: Label | None = None
    is_event_assumed: bool = False
    actions: tuple[Label, ...] = ()
    gains: tuple[Band, ...] = ()
    decisions: tuple[Band, ...] = ()
    bands: tuple[RuleEvidence, ...] = ()
    by: str | None = None
    groups: tuple[GroupResult, ...] = ()
    favourable: Label | None = None
    n_unknown: int = 0
    is_weighted: bool = False

    def __getitem__(self, metric: str) -> float:
        return self.metrics[metric]

    def _tables(self, with_stored: bool = True) -> dict[str, TextTable]:
        """Those that it has, of "decisions", "rules" and "groups"."""
        tables = {}
        if self.decisions:
            tables["decisions"] = decision_table(self.decisions, bool(self.actions), with_stored)
        if listed := self.gains or self.rules or self.bands:
            tables["rules"] = rule_table(listed, bool(self.labels), with_stored)
        if self.by is not None:
            tables["groups"] = group_table(self.by, self.groups, bool(self.labels))
        return {name: own.by_weight() if self.is_weighted else own for name, own in tables.items()}

    def _headline(self) -> str:
        metrics = (f"{name.replace('_', ' ')} {figure(own)}" for name, own in self.metrics.items())
        return f"{plural(self.n_rows, 'row')}: {', '.join(metrics)}"

    def _columns(self) -> Columns:
        if listed := self.gains or self.rules or self.bands:
            return spread_out(columns_of(type(listed[0]), listed))
        return {"metric": list(self.metrics), "value": list(self.metrics.values())}
