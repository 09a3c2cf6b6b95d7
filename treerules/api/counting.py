"""Counts a table's rows by rule, to compare with a model's counts or to replace them."""

from collections.abc import Mapping
from typing import Any

from treerules.api.measuring import measured
from treerules.data.databases.locating import for_second_table
from treerules.model.rule_model import RuleModel
from treerules.model.runtime.predictor import Predictor
from treerules.model.runtime.program import Program
from treerules.review.monitor import Stability, monitor, require_stored
from treerules.review.recount import recounted
from treerules.review.tally import Request
from treerules.review.vetting import require_one_rule_per_row


def monitored(
    predictor: Predictor,
    table: Any,
    baseline: Any,
    weights: Any,
    by: str | None,
    reading: Mapping[str, Any],
    n_jobs: int | None,
) -> Stability:
    earlier = None
    if baseline is None:
        require_stored(predictor.program)
    else:
        column = weights if isinstance(weights, str) else None
        with measured(baseline, for_second_table(reading), n_jobs, is_examples=False) as source:
            earlier = source.tally([predictor], Request(weights=column))
    with measured(table, reading, n_jobs, is_examples=False) as source:
        tally = source.tally([predictor], Request(weights=weights, by=by))
    return monitor(predictor.program, tally, earlier, by)


def with_counts_of(
    program: Program,
    table: Any,
    y: Any,
    weights: Any,
    refit: bool,
    reading: Mapping[str, Any],
    n_jobs: int | None,
) -> RuleModel:
    program.model.only_ruleset("counting")
    # Policies wait until afterwards, since counting may be what mends one about scores.
    require_one_rule_per_row(program)
    with measured(table, reading, n_jobs) as source:
        tally = source.labelled(Predictor(program), Request(program.model.target, y, weights))
    return recounted(program, tally, refit)
