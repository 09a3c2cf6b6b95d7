"""The sheet that holds a rule file's header, a statement to a row."""

import re

from treerules.common.errors import RuleFileError, TreerulesError, did_you_mean
from treerules.common.names import fold
from treerules.exporters.decision_tables.headings import STATEMENT_HEADINGS
from treerules.importers.decision_tables.cell_syntax import CellMistake, excerpt, in_cell
from treerules.importers.decision_tables.sheets import Sheet, plain_text, typed_text
from treerules.model.language.parser import parse_rules
from treerules.model.language.spelling import spell_name
from treerules.model.rule_model import Header

_NAMED = ("target", "feature", "policy")
_STATEMENTS = (*_NAMED, "event", "actions", "class weights", "costs")


def read_header(sheet: Sheet) -> Header:
    """The rule file's own parser reads it, from a text with a line for each row."""
    for top, row in enumerate(sheet.rows):
        if {*(found := [fold(str(cell)) for cell in row])} >= {*STATEMENT_HEADINGS}:
            columns = [found.index(heading) for heading in STATEMENT_HEADINGS]
            lines = [_line(sheet, at, columns) for at in range(top + 1, len(sheet.rows))]
            break
    else:
        headings = ", ".join(STATEMENT_HEADINGS)
        raise TreerulesError(f"{sheet.place(0, 0)}: the headings {headings} are gone; restore them")
    text = "\n".join(["treerules 2", *[""] * top, *lines, "rule unused: always learn"])
    try:
        return parse_rules(text, "").header
    except RuleFileError as error:
        fault = re.fullmatch(r"(?s):(\d+):(\d+): (.*)", str(error))
        assert fault is not None
        at = int(fault[1]) - 1
        # An unfinished statement is noticed only where the next one starts.
        if fault[2] == "1" and fault[3].startswith("expected"):
            at = max(
                (own for own, line in enumerate(lines[: at - top - 1], top + 1) if line), default=at
            )
        raise TreerulesError(f"{sheet.place(at, columns[2])}: {fault[3]}") from None


def _line(sheet: Sheet, at: int, columns: list[int]) -> str:
    texts = []
    for column, read in zip(columns, (typed_text, plain_text, typed_text), strict=True):
        with in_cell(sheet.place(at, column)):
            texts.append(read(sheet.rows[at][column]))
    word, name, definition = fold(texts[0]), texts[1], re.sub("[\r\n]", " ", texts[2])
    with in_cell(sheet.place(at, columns[0])):
        if any(texts) and word not in _STATEMENTS:
            remedy = did_you_mean(word, _STATEMENTS) or f"; write one of {', '.join(_STATEMENTS)}"
            raise CellMistake(f"{excerpt(word)} is not a statement{remedy}")
    return (
        f"{word} {spell_name(name)}: {definition}"
        if word in _NAMED
        else f"{word} {definition}".strip()
    )
