"""SQL as an importer."""

from collections.abc import Mapping, Sequence
from typing import Annotated, TypedDict

from treerules.common.errors import notify
from treerules.common.files import read_text
from treerules.common.options import Option, named_values
from treerules.data.categories import integer_in
from treerules.data.options import Encoding
from treerules.exporters.sql.options import DIALECT_HELP
from treerules.importers.importer import COLUMN_HELP, Importer
from treerules.model.algebra.coverage import Coverage
from treerules.model.features import Label
from treerules.model.rule_model import RuleModel


def _labels(text: str) -> list[Label]:
    """Typed as a file's column of them would be."""
    words = [word.strip() for word in text.split(",")]
    are_whole = all(integer_in(word) is not None for word in words)
    return [integer_in(word) or 0 for word in words] if are_whole else list(words)


class SqlImportOptions(TypedDict, total=False):
    dialect: Annotated[
        str | None,
        Option(None, f"For SQL. {DIALECT_HELP} By default, the one in an export, or duckdb."),
    ]
    column: Annotated[str | None, Option(None, COLUMN_HELP)]
    observed: Annotated[
        Mapping[str, Sequence[Label]] | None,
        Option(
            None,
            "For SQL: a column of outcomes, with its labels. The SQL's results become actions.",
            metavar="COLUMN=LABEL,…",
            from_text=named_values(_labels),
        ),
    ]
    actions: Annotated[
        Sequence[Label],
        Option(
            (),
            "For SQL, with observed: the results, from the severest down.",
            flag="--action",
            metavar="NAME",
        ),
    ]
    event: Annotated[Label | None, Option(None, "For SQL: the label that matters.")]


class SqlFileOptions(SqlImportOptions, total=False):
    encoding: Encoding
    like: Annotated[
        str | None,
        Option(
            None,
            "For SQL: a rule file to take the target and the types from.",
            metavar="MODEL",
            is_input=True,
        ),
    ]


def _read(path: str, options: SqlFileOptions) -> RuleModel:
    from treerules.importers.sql.reader import read_sql
    from treerules.model.language.parser import parse_rules

    like = parse_rules(read_text(name), name) if (name := options["like"]) else None
    model = read_sql(read_text(path, options["encoding"]), options, like, path)
    if any(Coverage.of(ruleset).gaps for ruleset in model.rulesets):
        notify(f"{path} gives NULL for some rows, which `treerules check` shows as gaps")
    return model


SQL_FILE = Importer("SQL", (".sql",), SqlFileOptions, _read)
