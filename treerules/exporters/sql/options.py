"""The options for SQL."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, TypedDict

from treerules.common.errors import TreerulesError
from treerules.common.options import Option, named_values, settled
from treerules.data.sql.dialects import DIALECTS
from treerules.model.features import Label

TableName = str | Sequence[str]
DIALECT_HELP = f"One of {', '.join(DIALECTS)}."


class SqlStyle(TypedDict, total=False):
    """What `verify` must know as well."""

    style: Annotated[str, Option("fast", "Nested tests, or one WHEN per rule.", ("fast", "review"))]
    prediction_column: Annotated[
        str | None, Option("prediction", "The name of the prediction's column.", metavar="NAME")
    ]
    rule_column: Annotated[
        str | None, Option("rule", "The name of the rule's column; '' for none.", metavar="NAME")
    ]
    reason_column: Annotated[
        str | None,
        Option("reason", "The name of the column for `because`; '' for none.", metavar="NAME"),
    ]
    types: Annotated[
        Mapping[str, str] | None,
        Option(
            None,
            "Columns' SQL types, for any that is not stored as its feature's kind.",
            flag="--type",
            metavar="COLUMN=TYPE",
            from_text=named_values(str),
        ),
    ]
    name_case: Annotated[
        str,
        Option(
            "auto",
            "How names are stored; auto has lower-case ones in capitals on Snowflake and Oracle.",
            ("auto", "exact", "upper"),
        ),
    ]


class SqlShape(SqlStyle, total=False):
    view: Annotated[
        TableName | None, Option(None, "Write a CREATE VIEW of this name.", typed_as=str)
    ]
    dbt: Annotated[bool, Option(False, "Write a dbt model; the table is a model, or source.table.")]
    output: Annotated[
        str,
        Option(
            "prediction",
            "Which bare expression to write.",
            ("prediction", "rule", "reason", "probability"),
            flag="--expression",
        ),
    ]
    label: Annotated[
        Label | None,
        Option(None, "Whose probability the bare expression gives; by default, the event's."),
    ]
    probabilities: Annotated[bool, Option(False, "Add a column for each label's score.")]
    probability_prefix: Annotated[str, Option("p_", "Before the label in a score's column name.")]
    check_size: Annotated[bool, Option(True, "Refuse SQL longer than the engine takes by default.")]


class SqlOptions(SqlShape, total=False):
    dialect: Annotated[str, Option("duckdb", DIALECT_HELP)]
    table: Annotated[
        TableName | None,
        Option(None, "Write a SELECT from this table, and not a bare expression.", typed_as=str),
    ]


def sql_options(given: Mapping[str, Any]) -> SqlOptions:
    options = settled(SqlOptions, given)
    if options["table"] is None and (options["view"] or options["dbt"] or options["probabilities"]):
        raise TreerulesError("a view, a dbt model or probability columns need a table; name it")
    if options["table"] is not None and options["output"] != "prediction":
        raise TreerulesError(
            "output chooses a bare expression; with a table, ask for probabilities"
        )
    if options["view"] and options["dbt"]:
        raise TreerulesError("dbt creates its own view or table; give view or dbt, not both")
    return options
