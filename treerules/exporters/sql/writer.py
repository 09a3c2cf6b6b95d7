"""A model as SQL, in the shape that was asked for."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from treerules.common.errors import LimitError, TreerulesError, notify
from treerules.common.names import unused_name
from treerules.data.sql.dialects import PLAIN_NAME, Dialect, dialect_named
from treerules.data.sql.literals import (
    LINE_BREAK_IN_NAME,
    quote_name,
    quote_table,
    require_distinct,
)
from treerules.exporters.exporter import Output
from treerules.exporters.sql.cases import TEMPLATES
from treerules.exporters.sql.columns import told_storages
from treerules.exporters.sql.options import SqlOptions, TableName, sql_options
from treerules.exporters.sql.outputs import Expressions
from treerules.exporters.sql.predicates import Predicates
from treerules.model.features import Label, Target
from treerules.model.language.writer import fingerprint
from treerules.model.runtime.program import Program


def output_names(program: Program, dialect: Dialect, options: SqlOptions) -> dict[Output, str]:
    """The column for each named output and each label's index. None takes a feature's name."""
    wanted: dict[Output, str | None] = {
        "prediction": options["prediction_column"],
        "rule": options["rule_column"] if program.rule_names else None,
        "reason": options["reason_column"] if program.reasons else None,
    }
    if options["probabilities"]:
        program.target.require_labels()
        wanted |= {
            at: f"{options['probability_prefix']}{label}"
            for at, label in enumerate(program.target.labels)
        }
    names: dict[Output, str] = {}
    for key, name in wanted.items():
        if name:
            # A label can hold what a name cannot, and Spark would substitute for ${…} in an alias.
            name = re.sub(rf"{dialect.forbidden_in_names}|\$(?=\{{)", "_", name)
            names[key] = unused_name(
                name, [*(f.name for f in program.model.header.features), *names.values()]
            )
    return names


def write_sql(program: Program, given: Mapping[str, Any]) -> str:
    options = sql_options(given)
    dialect = dialect_named(options["dialect"])
    capitalised = {"auto": dialect.capitalised, "exact": "$^", "upper": PLAIN_NAME}
    dialect = replace(dialect, capitalised=capitalised[options["name_case"]])
    if not options["check_size"]:
        dialect = replace(dialect, max_terms=None)
    told = told_storages(options["types"], program.model.header.features, dialect)
    names = {} if options["table"] is None else output_names(program, dialect, options)
    # A qualified name is always a column. A bare one may fall back to a function such as `user`.
    outputs = Expressions(
        program,
        Predicates(dialect, "" if options["table"] is None else "t.", told),
        options,
        len(names),
    )
    require_distinct([*(feature.name for feature in program.features), *names.values()], dialect)

    if options["table"] is None:
        is_score = options["output"] == "probability"
        body = outputs.of(
            _label_index(program.target, options["label"]) if is_score else options["output"]
        )
    else:
        for key, asked in (
            ("prediction", options["prediction_column"]),
            ("rule", options["rule_column"]),
            ("reason", options["reason_column"]),
        ):
            if names.get(key, asked) != asked:
                notify(f"the name {asked!r} is not free, so that output is {names[key]!r}")
        body = TEMPLATES.render(
            "sql/select.sql.j2",
            view=options["view"] and quote_table(options["view"], dialect),
            columns=[(outputs.of(key), quote_name(name, dialect)) for key, name in names.items()],
            inner=outputs.inner,
            hidden=outputs.hidden,
            dialect=dialect,
            table="\0" if options["dbt"] else quote_table(options["table"], dialect),
        ).rstrip("\n")
    if options["dbt"]:
        body = re.sub(r"\{(?=[{%#])", '{{ "{" }}', body).replace(
            "\0", _dbt_source(options["table"])
        )
    is_weighted = program.target.class_weights and (
        options["probabilities"] or options["output"] == "probability"
    )
    remark = (
        "/* The scores are class-weighted, so not the observed rates. */\n" if is_weighted else ""
    )
    body = body.replace(LINE_BREAK_IN_NAME, "\n")
    text = f"/* treerules model {fingerprint(program.model)}, {dialect.name} */\n{remark}{body}\n"
    most = (options["view"] and dialect.max_view_bytes) or dialect.max_bytes
    if options["check_size"] and most and len(text.encode()) > most:
        raise LimitError(
            f"this SQL has {len(text.encode()):,} bytes, and {dialect.name} takes "
            f"{most:,} by default. Use fewer rules or outputs, or raise the engine's "
            "limit and give --no-check-size (check_size=False)"
        )
    return text


def _label_index(target: Target, label: Label | None) -> int:
    target.require_labels()
    label = target.event if label is None else label
    if label is None and len(target.labels) == 2:
        return 1
    return target.index_of(label, "label")


def _dbt_source(table: TableName | None) -> str:
    parts = table.split(".") if isinstance(table, str) else list(table or ())
    if not 1 <= len(parts) <= 2 or not all(re.fullmatch(r"[\w-]+", part) for part in parts):
        raise TreerulesError(f"for dbt the table is a model's name, or source.table, not {table!r}")
    return (
        "{{ " + f"{'ref' if len(parts) == 1 else 'source'}({', '.join(map(repr, parts))})" + " }}"
    )
