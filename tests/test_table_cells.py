"""Fuzzes the parser of cells, against an evaluator that never sees their text."""

import math
import operator
import random
from contextlib import suppress
from decimal import Decimal

import pytest
from support.reference import holds

from treerules.exporters.decision_tables.cells import spell_cell, spell_literal
from treerules.importers.decision_tables.cell_syntax import CellMistake, parse_cell, parse_constant
from treerules.importers.decision_tables.conditions import pieces_of
from treerules.importers.decision_tables.sheet_cells import condition_in
from treerules.model.features import Feature, Kind

NUMBER = Feature("x", Kind.NUMBER)
FEATURES = [
    *(Feature("x", kind) for kind in Kind),
    Feature("x", Kind.TIMESTAMP, utc=True),
    Feature("x", Kind.NUMBER, missing_as=1.0, missing_codes=(5.0,)),
    Feature("x", Kind.CATEGORY, ("a", "1", "é"), missing_as="a", other_as="1"),
    Feature("x", Kind.CATEGORY, (1, 5)),
]
EDGES = [-2.5, 0.0, 1e-7, 0.1, 1.0, 1e22]
VALUES = [None, *(math.nextafter(x, to) for x in EDGES for to in (-math.inf, x, math.inf))]
COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
SCRAPS = [
    *'-()[],"“”\\<>=≤@.% \n\x00é٣',
    *("..", "!=", "not(", "null", "true", "inf", "-inf", "1", "5", "0.1", "1e999", "1e-9999"),
    *('"a"', "a", '"\\ud800"', '"\\U110000"', "9" * 30, "2024-02-30", "2024-01-31", "T12:00:00"),
    *("Z", "+99:00", 'date("0001-01-01")', 'date("9999-12-31")', '@"2024-01-31T00:00:00Z"'),
    *('date and time("0001-01-01T00:00:00+01:00")', 'date and time("2024-01-31T01:02:03")'),
]


def random_test(rng):
    """Its text, and what it means."""
    a, b, sign = rng.choice(EDGES), rng.choice(EDGES), rng.choice(list(COMPARE))
    opening, closing, gap = rng.choice("[(]"), rng.choice("])["), rng.choice(["", " ", "\n"])
    above, below = (
        COMPARE[">=" if opening == "[" else ">"],
        COMPARE["<=" if closing == "]" else "<"],
    )
    first, second = (f"{Decimal(repr(own)):f}" for own in (a, b))
    return rng.choice(
        [
            ("null", lambda x: x is None),
            (first, lambda x: x == a),
            (f"!={gap}{first}", lambda x: x != a),
            (f"{sign}{gap}{first}", lambda x: x is not None and COMPARE[sign](x, a)),
            (
                f"{opening}{first}{gap}..{second}{gap}{closing}",
                lambda x: x is not None and above(x, a) and below(x, b),
            ),
        ]
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_cell_means_what_its_tests_do(seed):
    rng = random.Random(seed)
    for _ in range(200):
        texts, meanings = zip(*(random_test(rng) for _ in range(rng.randint(1, 4))), strict=True)
        is_negated = rng.random() < 0.3
        text = ("not({})" if is_negated else "{}").format(rng.choice([",", " , "]).join(texts))
        pieces = pieces_of(parse_cell(text, is_feel=True), NUMBER)
        for x in VALUES:
            n_holding = 1 if pieces is None else sum(holds(own, NUMBER, {"x": x}) for own in pieces)
            assert n_holding == (any(own(x) for own in meanings) != is_negated), (text, x)


@pytest.mark.parametrize("seed", range(3))
def test_any_text_is_read_or_refused_and_what_is_read_can_be_written(seed):
    rng, n_read = random.Random(seed), 0
    for _ in range(500):
        text = "".join(rng.choices(SCRAPS, k=rng.choice([1, 1, 2, 2, 3, 9])))
        with suppress(CellMistake):
            parse_constant(text, is_feel=True)
        for feature in rng.sample(FEATURES, 4):
            try:
                pieces = condition_in(text, feature)
            except CellMistake:
                continue
            for piece in pieces or ():
                n_read += 1
                assert condition_in(spell_cell(piece, feature), feature) in ((piece,), None), text
    assert n_read > 20


def test_any_text_survives_being_quoted():
    rng = random.Random(0)
    for _ in range(300):
        text = "".join(rng.choices([*SCRAPS, "😀", "\U000e0001", "\u202e", "\r", "'"], k=4))
        assert parse_constant(spell_literal(text), is_feel=True) == text


@pytest.mark.parametrize("text", ["a", "TRUE", "NOT(1)", "“a”", "≤ 1", "2024-01-31", "inf", "–1"])
def test_what_only_people_write_is_not_feel(text):
    parse_cell(text, is_feel=False)
    with pytest.raises(CellMistake, match="not a FEEL test"):
        parse_cell(text, is_feel=True)
