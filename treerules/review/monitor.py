"""Whether new rows, whose outcomes are not known yet, still look like those that were counted."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import DataError, TreerulesError
from treerules.common.wording import figure, plural
from treerules.model.events import event_of
from treerules.model.features import Feature, Label
from treerules.model.language.checksum import STALE, has_fresh_counts, has_stale_counts
from treerules.model.language.gaps import stored_gap_rates
from treerules.model.language.results import Columns, Result, columns_of
from treerules.model.runtime.predictor import Answers
from treerules.model.runtime.program import Program
from treerules.review.evidence_tables import TextTable, group_table
from treerules.review.groups import GroupResult, favoured, label_groups
from treerules.review.segments import (
    Segment,
    band_edges,
    band_segments,
    decision_segments,
    rule_segments,
)
from treerules.review.tally import Tally

# The usual line for a population stability index, and the least share that its logarithm sees.
UNSTABLE, LEAST_SHARE = 0.1, 1e-4
# On many rows any change is beyond chance, so one must also be this large, relatively and outright.
LEAST_RATIO, LEAST_CHANGE = 1.25, 0.0025
# The most often that chance alone may raise an alarm, over all that is tested.
FALSE_ALARMS = 0.01


@dataclass(frozen=True)
class ShareShift:
    """`psi` is its term of the population stability index."""

    name: str
    outcome: Label | float | None
    n_rows: float
    share: float
    stored_share: float
    psi: float
    drifted: bool


@dataclass(frozen=True)
class GapShift:
    """A stored rate is None if the file does not tell it."""

    feature: str
    missing: float
    stored_missing: float | None
    unseen: float
    stored_unseen: float | None
    drifted: bool


@dataclass(frozen=True)
class Stability(Result):
    """`psi` is over the `rules`, which for an ensemble are bands of its score.

    `ok` says that nothing has drifted.
    """

    n_rows: int
    n_stored: float
    psi: float
    is_unstable: bool
    decision_psi: float | None
    rules: tuple[ShareShift, ...]
    decisions: tuple[ShareShift, ...]
    features: tuple[GapShift, ...]
    by: str | None = None
    groups: tuple[GroupResult, ...] = ()
    favourable: Label | None = None
    ok: bool = field(init=False)

    def __post_init__(self) -> None:
        drifts = [own.drifted for own in (*self.rules, *self.decisions)]
        drifts += [own.drifted for own in self.features]
        object.__setattr__(self, "ok", not (self.is_unstable or any(drifts)))

    def __bool__(self) -> bool:
        return self.ok

    def _group_table(self) -> TextTable:
        return group_table(str(self.by), self.groups, has_labels=True)

    def _headline(self) -> str:
        verdict = "No drift" if self.ok else "Drift"
        return f"{verdict} in {plural(self.n_rows, 'row')}: PSI {figure(self.psi, '.3f')}"

    def _columns(self) -> Columns:
        return columns_of(ShareShift, self.rules)


class Profile(NamedTuple):
    """The weight of rows in each segment and with each decision, and the rates of `gaps`.

    Those are by feature: missing and unseen, or NaN if not known.
    """

    n_effective: float
    segments: Array
    decisions: Array
    gaps: Array


def monitor(program: Program, tally: Tally, baseline: Tally | None, by: str | None) -> Stability:
    """Against the `baseline` rows if there are any, and else against what the file stores."""
    if not all(own.weights.any() for own in (tally, baseline) if own):
        raise DataError("the table has no rows to compare")
    edges = None
    if baseline and not program.rule_names:
        edges = band_edges(_scores(program, baseline.answers[0]), baseline.weights)
    now = _profile(program, tally, edges)
    before = _profile(program, baseline, edges) if baseline else _stored_profile(program, tally)
    segments = rule_segments(program.model.rulesets[0]) if edges is None else band_segments(edges)
    result = _stability(program, segments, before, now, int(tally.n_rows.sum()))
    if not tally.groups or program.target.is_number:
        return result
    event = event_of(program.model)
    groups = label_groups(tally, program.target, event)
    return replace(result, by=by, groups=groups, favourable=favoured(program.target, event))


def why_not_stored(program: Program) -> str | None:
    """Why the file has nothing to compare with, if it has not."""
    if not program.rule_names:
        return "an ensemble stores no counts"
    ruleset = program.model.rulesets[0]
    if has_stale_counts(program.model):
        return f"{ruleset.path}: {STALE}; `evaluate --update` recounts them"
    if not all(rule.counts for rule in ruleset.rules) or not any(
        sum(r.counts or ()) for r in ruleset.rules
    ):
        return f"{ruleset.path} lacks counts for its rules; `evaluate --update` counts them"
    return None


def require_stored(program: Program) -> None:
    if problem := why_not_stored(program):
        raise TreerulesError(
            f"{problem}. To compare with an earlier table, give baseline (--baseline)"
        )


def _stored_profile(program: Program, tally: Tally) -> Profile:
    """The file keeps sums of weights, so the rows behind them are judged from the new ones."""
    rules, is_recorded = rule_segments(program.model.rulesets[0]), has_fresh_counts(program.model)
    sizes, decided = (
        np.array([sum(own.counts or ()) for own in segments])
        for segments in (rules, decision_segments(program.target, rules))
    )
    gaps = np.array([_stored_gaps(feature, is_recorded) for feature in program.features])
    n_effective = float(sizes.sum() * tally.n_effective / tally.weights.sum())
    if not tally.is_weighted and (sizes % 1).any():
        n_effective = tally.n_effective
    return Profile(n_effective, sizes, decided, gaps)


def _stored_gaps(feature: Feature, is_recorded: bool) -> tuple[float, float]:
    """Counting notes any rate above zero. Before it did, a stand-in was the sign of none."""
    rates = stored_gap_rates(feature)
    missing, unseen = (
        rates.get(what, math.nan if is_kept and not (is_recorded or rates) else 0.0)
        for what, is_kept in (("missing", feature.keeps_missing), ("unlisted", feature.keeps_other))
    )
    return missing, unseen


def _scores(program: Program, answers: Answers) -> Array:
    if program.target.is_number:
        return answers.outcomes
    event = event_of(program.model, [1, 1])
    return np.asarray(answers.scores[:, event.at] if event else answers.scores.max(axis=1))


def _profile(program: Program, tally: Tally, edges: Array | None) -> Profile:
    (answers,), weights, n_decisions = tally.answers, tally.weights, len(program.target.decisions)
    found = answers.found if edges is None else np.searchsorted(edges, _scores(program, answers))
    sizes = np.bincount(
        found, weights, len(program.rule_names) if edges is None else len(edges) + 1
    )
    decided: Array = np.zeros(0)
    if n_decisions:
        decided = np.bincount(answers.outcomes.astype(np.intp)[answers.found], weights, n_decisions)
    return Profile(tally.n_effective, sizes, decided, tally.gap_weights / sizes.sum())


def _stability(
    program: Program, segments: Sequence[Segment], before: Profile, now: Profile, n_rows: int
) -> Stability:
    n_before, sizes = (
        float(before.segments.sum()),
        np.array([[before.n_effective], [now.n_effective]]),
    )
    n_tests = 1 + len(segments) + len(now.decisions) + now.gaps.size
    deviations = NormalDist().inv_cdf(1 - FALSE_ALARMS / 2 / n_tests)

    def has_moved(old: float, new: float) -> bool:
        is_large = max(old, new) > max(LEAST_RATIO * min(old, new), min(old, new) + LEAST_CHANGE)
        return is_large and _surprise(sizes * [[old, 1 - old], [new, 1 - new]]) > deviations**2

    def shifts(named: Sequence[Segment], old: Array, new: Array) -> tuple[ShareShift, ...]:
        shares = old / n_before, new / now.segments.sum()
        was, share = (np.maximum(own, LEAST_SHARE) for own in shares)
        table = np.column_stack([new, shares[1], shares[0], (share - was) * np.log(share / was)])
        return tuple(
            ShareShift(own.name, own.outcome, size, share, stored, psi, has_moved(stored, share))
            for own, (size, share, stored, psi) in zip(named, table.tolist(), strict=True)
        )

    rules = shifts(segments, before.segments, now.segments)
    decisions = shifts(decision_segments(program.target, ()), before.decisions, now.decisions)
    features = []
    for feature, old, new in zip(
        program.features, before.gaps.tolist(), now.gaps.tolist(), strict=True
    ):
        missing, unseen = (None if math.isnan(rate) else rate for rate in old)
        drifted = any(map(has_moved, old, new))
        features.append(GapShift(feature.name, new[0], missing, new[1], unseen, drifted))
    psi, freedom = sum(own.psi for own in rules), max(1, len(rules) - 1)
    shares = np.array([[own.stored_share, own.share] for own in rules]).T
    # That quantile of a chi-squared, by Wilson and Hilferty's cube.
    by_chance = freedom * (1 - 2 / (9 * freedom) + deviations * math.sqrt(2 / (9 * freedom))) ** 3
    return Stability(
        n_rows,
        n_before,
        psi,
        psi >= UNSTABLE and _surprise(sizes * shares) > by_chance,
        sum(own.psi for own in decisions) if decisions else None,
        rules,
        decisions,
        tuple(features),
    )


def _surprise(counts: Array) -> float:
    """The G statistic, which unlike a standard error holds where few rows are expected."""
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(2 * (counts[counts > 0] * np.log(counts[counts > 0] / expected[counts > 0])).sum())
