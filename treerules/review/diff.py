"""Where two rulesets answer differently."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from treerules.common.arrays import Array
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
from treerules.model.rules import Rule, Ruleset
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.program import Program
from treerules.model.simplify.passes import fewest_boxes
from treerules.review.codes import without_differing_codes
from treerules.review.header_changes import header_changes
from treerules.review.soundness import require_sound, witness
from treerules.review.swaps import Move, Outcome, event_among, is_same, swap_sets
from treerules.review.tally import Tally
from treerules.review.vetting import require_learned

MAX_CHANGES = 100_000
Scores = dict[Label, float]
# Counts the user's rows for two predictors, and says whose target it read.
Count = Callable[[Sequence[Predictor]], tuple[Tally, RuleModel | None]]
# The names of the old rule and of the new one.
Pair = tuple[str | None, str | None]


@dataclass(frozen=True)
class Change:
    """The rows on which `old_rule` fired and `new_rule` fires, one of them, and how many are given.

    `kind` says what `old` and `new` are: "decision", or with the same one "scores" or "reason".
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
    kind: str


@dataclass(frozen=True)
class Diff(Result):
    """`equivalent` is about decisions. Scores are compared where the decision stays, unless
    one side was read from SQL. `notes` are differences in the headers.

    If no change of decision was found but a search was given up, `equivalent` is None. `moves` are
    the swap sets in a table, and `unmoved` its other rows.
    """

    changes: tuple[Change, ...]
    score_changes: tuple[Change, ...]
    notes: tuple[str, ...]
    n_rows: int | None = None
    moves: tuple[Move, ...] = ()
    undecided: tuple[Change, ...] = ()
    reason_changes: tuple[Change, ...] = ()
    unmoved: tuple[Move, ...] = ()
    event: Label | None = None
    is_event_assumed: bool = False
    equivalent: bool | None = field(init=False)

    def __post_init__(self) -> None:
        is_open = not self.changes and any(own.kind == "decision" for own in self.undecided)
        object.__setattr__(self, "equivalent", None if is_open else not self.changes)

    @property
    def has_differences(self) -> bool:
        """Whether any row may get another decision, score or reason."""
        return bool(self.changes or self.score_changes or self.reason_changes or self.undecided)

    def _headline(self) -> str:
        if self.equivalent:
            return "Equivalent: the same decision on every possible row."
        if self.equivalent is None:
            return "Undecided: no change of decision was found, but the search was given up."
        pairs = plural(len(self.changes), "pair")
        return f"Not equivalent: the decision changes for {pairs} of old and new rules."

    def _columns(self) -> Columns:
        changes = (*self.changes, *self.score_changes, *self.reason_changes, *self.undecided)
        columns = columns_of(Change, changes, old=answer, new=answer, row=spell_row)
        del columns["kind"]
        return {"changes": ["undecided" if c.row is None else c.kind for c in changes]} | columns


def diff(old_model: RuleModel, new_model: RuleModel, count: Count | None = None) -> Diff:
    """Gaps are allowed, but overlaps are not."""
    old, new = old_model.only_ruleset("a diff"), new_model.only_ruleset("a diff")
    require_comparable(old_model, new_model)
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
    counts, n_rows, event, moves, unmoved = None, None, None, tuple[Move, ...](), tuple[Move, ...]()
    if count is not None:
        tally, told = count([_predictor(earlier), _predictor(coverage)])
        fired, n_rows = [own.found for own in tally.answers], int(tally.n_rows.sum())
        counts, event = _rows_by_pair(before, after, fired, tally.n_rows), event_among(tally, told)
        moves, unmoved = swap_sets((_outcomes(before), _outcomes(after)), fired, tally, told)
    stored: list[dict[str | None, float]] = [
        {rule.name: sum(rule.counts) for rule in own.rules if rule.counts} for own in (old, new)
    ]
    changes = [
        c for pair, own in found.items() for c in _changes(coverage, pair, own, answers, counts)
    ]

    def size(change: Change) -> tuple[float, ...]:
        """Rows if there are any, then the most training rows that could move, then the space."""
        pair = change.old_rule, change.new_rule
        known = [own[name] for own, name in zip(stored, pair, strict=True) if name in own]
        most = min(known, default=0)
        return change.n_rows or 0, most, sum(_share(coverage.space, f.bounds) for f in found[pair])

    changes.sort(key=size, reverse=True)
    decided = {
        kind: tuple(own for own in changes if own.kind == kind and own.row is not None)
        for kind in ("decision", "scores", "reason")
    }
    return Diff(
        decided["decision"],
        decided["scores"],
        tuple(header_changes(old_model.header, new_model.header)),
        n_rows,
        moves,
        tuple(change for change in changes if change.row is None),
        decided["reason"],
        unmoved,
        event.label if event else None,
        bool(event and event.is_assumed),
    )


def require_comparable(old: RuleModel, new: RuleModel) -> None:
    require_learned(old)
    require_learned(new)
    if old.target.is_number != new.target.is_number:
        raise TreerulesError(
            "one model predicts labels and the other a number, so they cannot be compared"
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


class _Answer(NamedTuple):
    outcome: Outcome
    scores: Scores
    because: str | None


# By the name of a rule, or None for no rule.
_Answers = dict[str | None, _Answer]


def _answers(ruleset: Ruleset, in_full: bool) -> _Answers:
    """SQL that was read back has only the decisions."""
    answers: _Answers = {None: _Answer(None, {}, None)}
    for rule in ruleset.rules:
        scores = sorted(zip(ruleset.target.labels, rule.scores(ruleset.target), strict=False))
        known = {label: p for label, p in scores if p and in_full}
        answers[rule.name] = _Answer(rule.outcome, known, rule.because if in_full else None)
    return answers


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
            return was[1:] != now[1:] or not is_same(was.outcome, now.outcome)

        for firing in firings.within(box, before.before(rule), differs):
            found[old_names[rule], new_names[firing.rule]].append(firing)
            n_found += 1
        if n_found > MAX_CHANGES:
            raise LimitError(
                f"the models differ in more places than can be listed ({MAX_CHANGES:,}); compare "
                "them on data with `evaluate`"
            )
    return found


def _changes(
    coverage: Coverage,
    pair: Pair,
    firings: list[Firing],
    answers: list[_Answers],
    counts: Counter[Pair] | None,
) -> Iterator[Change]:
    space, boxes = coverage.space, [firing.bounds for firing in firings]
    is_exact = all(firing.is_exact for firing in firings)
    if is_exact and len(boxes) > 1:
        boxes = [box for box, _ in fewest_boxes(space, [(box, None) for box in boxes])]
    example = next((firing.witness for firing in firings if firing.witness is not None), None)
    old, new = answers[0][pair[0]], answers[1][pair[1]]
    sides: dict[str, tuple[Any, Any]] = {"decision": (old.outcome, new.outcome)}
    if is_same(old.outcome, new.outcome):
        sides = {"scores": (old.scores, new.scores), "reason": (old.because, new.because)}
    for kind, (was, now) in sides.items():
        if kind == "decision" or was != now:
            yield Change(
                spell_conditions(
                    space.conditions(space.hull(boxes)), coverage.ruleset.feature_named
                ),
                was,
                now,
                None if example is None else witness(coverage, example),
                None if counts is None else counts[pair],
                *pair,
                is_exact and len(boxes) == 1,
                kind,
            )


def _share(space: Space, box: Box) -> float:
    """Of all the atoms."""
    return math.prod(mask.bit_count() / space.axes[a].full.bit_count() for a, mask in box.items())


def _predictor(coverage: Coverage) -> Predictor:
    """One more rule, after the last, takes the rows on which none fires."""
    ruleset = coverage.ruleset
    if coverage.otherwise is None:
        rest = Rule("", (), ruleset.rules[0].outcome, is_otherwise=True)
        ruleset = replace(ruleset, rules=(*ruleset.rules, rest))
    return Predictor(Program(RuleModel.of(ruleset)))


def _outcomes(ruleset: Ruleset) -> list[Outcome]:
    return [*(rule.outcome for rule in ruleset.rules), None]


def _rows_by_pair(old: Ruleset, new: Ruleset, fired: list[Array], n_rows: Array) -> Counter[Pair]:
    old_names, new_names = ([*(rule.name for rule in own.rules), None] for own in (old, new))
    keys, key_of = np.unique(fired[0] * len(new_names) + fired[1], return_inverse=True)
    counts = Counter[Pair]()
    for key, size in zip(keys.tolist(), np.bincount(key_of, n_rows).tolist(), strict=True):
        counts[old_names[key // len(new_names)], new_names[key % len(new_names)]] += int(size)
    return counts
