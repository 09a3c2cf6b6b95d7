"""The table that a workbook and a DMN file both show."""

from collections.abc import Callable
from typing import NamedTuple

from treerules.common.errors import LimitError, TreerulesError
from treerules.exporters.decision_tables.cells import ANY
from treerules.model.conditions import Condition
from treerules.model.features import Feature
from treerules.model.language.spelling import spell_condition, visible
from treerules.model.language.writer import write_rules
from treerules.model.rule_model import RuleModel
from treerules.model.rules import Rule, Ruleset

# For writing and for reading. The bytes are those of XML, after any unpacking.
MAX_TABLE_CELLS, MAX_TABLE_BYTES = 2_000_000, 100_000_000

SpellCell = Callable[[Condition, Feature], str]


class DecisionTable(NamedTuple):
    """A row has a cell for each of the ruleset's used features, and `otherwise` comes last.

    `record` is the lines of the rule file. A reader takes from it only what the cells leave unsaid.
    """

    ruleset: Ruleset
    rows: list[tuple[Rule, list[str]]]
    record: list[str]


def decision_table(model: RuleModel, spell: SpellCell) -> DecisionTable:
    ruleset = model.only_ruleset("a decision table")
    features, named = ruleset.used_features, ruleset.feature_named
    # With the other columns at their most, so that whatever is written can be read.
    require_few_cells(len(ruleset.rules) + 1, len(features) + 3 * len(model.target.labels) + 7)
    texts = {id(c): spell(c, named[c.feature]) for c in ruleset.distinct_conditions}
    rows = []
    for rule in sorted(ruleset.rules, key=lambda rule: rule.is_otherwise):
        for empty in (c for c in rule.conditions if not texts[id(c)]):
            raise TreerulesError(
                f"{ruleset.place(rule.source)}: no cell can say "
                f"{spell_condition(empty, named[empty.feature])}, which no value meets; "
                f"remove the rule {rule.name!r}"
            )
        cells = {condition.feature: texts[id(condition)] for condition in rule.conditions}
        rows.append((rule, [cells.get(feature.name, ANY) for feature in features]))
    return DecisionTable(ruleset, rows, list(map(visible, write_rules(model).split("\n"))))


def note_of(rule: Rule) -> str:
    comments = filter(None, (*rule.source.comments_before, rule.source.comment_after))
    return visible(" ".join(" ".join(comment[1:] for comment in comments).split()))


def require_few_cells(n_rows: int, n_columns: int, what: str = "the table") -> None:
    if n_rows * n_columns > MAX_TABLE_CELLS:
        raise LimitError(
            f"{what} spans {n_rows:,} rows and {n_columns:,} columns, and the limit for a "
            f"decision table is {MAX_TABLE_CELLS:,} cells; make it smaller"
        )


def require_few_bytes(n_bytes: int, what: str = "the table") -> None:
    if n_bytes > MAX_TABLE_BYTES:
        raise LimitError(
            f"{what} is over the limit for a decision table, {MAX_TABLE_BYTES // 10**6} MB of XML; "
            "make it smaller"
        )
