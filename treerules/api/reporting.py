"""Gathers what a report shows."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from treerules.common.errors import NoTargetError, notify
from treerules.common.options import defaults
from treerules.data.options import BreakdownOptions
from treerules.model.runtime.program import Program
from treerules.review.monitor import why_not_stored
from treerules.review.report import Dossier
from treerules.review.vetting import require_learned


def gathered(
    model: Any,
    program: Program,
    table: Any,
    against: Any,
    y: Any,
    weights: Any,
    options: Mapping[str, Any],
) -> Dossier:
    """`model` and `against` are each a `Model`. One with errors is not run."""
    require_learned(program.model)
    checked = model.check()
    is_comparable = against is not None and not any(f.kind == "overlap" for f in checked.findings)
    if table is None or checked.has_errors:
        is_comparable &= not (checked.has_errors and program.groups)
        return Dossier(checked, against.diff(model) if is_comparable else None)
    from treerules.api.measuring import measured

    with measured(table, options, model.n_jobs) as source:
        by, breakdown = (
            options.get("by"),
            {n: options[n] for n in defaults(BreakdownOptions) if n in options},
        )
        if program.groups:
            source = source.in_memory(
                [model, *filter(None, [against])],
                y,
                weights,
                by,
                *np.ravel(options.get("sums", ())).tolist(),
            )
        has_counts, evaluation = not why_not_stored(program), None
        try:
            evaluation = model.evaluate(source, y, sample_weight=weights, **breakdown)
        except NoTargetError as problem:
            if y is not None or not (has_counts or program.groups):
                raise
            notify(f"{problem}; so the report shows what needs none")
        return Dossier(
            checked,
            against.diff(model, source, y, sample_weight=weights) if is_comparable else None,
            evaluation,
            model.monitor(source, sample_weight=weights, by=None if evaluation else by)
            if has_counts
            else None,
            model.importances(source.table) if program.groups and source.table.n_rows > 1 else None,
            source.name,
        )
