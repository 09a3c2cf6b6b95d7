"""Says what an import of SQL takes for granted."""

from collections.abc import Container

from sqlglot import exp

from treerules.common.errors import notify
from treerules.common.wording import and_more
from treerules.importers.sql.domains import constants_in, uses_by_name
from treerules.importers.sql.inputs import Inputs
from treerules.importers.sql.logic import Comparison
from treerules.importers.sql.outputs import Output
from treerules.importers.sql.regions import SqlSpace
from treerules.importers.sql.sums import Sum
from treerules.model.features import Kind
from treerules.model.language.spelling import spell_name
from treerules.model.links import LinkKind

MAX_NAMED = 8


def give_notices(
    output: Output, total: Sum, inputs: Inputs, regions: SqlSpace, known: Container[str]
) -> None:
    path = inputs.script.path
    if computed := [spell_name(name) for name in regions.features if inputs.is_computed(name)]:
        notify(
            f"{path}: rules cannot work out {and_more(computed, MAX_NAMED)}, so each is a feature "
            "named by its text, which a table must have as a column"
        )
    made = output.lineage.derived
    if derived := [spell_name(n) for n in regions.features if n.split(".")[-1].lower() in made]:
        notify(
            f"{path}: the query itself computes {and_more(derived, MAX_NAMED)}, and the rules "
            "need a table with those values"
        )
    if not output.lineage.is_known:
        notify(
            f"{path}: read the CASE alone, so its columns are as that place in the script has them"
        )
    joins = output.node.root().find_all(exp.Join)
    if any(term.case.route for term in total.terms) and any(join.side for join in joins):
        notify(f"{path}: the rules say nothing of rows for which an outer join finds no match")
    if total.link is LinkKind.LOGISTIC and not total.labels:
        notify(f"{path}: the SQL gives a probability, which is the score of the second label")
    dialect = inputs.dialect
    if dialect.text_ignores_case and any(
        own.operand.hint != "text" and isinstance(value, str)
        for own in regions.comparisons
        for value in own.values
    ):
        notify(
            f"{path}: the rules compare text exactly, but {dialect.name} by default ignores case"
        )
    for name, uses in uses_by_name(regions.comparisons).items():
        if doubt := _doubt(uses, regions.features[name].kind, name in known):
            notify(f"{path}: the rules equal the SQL only if {name!r} {doubt}")


def _doubt(uses: list[Comparison], kind: Kind, is_known: bool) -> str | None:
    """What its comparisons leave open about a column's type."""
    if kind is Kind.DATE and any(
        use.operand.hint != "date" and use.values and use.operator not in ("<", ">=")
        for use in uses
    ):
        return "has no time of day"
    if is_known or any(use.operand.hint for use in uses):
        return None
    if not (constants := constants_in(uses)):
        return "holds numbers; for text or dates, change its `feature` line"
    is_from_text = kind is Kind.TIMESTAMP and any(isinstance(own, str) for own in constants)
    return "is a timestamp, and not a date or text" if is_from_text else None
