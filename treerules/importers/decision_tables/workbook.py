"""A workbook's decision table as rules."""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from itertools import pairwise
from typing import Any, TypeVar

from treerules.common.errors import TreerulesError, notify
from treerules.common.names import fold, numbered_names
from treerules.exporters.decision_tables import headings
from treerules.exporters.decision_tables.workbook import figure_columns
from treerules.importers.decision_tables.cell_syntax import BareWord, CellMistake, excerpt, in_cell
from treerules.importers.decision_tables.conditions import inferred_feature
from treerules.importers.decision_tables.features_sheet import read_header
from treerules.importers.decision_tables.layout import SheetLayout, find_layout
from treerules.importers.decision_tables.record import read_record, restored, twins_in
from treerules.importers.decision_tables.rows import (
    TableRow,
    inferred_target,
    noted,
    notify_if_unsound,
    notify_of,
    rules_of,
)
from treerules.importers.decision_tables.sheet_cells import (
    condition_in,
    constant_in,
    outcome_in,
    tests_in,
)
from treerules.importers.decision_tables.sheets import address, plain_text, read_sheets, typed_text
from treerules.model.rule_model import Header, RuleModel
from treerules.model.rules import Rule, Ruleset

T = TypeVar("T")
# Where a rule stands: ordered ones by their numbers, then those in any order, then `otherwise`.
_ANY_ORDER, _OTHERWISE = (1, Decimal()), (2, Decimal())


def read_workbook(path: str, outcome: str | None) -> RuleModel:
    sheets = {sheet.name: sheet for sheet in read_sheets(path)}
    declaring, recording = sheets.get(headings.FEATURES_SHEET), sheets.get(headings.RECORD_SHEET)
    lines = (str(row[0]) for row in recording.rows[1:]) if recording else ()
    record = read_record("\n".join(lines), path)
    header = read_header(declaring) if declaring else record and record.header
    if header and not declaring:
        notify(
            f"{path} has no sheet {headings.FEATURES_SHEET!r}, so the exported features were taken"
        )
    declared = header.feature_named if header else None
    body = _Body(find_layout(list(sheets.values()), outcome or "prediction", declared))
    header = header or body.inferred_header()
    split = rules_of(body.table_rows(header), path)
    rules, places = tuple(rule for rule, _ in split), [row.place for _, row in split]
    ruleset = Ruleset(header.target, header.features, rules, header.policies, path)
    model = RuleModel.of(ruleset)
    if record:
        model = restored(ruleset, record, twins_in(record.rulesets[0], ruleset), places)
    notify_of(
        path, "figures are not read, so ignored", body.other_figures(model.rulesets[0], record)
    )
    if not record or model.rulesets[0] != record.rulesets[0]:
        notify_if_unsound(model.rulesets[0], places, "a row with 'otherwise' under 'order'")
    return model


class _Body:
    """The rows under the headings that hold a rule."""

    def __init__(self, layout: SheetLayout) -> None:
        self.layout, self.sheet = layout, layout.sheet
        deciding = [*layout.features.values(), layout.own["prediction"]]
        filled = [
            (at, row)
            for at, row in enumerate(self.sheet.rows)
            if at > layout.top and any(own != "" for own in row)
        ]
        self.rows = [at for at, row in filled if any(str(row[own]).strip() for own in deciding)]
        skipped = sorted({at for at, _ in filled}.difference(self.rows))
        what = "skipped, as without a condition or an outcome"
        notify_of(self.sheet.path, what, (f"row {at + 1}" for at in skipped))

    def column(self, at: int | None, read: Callable[[Any], T]) -> list[T]:
        """Reads each distinct cell once. A column that is not there is empty."""
        known: dict[tuple[type, str], T] = {}
        found = []
        for row in self.rows:
            value = "" if at is None else self.sheet.rows[row][at]
            if (key := (type(value), str(value))) not in known:
                with in_cell(self.sheet.place(row, at or 0)):
                    known[key] = read(value)
            found.append(known[key])
        return found

    def inferred_header(self) -> Header:
        features, bare = [], list[str]()
        for name, at in self.layout.features.items():
            cells = self.column(at, tests_in)
            features.append(inferred_feature(name, cells))
            bare += (
                repr(own) for cell in cells for own in cell.constants if isinstance(own, BareWord)
            )
        notify_of(self.sheet.path, "read as exact text, though not in quotes", bare)
        at = self.layout.own["prediction"]
        outcomes = [own for own in self.column(at, constant_in) if own != ""]
        name = plain_text(self.sheet.rows[self.layout.top][at])
        return Header(inferred_target(name, outcomes), tuple(features))

    def table_rows(self, header: Header) -> list[TableRow]:
        """In the order of a rule file."""
        layout, named = self.layout, header.feature_named

        def outcome(value: Any) -> Any:
            if not typed_text(value):
                raise CellMistake("this rule has no outcome; give it one, or delete the row")
            return outcome_in(value, header.target)

        columns = [
            self.column(at, partial(condition_in, feature=named[name]))
            for name, at in layout.features.items()
        ]
        outcomes = self.column(layout.own["prediction"], outcome)
        reasons = self.column(layout.own.get("reason"), plain_text)
        notes = [self.column(at, _note) for at in layout.notes]
        ranks, names, rows = self._ranks(), self._names(), []
        for at, row in enumerate(self.rows):
            cells = [column[at] for column in columns]
            if ranks[at] == _OTHERWISE:
                for column, pieces in zip(layout.features.values(), cells, strict=True):
                    self._require(
                        pieces is None,
                        row,
                        column,
                        "'otherwise' has no conditions; empty this cell, or change the row's order",
                    )
            rule = Rule(
                names[at],
                (),
                outcomes[at],
                is_otherwise=ranks[at] == _OTHERWISE,
                source=noted(" ".join(own[at] for own in notes), row + 1),
                is_ordered=ranks[at] < _ANY_ORDER,
                because=reasons[at] if reasons[at].strip() else None,
            )
            rows.append(TableRow(f"row {row + 1}", rule, cells))
        return [rows[at] for at in sorted(range(len(rows)), key=ranks.__getitem__)]

    def _require(self, holds: bool, row: int, column: int, problem: str) -> None:
        if not holds:
            raise TreerulesError(f"{self.sheet.place(row, column)}: {problem}")

    def _require_distinct(self, values: Sequence[object], column: int, remedy: str) -> None:
        first: dict[object, int] = {}
        for row, value in zip(self.rows, values, strict=True):
            if value and first.setdefault(value, row) != row:
                problem = f"this is the same as {address(first[value], column)}; {remedy}"
                self._require(False, row, column, problem)

    def _ranks(self) -> list[tuple[int, Decimal]]:
        if (column := self.layout.own.get("order")) is None:
            return [_ANY_ORDER] * len(self.rows)
        ranks = self.column(column, _rank)
        numbered = [own for own in ranks if own and own < _ANY_ORDER]
        for row, rank in zip(self.rows, ranks, strict=True):
            problem = "this rule has no order; write a number (1.5 is after 1), any or otherwise"
            self._require(bool(rank or not numbered), row, column, problem)
        unique = [own if own != _ANY_ORDER else None for own in ranks]
        self._require_distinct(unique, column, "give each its own place (1.5 is after 1)")
        if (
            any(one > other for one, other in pairwise(own or _ANY_ORDER for own in ranks))
            and numbered
        ):
            notify(
                f"{self.sheet.path}: the rules are tried by the column 'order', not as the rows "
                "stand; to move a rule, change its number"
            )
        return [own or _ANY_ORDER for own in ranks]

    def _names(self) -> list[str]:
        names = self.column(column := self.layout.own.get("rule"), plain_text)
        self._require_distinct(names, column or 0, "rename one rule, or empty the cell")
        taken = {name.casefold() for name in names}
        made = (f"row_{row + 1}" for row in self.rows)
        return [
            name or (next(numbered_names(own, taken)) if own in taken else own)
            for name, own in zip(names, made, strict=True)
        ]

    def other_figures(self, ruleset: Ruleset, record: RuleModel | None) -> list[str]:
        """The cells whose figures are not the ones that their rules have been given."""
        rules = [rule for rule in ruleset.rules if rule.counts or rule.p or not record]
        known = {own.heading: own.cells for own in figure_columns(ruleset.target, rules)}
        found = []
        for heading, column in self.layout.figures.items():
            for rule, figure in zip(rules, known.get(heading) or [None] * len(rules), strict=True):
                shown = self.sheet.rows[rule.source.line - 1][column]
                is_same = (
                    isinstance(shown, int | float)
                    and isinstance(figure, float)
                    and math.isclose(shown, figure)
                )
                if not is_same and shown not in ("", "stale"):
                    found.append(address(rule.source.line - 1, column))
        return found


def _note(value: Any) -> str:
    return plain_text(value) if isinstance(value, str | float | bool) else str(value)


def _rank(value: Any) -> tuple[int, Decimal] | None:
    if not (text := fold(typed_text(value))):
        return None
    if isinstance(number := constant_in(value), Decimal):
        return 0, number
    if text not in (headings.ANY_ORDER, headings.OTHERWISE):
        raise CellMistake(f"{excerpt(text)} is no order; write a number, any or otherwise")
    return _ANY_ORDER if text == headings.ANY_ORDER else _OTHERWISE
