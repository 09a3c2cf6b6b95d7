"""Whether new rows, whose outcomes are not known yet, still look like those that were counted."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import DataError, TreerulesError
from treerules.common.wording import figure, plural
from treerules.model.events import event_of
from treerules.model.features import Feature, Label
from treerules.model.language.checksum import STALE, has_fresh_counts, has_stale_counts
from treerules.model.language.gaps import gaps_in, stored_gap_rates
from treerules.model.language.results import Columns, Result, columns_of
from treerules.model.runtime.predictor import Answers, Predictor
from treerules.model.runtime.program import Program
from treerules.model.runtime.rows import Rows
from treerules.review.segments import (
    Segment,
    band_edges,
    band_segments,
    decision_segments,
    rule_segments,
)

# The usual line for a population stability index, and the least share that its logarithm sees.
UNSTABLE, LEAST_SHARE = 0.1, 1e-4
# On many rows any change is beyond chance, so one must also be this large, relatively and outright.
LEAST_RATIO, LEAST_CHANGE = 1.25, 0.0025
# The most often that chance alone may raise an alarm, over all that is tested.
FALSE_ALARMS = 0.01

Batches = Iterable[tuple[Rows, Array | None]]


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
    ok: bool = field(init=False)

    def __post_init__(self) -> None:
        drifts = [own.drifted for own in (*self.rules, *self.decisions)]
        drifts += [own.drifted for own in self.features]
        object.__setattr__(self, "ok", not (self.is_unstable or any(drifts)))

    def __bool__(self) -> bool:
        return self.ok

    def _headline(self) -> str:
        verdict = "No drift" if self.ok else "Drift"
        return f"{verdict} in {plural(self.n_rows, 'row')}: PSI {figure(self.psi, '.3f')}"

    def _columns(self) -> Columns:
        return columns_of(ShareShift, self.rules)


class Profile(NamedTuple):
    """The weight of rows in each segment and with each decision, and the rates of `gaps`.

    Those are by feature: missing and unseen, or NaN if not known.
    """

    n_rows: int
    segments: Array
    decisions: Array
    gaps: Array


def monitor(
    predictor: Predictor, rows: Batches, baseline: Batches | None, threads: int
) -> Stability:
    """Against the `baseline` rows if there are any, and else against what the file stores."""
    program, edges = predictor.program, None
    if baseline is not None and not program.rule_names:
        baseline = list(baseline)
        scores = [_scores(program, predictor.answers(own, threads)) for own, _ in baseline]
        weights = [np.ones(own.n_rows) if given is None else given for own, given in baseline]
        edges = (
            band_edges(np.concatenate(scores), np.concatenate(weights))
            if any(map(len, scores))
            else np.empty(0)
        )
    before = (
        stored_profile(program)
        if baseline is None
        else _profile(predictor, baseline, edges, threads)
    )
    segments = rule_segments(program.model.rulesets[0]) if edges is None else band_segments(edges)
    return stability(program, segments, before, _profile(predictor, rows, edges, threads))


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


def stored_profile(program: Program) -> Profile:
    if problem := why_not_stored(program):
        raise TreerulesError(
            f"{problem}. To compare with an earlier table, give baseline (--baseline)"
        )
    rules, is_recorded = rule_segments(program.model.rulesets[0]), has_fresh_counts(program.model)
    sizes, decided = (
        np.array([sum(own.counts or ()) for own in segments])
        for segments in (rules, decision_segments(program.target, rules))
    )
    gaps = np.array([_stored_gaps(feature, is_recorded) for feature in program.features])
    return Profile(round(sizes.sum()), sizes, decided, gaps)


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


def _profile(predictor: Predictor, batches: Batches, edges: Array | None, threads: int) -> Profile:
    program, n_rows = predictor.program, 0
    sizes = np.zeros(len(program.rule_names) if edges is None else len(edges) + 1)
    decided, gaps = np.zeros(len(program.target.decisions)), np.zeros((len(program.features), 2))
    for rows, weights in batches:
        answers, n_rows = predictor.answers(rows, threads), n_rows + rows.n_rows
        found = (
            answers.found if edges is None else np.searchsorted(edges, _scores(program, answers))
        )
        sizes += np.bincount(found, weights, len(sizes))
        if len(decided):
            decided += np.bincount(
                answers.outcomes.astype(np.intp)[answers.found], weights, len(decided)
            )
        for at, feature in enumerate(program.features):
            marks = gaps_in(feature, rows.column(feature.name))
            gaps[at] += [own.sum() if weights is None else weights[own].sum() for own in marks]
    if not sizes.any():
        raise DataError("the table has no rows to compare")
    return Profile(n_rows, sizes, decided, gaps / sizes.sum())


def stability(
    program: Program, segments: Sequence[Segment], before: Profile, now: Profile
) -> Stability:
    n_before, sizes = float(before.segments.sum()), np.array([[before.n_rows or 1], [now.n_rows]])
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
        now.n_rows,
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
