"""Gathers what a report shows."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from treerules.common.errors import notify
from treerules.common.options import defaults
from treerules.data.options import BreakdownOptions, read_options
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
    from treerules.data.files import read_examples

    rows, evaluation = read_examples(table, read_options(options)), None
    breakdown = {name: options[name] for name in defaults(BreakdownOptions) if options.get(name)}
    if y is not None or breakdown or rows.find(program.target.name) or why_not_stored(program):
        evaluation = model.evaluate(rows, y, sample_weight=weights, **breakdown)
    else:
        notify(f"{rows.origin} has no column {program.target.name!r}, so only stability is shown")
    return Dossier(
        checked,
        against.diff(model, rows, y) if is_comparable else None,
        evaluation,
        None if why_not_stored(program) else model.monitor(rows, sample_weight=weights),
        model.importances(rows) if program.groups and rows.n_rows > 1 else None,
        rows.origin.path and Path(rows.origin.path).name,
    )
