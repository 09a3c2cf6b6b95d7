"""A model as SQL, in the shape that was asked for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

from treerules.core.ensemble import Ensemble
from treerules.core.errors import LimitError, TreerulesError, notify, require_choice
from treerules.core.features import Label, Target
from treerules.core.memory import bulk_allocation
from treerules.core.names import unused_name
from treerules.core.program import Program
from treerules.language.writer import fingerprint
from treerules.sql import ensembles
from treerules.sql.cases import TEMPLATES, PlanCases, RuleCases
from treerules.sql.dialects import Dialect, dialect_named
from treerules.sql.literals import (
    LINE_BREAK_IN_NAME,
    quote_name,
    quote_table,
    require_distinct,
    result_literal,
)
from treerules.sql.predicates import Predicates

TableName = str | Sequence[str]


class SqlArguments(TypedDict, total=False):
    """`SqlOptions` as keyword arguments."""

    view: TableName | None
    dbt: bool
    style: str
    output: str
    label: Label | None
    probabilities: bool
    prediction_column: str | None
    rule_column: str | None
    probability_prefix: str
    check_size: bool


@dataclass(frozen=True)
class SqlOptions:
    """Without `table`, the result is one expression: `output`, which for a score needs `label`."""

    table: TableName | None = None
    view: TableName | None = None
    dbt: bool = False
    style: str = "fast"
    output: str = "prediction"
    label: Label | None = None
    probabilities: bool = False
    prediction_column: str | None = "prediction"
    rule_column: str | None = "rule"
    probability_prefix: str = "p_"
    check_size: bool = True

    def __post_init__(self) -> None:
        require_choice("style", self.style, ("fast", "review"))
        require_choice("output", self.output, ("prediction", "rule", "probability"))
        if self.table is None and (self.view or self.dbt or self.probabilities):
            raise TreerulesError("a view, a dbt model or probability columns need a table; name it")
        if self.table is not None and self.output != "prediction":
            raise TreerulesError(
                "output chooses a bare expression; with a table, ask for probabilities"
            )
        if self.view and self.dbt:
            raise TreerulesError("dbt creates its own view or table; give view or dbt, not both")


class _Outputs:
    """Every expression that a model can give. `inner` are columns that they need computed first."""

    def __init__(
        self, model: Program | Ensemble, predicates: Predicates, options: SqlOptions
    ) -> None:
        self.model, self.dialect = model, predicates.dialect
        self.inner: list[tuple[str, str]] = []
        if isinstance(model, Program):
            is_fast = options.style == "fast"
            self._cases = (
                PlanCases(model.by_rule.plan, predicates)
                if is_fast
                else RuleCases(model.ruleset, predicates)
            )
            return
        if options.style == "review" or options.output == "rule":
            raise TreerulesError(
                "an ensemble has no single rule per row, so no rule output or review style"
            )
        self._sums = ensembles.totals(model, predicates)
        if options.table is not None and (options.probabilities or len(self._sums) > 2):
            taken = [feature.name for feature in model.features]
            names = [
                quote_name(unused_name(f"total_{at}", taken), self.dialect)
                for at in range(len(self._sums))
            ]
            self.inner, self._sums = (
                list(zip(self._sums, names, strict=True)),
                [f"t.{name}" for name in names],
            )

    def _per_rule(self, values: Sequence[Label | float]) -> str:
        return self._cases.case([result_literal(value, self.dialect) for value in values])

    def prediction(self) -> str:
        if isinstance(self.model, Ensemble):
            return ensembles.prediction(self.model, self._sums, self.dialect)
        return self._per_rule([rule.outcome for rule in self.model.ruleset.rules])

    def rule(self) -> str:
        assert isinstance(self.model, Program)
        return self._per_rule([rule.name for rule in self.model.ruleset.rules])

    def score(self, index: int) -> str:
        if isinstance(self.model, Ensemble):
            return ensembles.scores(self.model, self._sums, self.dialect)[index]
        return self._per_rule(self.model.by_rule.scores[:, index].tolist())


def output_names(
    model: Program | Ensemble, dialect: Dialect, options: SqlOptions
) -> dict[str | int, str]:
    """The column for "prediction", "rule" and each label's index. None takes a feature's name."""
    wanted: dict[str | int, str | None] = {
        "prediction": options.prediction_column,
        "rule": options.rule_column if isinstance(model, Program) else None,
    }
    if options.probabilities:
        _require_labels(model.target)
        wanted |= {
            at: f"{options.probability_prefix}{label}"
            for at, label in enumerate(model.target.labels)
        }
    names: dict[str | int, str] = {}
    for key, name in wanted.items():
        if name:
            # A label can hold what a name cannot, and Spark would substitute for ${…} in an alias.
            name = re.sub(rf"{dialect.forbidden_in_names}|\$(?=\{{)", "_", name)
            names[key] = unused_name(name, [*(f.name for f in model.features), *names.values()])
    return names


def _require_labels(target: Target) -> None:
    if target.is_number:
        raise TreerulesError(f"{target.name!r} is a number, so it has no probabilities")


@bulk_allocation()
def write_sql(model: Program | Ensemble, dialect_name: str, options: SqlOptions) -> str:
    dialect = dialect_named(dialect_name)
    source = model if isinstance(model, Ensemble) else model.ruleset
    # A qualified name is always a column. A bare one may fall back to a function such as `user`.
    outputs = _Outputs(model, Predicates(dialect, "" if options.table is None else "t."), options)
    names = {} if options.table is None else output_names(model, dialect, options)
    require_distinct(
        [*(feature.name for feature in source.used_features), *names.values()], dialect
    )

    def expression(key: str | int) -> str:
        return outputs.score(key) if isinstance(key, int) else getattr(outputs, key)()

    if options.table is None:
        is_score = options.output == "probability"
        body = expression(_label_index(model.target, options.label) if is_score else options.output)
    else:
        for key, asked in (
            ("prediction", options.prediction_column),
            ("rule", options.rule_column),
        ):
            if names.get(key, asked) != asked:
                notify(f"the name {asked!r} is not free, so that output is {names[key]!r}")
        body = TEMPLATES.render(
            "sql/select.sql.j2",
            view=options.view and quote_table(options.view, dialect),
            columns=[(expression(key), quote_name(name, dialect)) for key, name in names.items()],
            inner=outputs.inner,
            table="\0" if options.dbt else quote_table(options.table, dialect),
            fence=dialect.subquery_fence,
        ).rstrip("\n")
    if options.dbt:
        body = re.sub(r"\{(?=[{%#])", '{{ "{" }}', body).replace("\0", _dbt_source(options.table))
    is_weighted = model.target.class_weights and (
        options.probabilities or options.output == "probability"
    )
    remark = "/* The scores are class-weighted, so not the observed rates. */\n" * bool(is_weighted)
    body = body.replace(LINE_BREAK_IN_NAME, "\n")
    text = f"/* treerules model {fingerprint(source)}, {dialect.name} */\n{remark}{body}\n"
    if options.check_size and dialect.max_bytes and len(text.encode()) > dialect.max_bytes:
        raise LimitError(
            f"this SQL has {len(text.encode()):,} bytes, and {dialect.name} takes "
            f"{dialect.max_bytes:,} by default. Use fewer rules or outputs, or raise the engine's "
            "limit and give --no-check-size (check_size=False)"
        )
    return text


def _label_index(target: Target, label: Label | None) -> int:
    _require_labels(target)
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
