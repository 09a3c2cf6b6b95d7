"""What learning settled about how columns are written, for the rule file and for the user."""

from collections.abc import Mapping
from dataclasses import replace

from treerules.common.errors import notify
from treerules.common.wording import and_more
from treerules.data.distinct import Distinct
from treerules.data.numbers import CODE
from treerules.data.ordered import Ordered, missing_positions
from treerules.data.table import Table, contains_any, is_text
from treerules.model.features import Feature, Kind

MAX_NAMED = 4
# With more values than this, zero-padded figures may well be amounts.
FEW_CODES = 12


def as_it_was_read(table: Table, feature: Feature) -> Feature:
    """For an ordered feature: with its codes for missing, and its decimal mark or date order."""
    name, origin = feature.name, table.origin
    cells, words = table.cells(name), table.missing_in(name)
    values = missing_positions(words, feature)
    codes: list[float | str] = sorted(set(values.values()))
    if not is_text(cells):
        return replace(feature, missing_codes=tuple(codes))
    if words:
        present = set(Distinct(table, name).trimmed.to_pylist())
        codes += sorted(word for word in {*words} - values.keys() if word in present)
    if feature.kind is not Kind.NUMBER:
        written = origin.conventions.get(f"date_order {name}")
    elif (written := origin.conventions.get(f"decimal {name}")) is None:
        # A column of small whole numbers shows nothing itself, but a larger one may come.
        marks = {way for key, way in origin.conventions.items() if key.startswith("decimal ")}
        written = "comma" if marks == {"comma"} else None
    if written == "point" and origin.separator != ";" and not contains_any(cells, b","):
        written = None
    return replace(feature, missing_codes=tuple(codes), written=written)


def report_readings(table: Table, columns: Mapping[str, Ordered | Distinct | None]) -> None:
    origin = table.origin
    for word, names in origin.read_as_missing.items():
        option = origin.option("categorical", names[0])
        notify(
            f"{origin}: read {word!r} as missing in {_listed(names)}, as among numbers; "
            f"{option} keeps it"
        )
    percentages, padded = [], []
    for name, column in columns.items():
        if isinstance(column, Ordered) and is_text(table.cells(name)):
            if contains_any(table.cells(name), b"%"):
                percentages.append(name)
        elif isinstance(column, Distinct) and column.is_text and len(column) > FEW_CODES:
            is_figure = column.matching(r"^-?[\d.,]+$") | column.is_vacant
            if is_figure.all() and column.matching(CODE).any():
                padded.append(name)
    if percentages:
        notify(f"{origin}: read the percentages in {_listed(percentages)} as shares, 5% as 0.05")
    if padded:
        option = origin.option("number", padded[0], many=True)
        notify(f"{origin}: took {_listed(padded)} as codes, like 007; for amounts give {option}")


def _listed(names: list[str]) -> str:
    return and_more(list(map(repr, names)), MAX_NAMED, "more columns")
