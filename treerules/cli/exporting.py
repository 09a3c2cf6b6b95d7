"""export and verify."""

from typing import Annotated, Any

from typer import Option

import treerules
from treerules.cli.common import (
    AsJson,
    DataOption,
    ModelPath,
    Output,
    conclude,
    deliver,
    refuse_to_overwrite,
)
from treerules.cli.flags import require_own, with_flags
from treerules.common.errors import TreerulesError, require_choice
from treerules.data.options import ReadOptions
from treerules.exporters.registry import EXPORTERS
from treerules.exporters.sql.options import SqlStyle


@with_flags(*(exporter.options for exporter in EXPORTERS.values()))
def export(
    model: ModelPath,
    to: Annotated[str, Option(metavar="|".join(EXPORTERS), show_default=False)],
    output: Output = None,
    *,
    options: dict[str, Any],
) -> None:
    """Write a model as code, as a table or as a picture."""
    require_choice("--to", to, EXPORTERS)
    refuse_to_overwrite(output, model)
    groups = {f"--to {name}": exporter.options for name, exporter in EXPORTERS.items()}
    require_own(options, EXPORTERS[to].options, groups)
    if EXPORTERS[to].is_binary and not output:
        raise TreerulesError(f"a {to.upper()} needs a file; give -o")
    options = EXPORTERS[to].options_at(output, options)
    deliver(treerules.load(model).export(to, **options), output)


@with_flags(SqlStyle, ReadOptions)
def verify(
    model: ModelPath,
    data: DataOption = None,
    engine: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|URL",
            help="python, node, java, sqlite, duckdb, clickhouse, spark, or a postgres, mysql or "
            "trino URL.",
        ),
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="FILE", help="Run this .sql, .py, .js or .java file, not a fresh export."),
    ] = None,
    as_json: AsJson = False,
    *,
    options: dict[str, Any],
) -> None:
    """Run exported code on rows at every boundary, and list where it disagrees with the rules."""
    result = treerules.load(model).verify(engine or (), table=data, against=against, **options)
    conclude(result, as_json, has_findings=not result.ok)
