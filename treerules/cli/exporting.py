"""export, verify and import."""

import json
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import treerules
from treerules.cli.common import (
    AsJson,
    DataOption,
    ModelPath,
    Output,
    conclude,
    deliver,
    reads_data,
    refuse_to_overwrite,
    with_options,
)
from treerules.core.errors import TreerulesError, notify, require_choice
from treerules.core.files import read_text
from treerules.sql.dialects import DIALECTS

FORMATS = ("python", "sql", "csv", "markdown", "json", "svg", "dot", "png", "tree")
DIALECT_HELP = f"One of {', '.join(DIALECTS)}; by default, duckdb."
Style = Annotated[str, Option(metavar="fast|review", help="Nested tests, or one WHEN per rule.")]
PredictionColumn = Annotated[
    str, Option(metavar="NAME", help="The name of the prediction's column.")
]
RuleColumn = Annotated[
    str, Option(metavar="NAME", help="The name of the rule's column; '' for none.")
]


def _sql(
    dialect: Annotated[str | None, Option(help=DIALECT_HELP)] = None,
    table: Annotated[
        str | None, Option(help="Write a SELECT from this table, and not a bare expression.")
    ] = None,
    view: Annotated[str | None, Option(help="Write a CREATE VIEW of this name.")] = None,
    dbt: Annotated[
        bool, Option("--dbt", help="Write a dbt model; --table is a model, or source.table.")
    ] = False,
    style: Style = "fast",
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add a column for each label's score.")
    ] = False,
    expression: Annotated[
        str, Option(metavar="prediction|rule|probability", help="Which bare expression to write.")
    ] = "prediction",
    label: Annotated[
        str | None, Option(help="Whose probability the bare expression gives.")
    ] = None,
    prediction_column: PredictionColumn = "prediction",
    rule_column: RuleColumn = "rule",
    probability_prefix: Annotated[
        str, Option(help="Before the label in a score's column name.")
    ] = "p_",
    check_size: Annotated[
        bool, Option(help="Refuse SQL longer than the engine takes by default.")
    ] = True,
) -> None:
    """Only its signature is used."""


@with_options(_sql, "sql")
def export(
    model: ModelPath,
    to: Annotated[str, Option(metavar="|".join(FORMATS), show_default=False)],
    output: Output = None,
    *,
    sql: dict[str, Any],
) -> None:
    """Write a model as code, as a table or as a picture."""
    require_choice("--to", to, FORMATS)
    refuse_to_overwrite(output, model)
    if sql and to != "sql":
        raise TreerulesError(f"--{next(iter(sql)).replace('_', '-')} applies only to --to sql")
    if to == "png" and not output:
        raise TreerulesError("a PNG needs a file; give -o")
    if "expression" in sql:
        sql["output"] = sql.pop("expression")
    deliver(
        getattr(treerules.load(model), "tree_text" if to == "tree" else f"to_{to}")(**sql), output
    )


@reads_data
def verify(
    model: ModelPath,
    data: DataOption = None,
    engine: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|URL",
            help="python, sqlite, duckdb, clickhouse, spark, or a postgres:// or mysql:// URL.",
        ),
    ] = None,
    against: Annotated[
        str | None,
        Option(metavar="FILE", help="Run this .sql or .py file, and not a fresh export."),
    ] = None,
    style: Style = "fast",
    prediction_column: PredictionColumn = "prediction",
    rule_column: RuleColumn = "rule",
    as_json: AsJson = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Run exported code on rows at every boundary, and list where it disagrees with the rules."""
    result = treerules.load(model).verify(
        engine or (),
        table=data,
        against=against,
        style=style,
        prediction_column=prediction_column,
        rule_column=rule_column,
        **reading,
    )
    conclude(result, as_json, has_findings=not result.ok)


def _categories(options: list[str]) -> dict[str, Any]:
    """From NAME=A,B,C, NAME=codes, or NAME and a JSON list."""
    found: dict[str, Any] = {}
    for option in options:
        name, _, text = option.partition("=")
        if not text or name in found:
            raise TreerulesError(f"--categories {option}: give NAME=A,B,C, once for each column")
        if text.startswith("["):
            try:
                found[name] = json.loads(text)
            except ValueError:
                raise TreerulesError(f"--categories {option}: this is not a JSON list") from None
            continue
        words = [word.strip() for word in text.split(",")]
        are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]*", word) for word in words)
        found[name] = text if text == "codes" else list(map(int, words)) if are_whole else words
    return found


@reads_data
def import_(
    file: Annotated[
        str, Argument(help="FILE.sql, or a LightGBM or XGBoost model file.", show_default=False)
    ],
    output: Output = None,
    dialect: Annotated[str | None, Option(help="For SQL: " + DIALECT_HELP)] = None,
    like: Annotated[
        str | None,
        Option(metavar="MODEL", help="For SQL: take the target and the types from this rule file."),
    ] = None,
    column: Annotated[str | None, Option(help="For SQL: the output of the SELECT to read.")] = None,
    target: Annotated[
        str, Option(help="For a model file: a name for what it predicts.")
    ] = "target",
    shorten: Annotated[
        str | None,
        Option(
            metavar="DATA",
            help="For a model file: shorten thresholds, changing no row of this table.",
        ),
    ] = None,
    categories: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=A,B,C",
            help="For a model file: a column's categories in the order of their codes, as a list "
            "or in JSON; NAME=codes if it held the codes. Repeatable.",
        ),
    ] = None,
    missing_value: Annotated[
        float | None,
        Option(
            metavar="NUMBER",
            help="For XGBoost: what it read as missing; 0 if it was fitted on a sparse matrix.",
        ),
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Turn a SQL CASE expression or a booster's model file into a rule file."""
    refuse_to_overwrite(output, file, like, shorten)
    if Path(file).suffix.lower() == ".sql" or dialect or like or column:
        if categories or missing_value is not None:
            raise TreerulesError("--categories and --missing-value apply only to a model file")
        model = treerules.from_sql(read_text(file), like, dialect=dialect, column=column, path=file)
        if any(finding.kind == "gap" for finding in model.check().findings):
            notify(f"{file} gives NULL for some rows, which `treerules check` shows as gaps")
    else:
        model = treerules.from_model(
            file,
            target=target,
            table=shorten,
            categories=_categories(categories or []),
            missing_value=missing_value,
            shorten=bool(shorten),
            **reading,
        )
    deliver(model.to_text(), output)
