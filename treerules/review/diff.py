"""Where two rulesets answer differently."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treerules.common.errors import LimitError, TreerulesError
from treerules.common.wording import plural
from treerules.model.algebra.boxes import Box, Row, Space
from treerules.model.algebra.coverage import Coverage
from treerules.model.algebra.firing import Firing, Firings
from treerules.model.algebra.witnesses import WitnessSearch
from treerules.model.features import Feature, Kind, Label
from treerules.model.language.results import Columns, Result, answer, columns_of
from treerules.model.language.spelling import (
    spell_conditions,
    spell_declaration,
    spell_row,
)
from treerules.model.rule_model import READ_FROM_SQL, RuleModel
from treerules.model.rules import Ruleset
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.program import Program
from treerules.model.runtime.rows import Rows
from treerules.model.simplify.passes import fewest_boxes
from treerules.review.codes import without_differing_codes
from treerules.review.header_changes import header_changes
from treerules.review.soundness import require_sound, witness

MAX_CHANGES = 100_000
# An outcome is None where no rule fires.
Outcome = Label | float | None
Scores = dict[Label, float]
Encode = Callable[[tuple[Feature, ...]], Rows]
# The names of the old rule and of the new one.
Pair = tuple[str | None, str | None]


@dataclass(frozen=True)
class Change:
    """The rows on which `old_rule` fired and `new_rule` fires, one of them, and how many are given.

    They all meet `conditions`, and so do no others if `is_exact`. Without a `row`, it is undecided
    whether there are any.
    """

    conditions: str
    old: Outcome | Scores
    new: Outcome | Scores
    row: Row | None
    n_rows: int | None
    old_rule: str | None
    new_rule: str | None
    is_exact: bool


@dataclass(frozen=True)
class Move:
    old: Outcome
    new: Outcome
    n_rows: int


@dataclass(frozen=True)
class Diff(Result):
    """`equivalent` is about decisions. Scores are compared where the decision stays, unless
    one side was read from SQL. `notes` are differences in the headers.

    If no change of decision was found but a search was given up, `equivalent` is None.
    """

    changes: tuple[Change, ...]
    score_changes: tuple[Change, ...]
    notes: tuple[str, ...]
    n_rows: int | None = None
    moves: tuple[Move, ...] = ()
    undecided: tuple[Change, ...] = ()
    equivalent: bool | None = field(init=False)

    def __post_init__(self) -> None:
        is_open = not self.changes and any(not isinstance(c.old, dict) for c in self.undecided)
        object.__setattr__(self, "equivalent", None if is_open else not self.changes)

    def _headline(self) -> str:
        if self.equivalent:
            return "Equivalent: the same decision on every possible row."
        if self.equivalent is None:
            return "Undecided: no change of decision was found, but the search was given up."
        pairs = plural(len(self.changes), "pair")
        return f"Not equivalent: the decision changes for {pairs} of old and new rules."

    def _columns(self) -> Columns:
        kinds = ["decision" for _ in self.changes] + ["scores" for _ in self.score_changes]
        kinds += ["undecided" for _ in self.undecided]
        changes = (*self.changes, *self.score_changes, *self.undecided)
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
    answers = [_answers(own, READ_FROM_SQL not in comments) for own in (before, after)]
    found = _differing(earlier, coverage, *answers)
    rows = None if encode is None else encode(features)
    counts = None if rows is None else _rows_by_pair(before, after, rows)
    stored: list[dict[str | None, float]] = [
        {rule.name: sum(rule.counts) for rule in own.rules if rule.counts} for own in (old, new)
    ]
    changes = [_change(coverage, pair, own, answers, counts) for pair, own in found.items()]

    def size(change: Change) -> tuple[float, ...]:
        """Rows if there are any, then the most training rows that could move, then the space."""
        pair = change.old_rule, change.new_rule
        known = [own[name] for own, name in zip(stored, pair, strict=True) if name in own]
        most = min(known, default=0)
        return change.n_rows or 0, most, sum(_share(coverage.space, f.bounds) for f in found[pair])

    changes.sort(key=size, reverse=True)
    decided = [change for change in changes if change.row is not None]
    decisions = [change for change in decided if not isinstance(change.old, dict)]
    moved = Counter[tuple[Any, Any]]()
    for change in changes:
        if not isinstance(change.old, dict):
            moved[change.old, change.new] += change.n_rows or 0
    return Diff(
        tuple(decisions),
        tuple(change for change in decided if isinstance(change.old, dict)),
        tuple(header_changes(old, new)),
        None if rows is None else rows.n_rows,
        tuple(Move(was, now, count) for (was, now), count in moved.most_common() if count),
        tuple(change for change in changes if change.row is None),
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


# By the name of a rule, or None for no rule: its outcome, and any scores to compare.
_Answers = dict[str | None, tuple[Outcome, Scores]]


def _answers(ruleset: Ruleset, has_scores: bool) -> _Answers:
    answers: _Answers = {None: (None, {})}
    for rule in ruleset.rules:
        scores = zip(ruleset.target.labels, rule.scores(ruleset.target), strict=True)
        answers[rule.name] = rule.outcome, {k: p for k, p in sorted(scores) if p and has_scores}
    return answers


def _is_same(old: Outcome, new: Outcome) -> bool:
    return old == new and type(old) is type(new)


def _differing(
    before: Coverage, after: Coverage, old: _Answers, new: _Answers
) -> dict[Pair, list[Firing]]:
    """Where an old rule meets a new one that decides or scores differently."""
    ordered = [box for own in (before, after) for box in own.boxes[: own.ruleset.n_ordered]]
    firings = Firings(after, WitnessSearch(after.space, ordered), before.ruleset.n_ordered)
    old_names, new_names = (
        {None: None} | {at: rule.name for at, rule in enumerate(own.ruleset.rules)}
        for own in (before, after)
    )
    found, n_found = defaultdict(list), 0
    for box, rule in before.claims():

        def differs(other: int | None, was: Any = old[old_names[rule]]) -> bool:
            now = new[new_names[other]]
            return was[1] != now[1] or not _is_same(was[0], now[0])

        for firing in firings.within(box, before.before(rule), differs):
            found[old_names[rule], new_names[firing.rule]].append(firing)
            n_found += 1
        if n_found > MAX_CHANGES:
            raise LimitError(
                f"the models differ in more places than can be listed ({MAX_CHANGES:,}); compare "
                "them on data with `evaluate`"
            )
    return found


def _change(
    coverage: Coverage,
    pair: Pair,
    firings: list[Firing],
    answers: list[_Answers],
    counts: Counter[Pair] | None,
) -> Change:
    space, boxes = coverage.space, [firing.bounds for firing in firings]
    is_exact = all(firing.is_exact for firing in firings)
    if is_exact and len(boxes) > 1:
        boxes = [box for box, _ in fewest_boxes(space, [(box, None) for box in boxes])]
    example = next((firing.witness for firing in firings if firing.witness is not None), None)
    (old, old_scores), (new, new_scores) = answers[0][pair[0]], answers[1][pair[1]]
    return Change(
        spell_conditions(space.conditions(space.hull(boxes)), coverage.ruleset.feature_named),
        old_scores if _is_same(old, new) else old,
        new_scores if _is_same(old, new) else new,
        None if example is None else witness(coverage, example),
        None if counts is None else counts[pair],
        *pair,
        is_exact and len(boxes) == 1,
    )


def _share(space: Space, box: Box) -> float:
    """Of all the atoms."""
    return math.prod(mask.bit_count() / space.axes[a].full.bit_count() for a, mask in box.items())


def _rows_by_pair(old: Ruleset, new: Ruleset, rows: Rows) -> Counter[Pair]:
    fired = [Predictor(Program(RuleModel.of(own))).answers(rows).found for own in (old, new)]
    # No rule is -1, and so the last name.
    old_names, new_names = ([*(rule.name for rule in own.rules), None] for own in (old, new))
    keys = fired[0] % len(old_names) * len(new_names) + fired[1] % len(new_names)
    counts = Counter[Pair]()
    for key, count in zip(*(a.tolist() for a in np.unique(keys, return_counts=True)), strict=True):
        counts[old_names[key // len(new_names)], new_names[key % len(new_names)]] += count
    return counts
