"""A decision table as a workbook for a reviewer to edit."""

import io
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, NamedTuple
from zipfile import ZipFile

from treerules.common.errors import LimitError
from treerules.exporters.decision_tables import headings
from treerules.exporters.decision_tables.cells import spell_cell, spell_literal
from treerules.exporters.decision_tables.headings import label_headings, spell_text
from treerules.exporters.decision_tables.table import (
    DecisionTable,
    decision_table,
    note_of,
    require_few_bytes,
)
from treerules.exporters.exporter import Exporter
from treerules.model.features import Label, Target
from treerules.model.language.checksum import STALE, has_stale_counts
from treerules.model.language.spelling import (
    spell_declaration,
    spell_numbers,
    spell_value,
    text_width,
)
from treerules.model.language.writer import fingerprint, spell_policy
from treerules.model.rule_model import RuleModel
from treerules.model.rules import Rule, Ruleset

# A cell that is formatted as text keeps what is typed into it, such as 1-2 or =5.
_TEXT = {"num_format": "@", "valign": "top"}
_FIGURE = {"font_color": "#595959", "valign": "top"}
# By kind of column: the format of its cells, and the colour of its heading.
_STYLES: dict[str, tuple[dict[str, Any], str]] = {
    "text": (_TEXT | {"text_wrap": True}, "#E7E6E6"),
    "order": ({"align": "left", "valign": "top"}, "#E7E6E6"),
    "condition": (_TEXT | {"text_wrap": True}, "#DDEBF7"),
    "outcome": (_TEXT | {"bold": True}, "#E2EFDA"),
    "amount": ({"bold": True, "align": "right", "valign": "top"}, "#E2EFDA"),
    "count": (_FIGURE | {"num_format": "#,##0"}, "#F2F2F2"),
    "weight": (_FIGURE | {"num_format": "#,##0.00"}, "#F2F2F2"),
    "rate": (_FIGURE | {"num_format": "[=0]0%;[<0.01]0.000%;0.0%"}, "#F2F2F2"),
}
_WIDEST, _SPARE_ROWS = 60, 200
_LEGEND = (
    ("a row", "A rule. It fires when all its blue cells hold, and gives the green one."),
    ("- or nothing", "Any value, even a missing one."),
    ("<= 5", "Also <, > and >=. A missing value does not pass. Decimals take a point."),
    ("(1..5]", "Above 1, up to and including 5. A square bracket includes its end."),
    ('"a", "b"', "Any of these."),
    ("null", "A missing value. So null, <= 5 is missing or at most 5."),
    ('not("a")', 'Anything else, even a missing value; not(null, "a") leaves those out.'),
    ("dates", 'As in < date("2024-01-31"), or just < 2024-01-31.'),
    ("order", "Rules are tried by these numbers. Of those that say any, exactly one must fit."),
    ("otherwise", "In the column order: this rule fires when no other does."),
    (
        "grey figures",
        "As counted before any edit. They do not follow edits, and are not read back.",
    ),
    ("notes", "Write them in the column note, or in new columns to the right."),
    ("to remove a rule", "Delete its row. A hidden, filtered or struck-out row still counts."),
    ("Features", "The sheet of columns and their values. Stand-ins apply before any rule."),
    ("to read it back", "treerules import FILE.xlsx -o FILE.rules, then treerules check"),
)


class _Column(NamedTuple):
    heading: str
    style: str
    cells: Sequence[str | float | None]


def _outcome_cell(outcome: Label | float) -> str | float:
    if isinstance(outcome, float):
        # A sheet keeps 15 digits of a number, and all of a text.
        is_kept = float(f"{outcome:.15g}") == outcome and 1e-300 < abs(outcome or 1) < 1e300
        return outcome if is_kept else repr(outcome)
    return spell_text(outcome) if isinstance(outcome, str) else spell_literal(outcome)


def _order_cell(place: int, rule: Rule) -> str | float:
    unnumbered = headings.OTHERWISE if rule.is_otherwise else headings.ANY_ORDER
    return float(place) if rule.is_ordered else unnumbered


def _rule_columns(table: DecisionTable, is_stale: bool) -> Iterator[_Column]:
    ruleset, rules = table.ruleset, [rule for rule, _ in table.rows]
    if ruleset.n_ordered or rules[-1].is_otherwise:
        yield _Column("order", "order", [_order_cell(*own) for own in enumerate(rules, 1)])
    yield _Column("rule", "text", [spell_text(rule.name) for rule in rules])
    for at, feature in enumerate(ruleset.used_features):
        cells = [own[at] for _, own in table.rows]
        yield _Column(headings.feature_heading(feature.name), "condition", cells)
    style = "amount" if ruleset.target.is_number else "outcome"
    yield _Column("prediction", style, [_outcome_cell(rule.outcome) for rule in rules])
    if ruleset.has_reasons:
        yield _Column("reason", "text", [r.because and spell_text(r.because) for r in rules])
    if is_stale:
        yield _Column("counts are", "text", ["stale"] * len(rules))
    yield from figure_columns(ruleset.target, rules)
    yield _Column("note", "text", [note and spell_text(note) for note in map(note_of, rules)])


def figure_columns(target: Target, rules: list[Rule]) -> Iterator[_Column]:
    if any(rule.counts for rule in rules):
        style = "weight" if any(n % 1 for rule in rules for n in rule.counts or ()) else "count"
        yield _Column("rows", style, [sum(r.counts) if r.counts else None for r in rules])
        rates = [rule.rates(target) for rule in rules]
        for at, heading in enumerate(label_headings("rate", target)):
            if target.event in (None, target.labels[at]):
                yield _Column(heading, "rate", [own[at] for own in rates])
        for at, heading in enumerate(label_headings("n", target)):
            yield _Column(heading, style, [r.counts[at] if r.counts else None for r in rules])
    if any(rule.p for rule in rules):
        for at, heading in enumerate(label_headings("p", target)):
            yield _Column(heading, "rate", [r.p[at] if r.p else None for r in rules])


def _statements(ruleset: Ruleset) -> Iterator[tuple[str, str, str]]:
    """The header of the rule file, a statement to a row."""
    target = ruleset.target
    yield "target", spell_text(target.name), ", ".join(map(spell_value, target.labels)) or "number"
    if target.event is not None:
        yield "event", "", spell_value(target.event)
    if target.actions:
        yield "actions", "", ", ".join(map(spell_value, target.actions))
    if target.class_weights:
        yield "class weights", "", spell_numbers(target.class_weights)
    if target.costs:
        yield "costs", "", ", ".join(map(spell_numbers, target.costs))
    for feature in ruleset.features:
        yield "feature", spell_text(feature.name), spell_declaration(feature)
    for policy in ruleset.policies:
        yield "policy", spell_text(policy.name), spell_policy(policy, ruleset.feature_named)


def _text_columns(names: Sequence[str], rows: Sequence[Sequence[str]]) -> list[_Column]:
    return [_Column(name, "text", [row[at] for row in rows]) for at, name in enumerate(names)]


def _add_sheet(book: Any, name: str, columns: Sequence[_Column], widest: int = _WIDEST) -> Any:
    sheet = book.add_worksheet(name)
    for at, (heading, style, cells) in enumerate(columns):
        properties, colour = _STYLES[style]
        plain = book.add_format(properties)
        top = book.add_format({"num_format": "@", "bold": True, "bg_color": colour, "bottom": 1})
        longest = max((text_width(cell) for cell in cells if isinstance(cell, str)), default=0)
        # A heading shares its cell with the filter's button.
        sheet.set_column(at, at, min(max(longest + 2, text_width(heading) + 4, 10), widest), plain)
        for row, cell in enumerate([heading, *cells]):
            write = sheet.write_string if isinstance(cell, str) else sheet.write_number
            if cell not in (None, "") and write(row, at, cell, plain if row else top):
                raise LimitError(
                    f"row {row + 1} of the column {heading[:40]!r} does not fit in a sheet, which "
                    "holds 16,384 columns and 32,767 characters in a cell; export to dmn"
                )
    sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    sheet.set_landscape()
    sheet.fit_to_pages(1, 0)
    sheet.repeat_rows(0)
    return sheet


def write_workbook(model: RuleModel) -> bytes:
    import xlsxwriter

    table, is_stale, file = decision_table(model, spell_cell), has_stale_counts(model), io.BytesIO()
    columns, n_rules = list(_rule_columns(table, is_stale)), len(table.rows)
    names = [column.heading for column in columns]
    legend = [*_LEGEND, ("exported from", f"treerules model {fingerprint(model)}")]
    legend += [("caution", f"{STALE.capitalize()}.")] * is_stale
    outcomes = list(map(_outcome_cell, model.target.decisions))
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        # With a fixed date, the same rules give the same bytes.
        book.set_properties({"created": datetime(2000, 1, 1)})
        rules = _add_sheet(book, headings.RULES_SHEET, columns)
        rules.freeze_panes(1, names.index("rule") + 1)
        rules.autofilter(0, 0, n_rules, len(columns) - 1)
        if outcomes:
            at, source = names.index("prediction"), f"$B$2:$B${len(outcomes) + 1}"
            choice = {"validate": "list", "source": f"={headings.RECORD_SHEET}!{source}"}
            rules.data_validation(
                1, at, n_rules + _SPARE_ROWS, at, choice | {"error_type": "warning"}
            )
        statements = _text_columns(headings.STATEMENT_HEADINGS, list(_statements(table.ruleset)))
        _add_sheet(book, headings.FEATURES_SHEET, statements, 2 * _WIDEST).freeze_panes(1, 0)
        explained = _text_columns(("what", "meaning"), legend)
        _add_sheet(book, headings.LEGEND_SHEET, explained, 2 * _WIDEST)
        kept = [_Column("rule file", "text", table.record), _Column("outcomes", "text", outcomes)]
        _add_sheet(book, headings.RECORD_SHEET, kept).hide()
    require_few_bytes(sum(part.file_size for part in ZipFile(file).infolist()))
    return file.getvalue()


XLSX = Exporter(lambda program, _: write_workbook(program.model), is_binary=True)
