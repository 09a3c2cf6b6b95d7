"""Conditions and outcomes as people type them, and as a spreadsheet then retypes them."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import date
from typing import Any

from treerules.importers.decision_tables.cell_syntax import (
    CellMistake,
    CellTests,
    Constant,
    excerpt,
    parse_cell,
    parse_constant,
)
from treerules.importers.decision_tables.conditions import Pieces, pieces_of
from treerules.importers.decision_tables.rows import outcome_of
from treerules.importers.decision_tables.sheets import plain_text, typed_text
from treerules.model.features import Category, Feature, Kind, Label, Target


def tests_in(value: Any) -> CellTests:
    return parse_cell(typed_text(value), is_feel=False)


def condition_in(value: Any, feature: Feature) -> Pieces:
    text = typed_text(value)
    if isinstance(value, date) and feature.kind is Kind.NUMBER:
        raise CellMistake(
            f"the sheet took this for the date {text}, but {feature.name!r} is a number; format "
            "the cell as text and type it again, with a range as [1..5]"
        )
    if feature.kind is Kind.NUMBER and re.search("[0-9],[0-9]", text):
        raise CellMistake(
            f"the comma in {excerpt(text)} could mean several things; numbers take a decimal "
            "point and no separators, and a list has a space after each comma"
        )
    try:
        pieces = pieces_of(tests := tests_in(value), feature)
    except CellMistake:
        if (category := _text_meant(value, feature.codes)) is None:
            raise
        pieces = pieces_of(CellTests(((("=", category),),)), feature)
    else:
        if text in feature.codes and len(tests.alternatives) > 1 and '"' not in text:
            raise CellMistake(f"{excerpt(text)} could be one value or several; use double quotes")
    if pieces == ():
        raise CellMistake(f"no value passes {excerpt(text)}; correct it, or delete the row")
    return pieces


def constant_in(value: Any) -> Constant:
    """For a table that does not declare its outcomes."""
    with suppress(CellMistake):
        if (constant := parse_constant(typed_text(value), is_feel=False)) is not None:
            return constant
    return plain_text(value)


def outcome_in(value: Any, target: Target) -> Label | float:
    if isinstance(next(iter(target.decisions), None), str):
        label = _text_meant(value, target.decisions)
        return outcome_of(plain_text(value) if label is None else label, target)
    return outcome_of(constant_in(value), target)


def _text_meant(value: Any, known: Collection[Category]) -> str | None:
    """The known text that a whole cell is, though the sheet may have made a number of it."""
    if isinstance(value, str):
        return text if (text := plain_text(value)) in known else None
    fitting = [own for own in known if isinstance(own, str) and _is_retyped_as(own, value)]
    if len(fitting) > 1:
        raise CellMistake(f"this could be {fitting[0]!r} or {fitting[1]!r}; put it in quotes")
    return next(iter(fitting), None)


def _is_retyped_as(text: str, value: Any) -> bool:
    if type(value) in (int, float):
        with suppress(ValueError):
            return bool(float(text) == value)
    return text.casefold() == typed_text(value)
