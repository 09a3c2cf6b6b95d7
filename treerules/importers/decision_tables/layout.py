"""Where the table stands in a workbook, and what each of its columns is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from treerules.common.errors import LimitError, TreerulesError, did_you_mean, notify
from treerules.common.names import fold
from treerules.exporters.decision_tables import headings
from treerules.exporters.decision_tables.table import MAX_TABLE_CELLS
from treerules.importers.decision_tables.cell_syntax import CellMistake, excerpt, in_cell
from treerules.importers.decision_tables.rows import notify_of
from treerules.importers.decision_tables.sheets import Sheet, address, plain_text, typed_text

MAX_TITLE_ROWS = 100


@dataclass
class SheetLayout:
    """`top` is the row of headings. `own` has the columns of order, rule, prediction and reason."""

    sheet: Sheet
    top: int
    own: dict[str, int] = field(default_factory=dict)
    features: dict[str, int] = field(default_factory=dict)
    figures: dict[str, int] = field(default_factory=dict)
    notes: list[int] = field(default_factory=list)


def find_layout(
    sheets: Sequence[Sheet], outcome: str, declared: Collection[str] | None
) -> SheetLayout:
    """`outcome` is that column's heading. With no `declared` features, any heading is one."""
    sheet, top, last = _find_headings(sheets, outcome)
    layout, guessed = SheetLayout(sheet, top, {"prediction": last}), []
    for at, cell in enumerate(sheet.rows[top]):
        with in_cell(sheet.place(top, at)):
            text, name = typed_text(cell), plain_text(cell)
            if at == last or not (text or any(str(row[at]).strip() for row in sheet.rows[top:])):
                continue
            if fold(text) == fold(outcome):
                raise CellMistake(f"two columns are headed {excerpt(text)}; rename one")
            if headings.FIGURE_HEADING.match(text):
                layout.figures[text] = at
            elif headings.NOTE_HEADING.match(text) and (at > last or name not in (declared or ())):
                layout.notes.append(at)
                # Among the conditions, "description" may have been meant as one.
                guessed += [address(top, at)] * (at < last)
            elif fold(text) in headings.OWN_HEADINGS and fold(text) != "prediction":
                _claim(layout.own, fold(text), at)
            elif text and (feature := _feature_called(name, declared, at < last)) is not None:
                _claim(layout.features, feature, at)
            elif at > last:
                layout.notes.append(at)
                guessed.append(address(top, at))
            else:
                raise CellMistake("this column has no heading; name its feature, or write note")
    notify_of(sheet.path, "read as notes, and not as features, are the columns under", guessed)
    _spread_merges(layout)
    return layout


def _find_headings(sheets: Sequence[Sheet], outcome: str) -> tuple[Sheet, int, int]:
    found = {}
    for sheet in sheets:
        for top, row in enumerate(sheet.rows[:MAX_TITLE_ROWS]):
            texts = [fold(str(cell)) for cell in row]
            if fold(outcome) in texts and sheet.name not in found:
                found[sheet.name] = sheet, top, texts.index(fold(outcome))
    path = sheets[0].path
    for name in (headings.FEATURES_SHEET, headings.RECORD_SHEET):
        found.pop(name, None)
    if len(found) > 1 and headings.RULES_SHEET in found:
        notify(f"{path}: several sheets have a table, and only {headings.RULES_SHEET!r} was read")
        return found[headings.RULES_SHEET]
    if len(found) > 1:
        raise TreerulesError(
            f"{path}: the sheets {list(found)} each have a table; call one {headings.RULES_SHEET!r}"
        )
    if not found:
        raise TreerulesError(
            f"{path}: no column is headed {outcome!r}; head the outcomes so, or give their "
            "heading with --column"
        )
    return next(iter(found.values()))


def _claim(columns: dict[str, int], name: str, at: int) -> None:
    if columns.setdefault(name, at) != at:
        raise CellMistake(f"two columns are headed {excerpt(name)}; join them, or rename one")


def _feature_called(name: str, declared: Collection[str] | None, is_needed: bool) -> str | None:
    """A column to the right of the outcome is a note, unless it is or nearly is a feature."""
    if declared is None:
        return name if is_needed else None
    alike = [name] if name in declared else [own for own in declared if fold(own) == fold(name)]
    if len(alike) == 1:
        return alike[0]
    if (suggestion := did_you_mean(name, declared, 0.8)) or is_needed:
        remedy = (
            f"; declare it on the sheet {headings.FEATURES_SHEET}, or start the heading with note"
        )
        raise CellMistake(f"{excerpt(name)} is not a feature{suggestion or remedy}")
    return None


def _spread_merges(layout: SheetLayout) -> None:
    """Gives each row of a merged cell the value that it shows. A banner holds no rule."""
    sheet, n_cells = layout.sheet, 0
    of_rule = {*layout.features.values(), layout.own["prediction"]}
    deciding = {*layout.features.values(), *layout.own.values()}
    for (first, left), (last, right) in sheet.merges:
        rows = sheet.rows[max(first, layout.top + 1) : last + 1]
        columns = range(left, min(right + 1, len(sheet.rows[0])))
        if (n_cells := n_cells + (len(rows) + 1) * len(columns)) > 2 * MAX_TABLE_CELLS:
            raise LimitError(f"{sheet.place(first, left)}: too many cells are merged; unmerge them")
        if not rows or not (covered := deciding.intersection(columns)):
            continue
        shown = sheet.rows[first][left]
        with in_cell(sheet.place(first, left)):
            if first <= layout.top:
                raise CellMistake("a heading is merged with the rows below it; unmerge them")
            is_across = len(columns) > 1 and typed_text(shown) not in ("", "-")
            if is_across and (left in of_rule or not covered >= of_rule):
                raise CellMistake("this is merged across columns; unmerge it and fill each")
        for row in rows:
            row[left : columns.stop] = [shown, *["" if is_across else shown] * (len(columns) - 1)]
