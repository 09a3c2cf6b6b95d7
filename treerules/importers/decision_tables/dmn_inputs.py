"""The input columns of a DMN table to features and conditions."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from treerules.common.errors import notify
from treerules.exporters.decision_tables.cells import raw_feature, spell_raw_cell
from treerules.importers.decision_tables.cell_syntax import (
    ANYTHING,
    CellMistake,
    CellTests,
    in_cell,
    parse_cell,
)
from treerules.importers.decision_tables.conditions import (
    Pieces,
    both,
    category_of,
    inferred_feature,
    pieces_of,
)
from treerules.importers.decision_tables.dmn_document import DmnClause
from treerules.model.conditions import Condition, OneOf
from treerules.model.features import Feature, Kind

# Camunda's `date` has a time of day.
_KINDS = {
    **dict.fromkeys(("number", "integer", "long", "double"), (Kind.NUMBER,)),
    **dict.fromkeys(("date", "dateTime", "date and time"), (Kind.DATE, Kind.TIMESTAMP)),
    "string": (Kind.CATEGORY,),
    "boolean": (Kind.BOOLEAN,),
}


class InputColumn(NamedTuple):
    """A feature, and each rule's test of it. `is_limited` if only some values are allowed."""

    feature: Feature
    cells: list[Pieces]
    is_limited: bool = False


class _Entries(NamedTuple):
    """A clause's distinct texts, each with its first place. The last two are its allowed values."""

    texts: list[str]
    parsed: dict[str, tuple[CellTests, str]]


def _parsed(clause: DmnClause, texts: Sequence[str], path: str) -> _Entries:
    entries = _Entries([*texts, clause.listed, clause.typed], {})
    # Allowed values come first, since their order is the one to declare.
    for at in (-2, -1, *range(len(texts))):
        if (text := entries.texts[at]) not in entries.parsed:
            row = f"rule {at + 1}" if at >= 0 else "allowed values"
            with in_cell(place := f"{path}, {row}, input {clause.name!r}"):
                tests = parse_cell(text, is_feel=True)
                if clause.type == "list" and tests != ANYTHING:
                    raise CellMistake("the input is a list, but a rule tests one value; replace it")
            entries.parsed[text] = tests, place
    return entries


def read_column(
    clauses: Sequence[tuple[DmnClause, Sequence[str]]], path: str, known: Feature | None = None
) -> InputColumn:
    """From every input that has the same expression, with its entries. Values are raw."""
    each = [_parsed(clause, texts, path) for clause, texts in clauses]
    every = [tests for entries in each for tests, _ in entries.parsed.values()]
    first = clauses[0][0]
    kinds = _KINDS.get(first.type, ())
    feature = inferred_feature(first.name, every, next(iter(kinds), None))
    # Camunda's editor makes each new input a string, and people leave it so.
    if kinds and feature.kind not in kinds:
        notify(
            f"{path}: {first.name!r} has the type {first.type}, but is tested and read "
            f"as a {feature.kind}"
        )
    if known is not None:
        feature = _as_known(feature, every, raw_feature(known))
    cells: list[Pieces] = [None] * len(clauses[0][1])
    is_limited = False
    for texts, parsed in each:
        read = {}
        for text, (tests, place) in parsed.items():
            with in_cell(place):
                read[text] = pieces_of(tests, feature)
        # Null is a value of every type, but is allowed by a table only if it is listed.
        typed = parsed[texts[-1]][0]
        if typed != ANYTHING and not typed.is_negated:
            typed = CellTests((*typed.alternatives, (("=", None),)))
        allowed = both(read[texts[-2]], pieces_of(typed, feature))
        is_limited |= allowed is not None
        read = {text: both(pieces, allowed) for text, pieces in read.items()}
        cells = [both(so_far, read[text]) for so_far, text in zip(cells, texts, strict=False)]
    return InputColumn(feature, cells, is_limited)


def _as_known(inferred: Feature, cells: Sequence[CellTests], raw: Feature) -> Feature:
    """The exported feature with any new categories, if the cells are still of its type."""
    constants = (own for tests in cells for own in tests.constants)
    values = map(category_of, constants)
    if raw.kind is Kind.CATEGORY:
        added = (own for own in values if own is not None and type(own) is type(raw.unseen_value))
        raw = replace(raw, categories=tuple(dict.fromkeys((*raw.categories, *added))))
    with suppress(CellMistake):
        for tests in cells:
            pieces_of(tests, raw)
        return raw
    return replace(inferred, name=raw.name)


def read_exported_column(
    clause: DmnClause, texts: Sequence[str], known: Feature, old: Sequence[Condition], path: str
) -> InputColumn:
    """With the feature's stand-ins and spellings, if every entry still treats those alike."""
    exported: dict[str, Pieces] = {spell_raw_cell(own, known): (own,) for own in old}
    exported |= {"-": None, "": None}
    if exported.keys() >= set(texts) and not (clause.listed or clause.typed):
        return InputColumn(known, [exported[text] for text in texts])
    column = read_column([(clause, texts)], path, known)
    raw = column.feature
    if raw != raw_feature(known) or column.is_limited:
        return column
    for text, pieces in zip(texts, column.cells, strict=True):
        if text not in exported:
            seen = pieces and tuple(_after_stand_ins(own, known) for own in pieces)
            again = (parse_cell(spell_raw_cell(own, known), is_feel=True) for own in seen or ())
            if any(
                pieces_of(tests, raw) != (own,)
                for tests, own in zip(again, pieces or (), strict=True)
            ):
                return column
            exported[text] = seen
    return InputColumn(known, [exported[text] for text in texts])


def _after_stand_ins(raw: Condition, feature: Feature) -> Condition:
    """Only a guess, which holds if it is exported as `raw` again."""
    raw = replace(raw, accepts_missing=raw.accepts_missing and feature.keeps_missing)
    if not isinstance(raw, OneOf):
        return raw
    categories = raw.categories.intersection(feature.categories)
    return replace(
        raw, categories=categories, accepts_other=raw.accepts_other and feature.keeps_other
    )
