"""Two models compared on a table, for ensembles, where no exact answer is within reach."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import DataError
from treerules.common.wording import plural
from treerules.model.dataset import Dataset
from treerules.model.events import Event, event_in
from treerules.model.features import Feature, Label, Target
from treerules.model.language.results import Columns, Result, columns_of
from treerules.model.language.writer import fingerprint
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.rows import Rows
from treerules.review.brevity import abridged
from treerules.review.diff import Count, require_comparable
from treerules.review.header_changes import header_changes
from treerules.review.swaps import Move, Outcome, event_among, swap_sets

SHIFT_QUANTILES = (0.01, 0.1, 0.5, 0.9, 0.99)
# The tree that describes where they disagree, and how many of its leaves are shown.
DEPTH, N_LEAVES, LEAST_SHARE, FEW_ROWS, N_SHOWN = 4, 10, 0.005, 5, 4


@dataclass(frozen=True)
class Disagreement:
    """The rows that meet `conditions`: how many get another decision, and their mean shift."""

    conditions: str
    n_rows: int
    n_flipped: int | None
    shift: float | None


@dataclass(frozen=True)
class ScoreDiff(Result):
    """A shift is the new score of the label `scored`, or the new prediction, less the old.

    `equivalent` is None if the files differ but no row of the table shows it. `moves` are the swap
    sets, and `unmoved` the other rows.
    """

    equivalent: bool | None
    n_rows: int
    scored: Label | None
    mean_shift: float | None
    mean_absolute_shift: float | None
    largest_shift: float | None
    shift_quantiles: dict[float, float]
    moves: tuple[Move, ...]
    unmoved: tuple[Move, ...]
    disagreements: tuple[Disagreement, ...]
    notes: tuple[str, ...]
    event: Label | None
    is_event_assumed: bool
    # The models have no decision in common, as when only one has actions.
    is_crossed: bool

    @property
    def has_differences(self) -> bool:
        """Whether any row may get another decision or score."""
        return not self.equivalent

    def _headline(self) -> str:
        if self.equivalent is None:
            return f"Undecided: the same decisions on these {plural(self.n_rows, 'row')}."
        return "Equivalent: the same model." if self.equivalent else "Not equivalent."

    def _columns(self) -> Columns:
        return columns_of(Disagreement, self.disagreements)


def score_diff(
    old: Predictor,
    new: Predictor,
    encode: Callable[[Sequence[Feature]], Rows],
    count: Count,
    threads: int,
) -> ScoreDiff:
    models = old.program.model, new.program.model
    require_comparable(*models)
    rows = [encode(own.program.features) for own in (old, new)]
    if not rows[0].n_rows:
        raise DataError("the table has no rows to compare the models on")
    tally, told = count([old, new])
    answers, event = tally.answers, event_among(tally, told)
    is_crossed = bool(models[1].target.labels) and not set(models[0].target.decisions) & set(
        models[1].target.decisions
    )
    said = tuple(own.outcomes[own.found] for own in answers)
    moves, unmoved, flipped = tuple[Move, ...](), tuple[Move, ...](), None
    scored, shifts = None, said[1] - said[0]
    if models[1].target.labels:
        before, after = (list[Outcome](model.target.decisions) for model in models)
        found = said[0].astype(np.intp), said[1].astype(np.intp)
        moves, unmoved = swap_sets((before, after), found, tally, told)
        flipped = np.array(before, object)[found[0]] != np.array(after, object)[found[1]]
        scored = _label_to_score(models[1].target, event, answers[1].scores)
        shifts = np.full(len(flipped), np.nan)
        if scored in models[0].target.labels:
            was, now = (
                own.scores[own.found, model.target.labels.index(scored)]
                for own, model in zip(answers, models, strict=True)
            )
            shifts = now - was
    is_scored, is_twin = (
        not np.isnan(shifts).any(),
        fingerprint(models[0]) == fingerprint(models[1]),
    )
    differs = shifts.any() if flipped is None else flipped.any()
    features = {
        f.name: (f, own.column(f.name))
        for p, own in zip((old, new), rows, strict=True)
        for f in p.program.features
    }
    return ScoreDiff(
        True if is_twin else False if differs else None,
        len(shifts),
        scored,
        float(np.average(shifts, weights=tally.weights)) if is_scored else None,
        float(np.average(np.abs(shifts), weights=tally.weights)) if is_scored else None,
        float(shifts[np.abs(shifts).argmax()]) if is_scored else None,
        dict(zip(SHIFT_QUANTILES, np.quantile(shifts, SHIFT_QUANTILES).tolist(), strict=True))
        if is_scored
        else {},
        moves,
        unmoved,
        _disagreements(
            list(features.values()),
            None if is_crossed else flipped,
            shifts if is_scored else None,
            threads,
        ),
        tuple(header_changes(models[0].header, models[1].header)),
        event.label if event else None,
        bool(event and event.is_assumed),
        is_crossed,
    )


def _label_to_score(target: Target, event: Event | None, scores: Array) -> Label:
    """The event, or else the label that the new model expects least often."""
    expected = np.nansum(scores, axis=0)
    event = event if event and event.label in target.labels else event_in(target, expected)
    return event.label if event else target.labels[int(expected.argmin())]


def _disagreements(
    columns: Sequence[tuple[Feature, Array]],
    flipped: Array | None,
    shifts: Array | None,
    threads: int,
) -> tuple[Disagreement, ...]:
    """Where most decisions flip; if none does, where the scores shift most."""
    from treerules.learning.grow.plain import plain_tree
    from treerules.learning.prune.training_only import best_first
    from treerules.model.runtime.runner import leaves_of

    has_flips = flipped is not None and flipped.any()
    aim = flipped if has_flips else shifts
    if aim is None or not aim.any():
        return ()
    features = tuple(f.without_stand_ins() for f, _ in columns)
    rows = Dataset(
        features, tuple(own for _, own in columns), Target("aim"), aim.astype(np.float64)
    )
    least = max(FEW_ROWS, int(LEAST_SHARE * len(rows)))
    tree = best_first(plain_tree(rows, threads, max_depth=DEPTH, min_samples_leaf=least), N_LEAVES)
    leaf_of, (ruleset, leaves) = leaves_of(tree.splits, rows), tree.to_ruleset()
    found, overall = [], np.abs(rows.outcomes.mean())
    for rule, leaf in zip(ruleset.rules, leaves, strict=True):
        own = leaf_of == leaf
        if own.any() and (mean := abs(rows.outcomes[own].mean())) and mean >= overall * (1 - 1e-9):
            disagreement = Disagreement(
                abridged(rule.conditions, ruleset.feature_named),
                int(own.sum()),
                None if flipped is None else int(flipped[own].sum()),
                None if shifts is None else float(shifts[own].mean()),
            )
            found.append((mean**2 * disagreement.n_rows, disagreement))
    return tuple(own for _, own in sorted(found, key=lambda pair: -pair[0])[:N_SHOWN])
