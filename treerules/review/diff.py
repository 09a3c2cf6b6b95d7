"""Where two rulesets answer differently."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treerules.common.errors import LimitError, TreerulesError
from treerules.common.wording import plural
from treerules.model.algebra.boxes import Box, Row, Space, intersection
from treerules.model.algebra.coverage import Coverage
from treerules.model.features import Feature, Kind, Label
from treerules.model.language.results import Columns, Result, answer, columns_of
from treerules.model.language.spelling import (
    spell_conditions,
    spell_declaration,
    spell_name,
    spell_row,
    spell_value,
)
from treerules.model.language.writer import spell_policy
from treerules.model.rule_model import READ_FROM_SQL, RuleModel
from treerules.model.rules import Rule, Ruleset
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.program import Program
from treerules.model.runtime.rows import Rows
from treerules.model.simplify.passes import fewest_boxes
from treerules.review.codes import without_differing_codes
from treerules.review.soundness import require_sound, witness

MAX_PAIRS = 1_500_000
MAX_CHANGES = 100_000
# An outcome is None where no rule fires.
Outcome = Label | float | None
Scores = dict[Label, float]
Encode = Callable[[tuple[Feature, ...]], Rows]


@dataclass(frozen=True)
class Change:
    """One region, a row in it, and how many of the given rows are there."""

    conditions: str
    old: Outcome | Scores
    new: Outcome | Scores
    row: Row
    n_rows: int | None = None


@dataclass(frozen=True)
class Move:
    old: Outcome
    new: Outcome
    n_rows: int


@dataclass(frozen=True)
class Diff(Result):
    """`equivalent` is about decisions. Scores are compared where the decision stays, unless
    one side was read from SQL. `notes` are differences in the headers.
    """

    changes: tuple[Change, ...]
    score_changes: tuple[Change, ...]
    notes: tuple[str, ...]
    n_rows: int | None = None
    moves: tuple[Move, ...] = ()
    equivalent: bool = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "equivalent", not self.changes)

    def _headline(self) -> str:
        if self.equivalent:
            return "Equivalent: the same decision on every possible row."
        return f"Not equivalent: the decision changes in {plural(len(self.changes), 'region')}."

    def _columns(self) -> Columns:
        kinds = ["decision" for _ in self.changes] + ["scores" for _ in self.score_changes]
        changes = (*self.changes, *self.score_changes)
        return {"changes": kinds} | columns_of(
            Change, changes, old=answer, new=answer, row=spell_row
        )


def diff(old_model: RuleModel, new_model: RuleModel, encode: Encode | None = None) -> Diff:
    """Gaps are allowed, but overlaps are not. `encode` gives the user's rows for some features."""
    old, new = old_model.only_ruleset("a diff"), new_model.only_ruleset("a diff")
    if old.target.is_number != new.target.is_number:
        raise TreerulesError(
            "one model predicts labels and the other a number, so they cannot be compared"
        )
    before, after = without_differing_codes(old, new), without_differing_codes(new, old)
    features = _common_features(before, after)
    before, after = before.on_features(features), after.on_features(features)
    everything = [*before.distinct_conditions, *after.distinct_conditions]
    earlier, coverage = Coverage.of(before, everything), Coverage.of(after, everything)
    for ruleset, covered in ((old, earlier), (new, coverage)):
        if covered.has_overlap:
            require_sound(Coverage.of(ruleset))
    comments = (*old_model.header.source.comments_before, *new_model.header.source.comments_before)
    decisions, scores = _differing(earlier, coverage, READ_FROM_SQL not in comments)
    rows = None if encode is None else encode(features)
    changes = _changes(coverage, decisions, rows)
    moved = Counter[tuple[Any, Any]]()
    for change in changes:
        moved[change.old, change.new] += change.n_rows or 0
    return Diff(
        tuple(changes),
        tuple(_changes(coverage, scores, rows)),
        tuple(_notes(old, new)),
        None if rows is None else rows.n_rows,
        tuple(Move(was, now, count) for (was, now), count in moved.most_common() if count),
    )


def _common_features(old: Ruleset, new: Ruleset) -> tuple[Feature, ...]:
    """A feature that the files declare differently is compared on its raw values."""
    common = {feature.name: feature for feature in old.used_features}
    for feature in new.used_features:
        other = common.setdefault(feature.name, feature)
        if replace(other, written=feature.written) == feature:
            continue
        types = {type(value) for value in (*other.categories, *feature.categories)}
        if (other.kind, other.utc) != (feature.kind, feature.utc) or len(types) > 1:
            raise TreerulesError(
                f"{feature.name!r} has another type in each model ({spell_declaration(other)}; "
                f"{spell_declaration(feature)}), so no row fits both"
            )
        raw = feature.without_stand_ins()
        if feature.kind is Kind.CATEGORY and raw != other.without_stand_ins():
            raw = replace(raw, categories=tuple(other.codes | feature.codes), spellings=())
        common[feature.name] = raw
    return tuple(common.values())


Tagged = list[tuple[Box, tuple[Any, Any]]]


def _differing(before: Coverage, after: Coverage, has_scores: bool) -> tuple[Tagged, Tagged]:
    """The regions where the decision differs, and those where only the scores do."""

    def said(rule: Rule | None, ruleset: Ruleset) -> tuple[Any, Any]:
        if rule is None:
            return None, None
        scores = zip(ruleset.target.labels, rule.scores(ruleset.target), strict=True)
        return rule.outcome, tuple(
            sorted(pair for pair in scores if pair[1])
        ) if has_scores else None

    rules = after.ruleset.rules
    answers = {at: said(rule, after.ruleset) for at, rule in enumerate(rules)}
    cells = {cell.node: cell for cell in after.carving.cells}
    decisions, scores, n_pairs = Tagged(), Tagged(), 0
    for box, rule in (*before.regions(), *((gap, None) for gap in before.gaps)):
        (old, old_scores), seen = said(rule, before.ruleset), set()
        for node in after.carving.cells_meeting(box):
            n_pairs += 1
            new, new_scores = answers.get(after.rule_at.get(node, -1), (None, None))
            is_same = old == new and type(old) is type(new)
            if is_same and not (old_scores and new_scores and old_scores != new_scores):
                continue
            # A rule's own box stands for all its cells.
            members = cells[node].members
            if members and members[0] in seen:
                continue
            seen.update(members)
            region = intersection(box, after.boxes[members[0]] if members else cells[node].region)
            (scores if is_same else decisions).append(
                (region, (old_scores, new_scores) if is_same else (old, new))
            )
        if n_pairs > MAX_PAIRS or len(decisions) + len(scores) > MAX_CHANGES:
            raise LimitError(
                f"the models differ in more regions than can be listed ({MAX_CHANGES:,}); compare "
                "them on data with `evaluate`"
            )
    return decisions, scores


def _changes(coverage: Coverage, tagged: Tagged, rows: Rows | None) -> list[Change]:
    space, ruleset = coverage.space, coverage.ruleset
    regions = fewest_boxes(space, tagged)
    counts = [None] * len(regions) if rows is None else _count_rows(space, ruleset, regions, rows)
    changes = [
        Change(
            spell_conditions(space.conditions(box), ruleset.feature_named),
            _shown(tag[0]),
            _shown(tag[1]),
            witness(coverage, box),
            count,
        )
        for (box, tag), count in zip(regions, counts, strict=True)
    ]
    return sorted(changes, key=lambda change: -(change.n_rows or 0))


def _shown(tag: Any) -> Any:
    return dict(tag) if isinstance(tag, tuple) else tag


def _count_rows(space: Space, ruleset: Ruleset, regions: Tagged, rows: Rows) -> list[int]:
    outcome = ruleset.rules[0].outcome
    rules = [Rule("", space.conditions(box), outcome) for box, _ in regions]
    counter = replace(ruleset, rules=(*rules, Rule("", (), outcome, is_otherwise=True)))
    fired = Predictor(Program(RuleModel.of(counter))).answers(rows).found
    return list(np.bincount(fired, minlength=len(rules) + 1)[:-1].tolist())


def _notes(old: Ruleset, new: Ruleset) -> Iterator[str]:
    def header(ruleset: Ruleset) -> dict[str, str]:
        target = ruleset.target
        labels = ", ".join(map(spell_value, target.labels)) or "number"
        return (
            {"target": f"{spell_name(target.name)}: {labels}"}
            | {
                name: str(value)
                for name, value in (
                    ("class weights", target.class_weights),
                    ("costs", target.costs),
                )
                if value
            }
            | {f"feature {spell_name(f.name)}": spell_declaration(f) for f in ruleset.features}
            | {
                f"policy {spell_name(p.name)}": spell_policy(p, ruleset.feature_named)
                for p in ruleset.policies
            }
        )

    before, after = header(old), header(new)
    for subject in before | after:
        if subject not in after:
            yield f"{subject} is gone"
        elif subject not in before:
            yield f"{subject} is new: {after[subject]}"
        elif before[subject] != after[subject]:
            yield f"{subject} was {before[subject]}; it is now {after[subject]}"
