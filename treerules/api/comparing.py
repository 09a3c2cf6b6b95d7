"""Compares two models, on every possible row or on those of a table."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

from treerules.common.errors import TreerulesError
from treerules.model.rule_model import RuleModel
from treerules.review.diff import Diff, diff

if TYPE_CHECKING:
    from treerules.api.model import Model
    from treerules.review.score_diff import ScoreDiff


def compared(
    models: "tuple[Model, Model]",
    written: tuple[RuleModel, RuleModel],
    table: Any,
    y: Any,
    weights: Any,
    reading: Mapping[str, Any],
) -> "Diff | ScoreDiff":
    """The earlier model comes first. `written` has their rules, spelled out."""
    old, new = models
    has_ensemble = any(own.link.adds for own in written)
    if table is None:
        if has_ensemble:
            raise TreerulesError("an ensemble is compared on real rows; give a table (--data)")
        return diff(*written)
    from treerules.api.measuring import measured
    from treerules.api.tables import whole
    from treerules.review.score_diff import score_diff

    with measured(table, reading, old.n_jobs, is_examples=False) as source:
        if has_ensemble:
            source = source.in_memory(models, y, weights)
        count = partial(source.compared, written[::-1], y, weights)
        if not has_ensemble:
            return diff(*written, count)
        encode = partial(whole, source.table, reading={})
        return score_diff(old.predictor, new.predictor, encode, count, source.threads)
