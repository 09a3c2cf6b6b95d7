"""evaluate, monitor, importances and report."""

from typing import Annotated, Any

from typer import Option

import treerules
from treerules.cli.common import (
    AsJson,
    DataOption,
    DataPath,
    ModelPath,
    Output,
    TrueValues,
    Weight,
    conclude,
    deliver,
    refuse_to_overwrite,
)
from treerules.cli.flags import reads_data, with_flags
from treerules.common.errors import TreerulesError
from treerules.data.options import BreakdownOptions, ReadOptions


@with_flags(BreakdownOptions, ReadOptions)
def evaluate(
    model: ModelPath,
    data: DataPath,
    target: TrueValues = None,
    weight: Weight = None,
    update: Annotated[
        bool, Option("--update", help="Rewrite the counts in the rule file from this table.")
    ] = False,
    refit: Annotated[
        bool, Option("--refit", help="With --update, also refit each rule's value or label.")
    ] = False,
    output: Annotated[
        str | None,
        Option(
            "--output", "-o", metavar="FILE", help="With --update, write here and not in place."
        ),
    ] = None,
    as_json: AsJson = False,
    *,
    options: dict[str, Any],
) -> None:
    """Measure a model, and each of its rules, on rows whose answers are known."""
    from treerules.api.measuring import measured
    from treerules.review.recount import with_score_changes

    refuse_to_overwrite(output, data)
    if output and not update:
        raise TreerulesError("-o is where --update writes the rule file; add --update")
    if refit and not update:
        raise TreerulesError("--refit changes the file that --update writes; add --update")
    loaded = final = treerules.load(model)
    with measured(data, options, None) as table:
        if update:
            final = loaded.recount(table, target, sample_weight=weight, refit=refit)
        result = final.evaluate(table, target, sample_weight=weight, **options)
    if update:
        deliver(final.to_text(), output or model)
        result = with_score_changes(result, loaded.ruleset, final.ruleset)
    conclude(result, as_json)


@with_flags(BreakdownOptions, ReadOptions)
def report(
    model: ModelPath,
    data: DataOption = None,
    against: Annotated[str | None, Option(metavar="OLD", help="The earlier rule file.")] = None,
    dialect: Annotated[str, Option(help="Of the SQL shown.")] = "duckdb",
    target: TrueValues = None,
    weight: Weight = None,
    name: Annotated[
        str | None, Option(help="What to call the data; by default, its file's name.")
    ] = None,
    output: Output = None,
    *,
    options: dict[str, Any],
) -> None:
    """Write one offline HTML page for a reviewer to sign."""
    refuse_to_overwrite(output, model, data, against)
    if data is None and (target or weight or name or options.keys() & {"by", "sums"}):
        raise TreerulesError("those options are about a table; give it with --data")
    earlier = treerules.load(against) if against else None
    given: dict[str, Any] = {"y": target, "sample_weight": weight, "name": name} | options
    deliver(treerules.load(model).report(data, earlier, dialect, **given), output)


@reads_data
def monitor(
    model: ModelPath,
    data: DataPath,
    baseline: Annotated[
        str | None,
        Option(metavar="FILE", help="Compare with this earlier table, and not the stored counts."),
    ] = None,
    weight: Weight = None,
    by: Annotated[
        str | None, Option(metavar="COLUMN", help="Also give each of its values' action rates.")
    ] = None,
    as_json: AsJson = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show whether new rows have drifted, by rule, action and feature. It needs no target."""
    result = treerules.load(model).monitor(data, baseline, sample_weight=weight, by=by, **options)
    conclude(result, as_json, has_findings=not result.ok)


@reads_data
def importances(
    model: ModelPath, data: DataPath, as_json: AsJson = False, *, options: dict[str, Any]
) -> None:
    """Show how much each feature moves the answers on a table."""
    conclude(treerules.load(model).importances(data, **options), as_json)
