"""Finds the categories of a column that is being learned from."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from decimal import Decimal

import numpy as np

from treerules.common.errors import DataError, LimitError, notify
from treerules.common.names import fold
from treerules.data.distinct import DOUBTFUL_WORDS, MISSING_WORDS, Distinct
from treerules.model.dataset import Column
from treerules.model.features import Category, Feature, Kind

MAX_CATEGORIES = 60_000
_INTEGER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0+)?")


def spelling_key(text: str) -> str:
    """Also the same for another form of a character, such as a no-break space or a wide letter."""
    return fold(text if text.isascii() else unicodedata.normalize("NFKC", text))


def integer_in(text: str) -> int | None:
    """None unless the text is an integer as a program writes it; 007 is not."""
    return int(match[1]) if (match := _INTEGER.fullmatch(text.strip())) else None


def typed_values(column: Distinct) -> list[Category | None]:
    """The distinct values as text, integers or booleans, with None for NaN."""
    values = column.values.to_pylist()
    for at, value in enumerate(values):
        if isinstance(value, Decimal) and abs(value) < 2**63 and value == int(value):
            values[at] = int(value)
        elif isinstance(value, float) and (value != value or abs(value) < 2**63 and value % 1 == 0):  # noqa: RUF021
            values[at] = int(value) if value == value else None
        elif not isinstance(value, str | int | None) or (isinstance(value, int) and value >= 2**63):
            place, _ = column.first(np.arange(len(values)) == at)
            problem = f"{value!r} cannot be a category or a label"
            raise DataError(f"{place}: {problem}; those are text, 64-bit integers or booleans")
    return list(values)


def infer_categories(
    column: Distinct,
    *,
    is_target: bool = False,
    as_typed: bool = False,
    merge_spellings: bool = True,
) -> tuple[Feature, Column]:
    """The feature, and each row's code. `as_typed` keeps words like NA in any file."""
    values = typed_values(column)
    raw = values
    if column.is_text:
        values = _interpret(column, [str(value) for value in values], is_target, as_typed)
    elif column.missing:
        codes = set(map(integer_in, column.missing))
        values = [None if type(value) is int and value in codes else value for value in values]
    rows_with: dict[Category, int] = defaultdict(int)
    for value, count in zip(values, column.counts.tolist(), strict=True):
        if value is not None and (count or (column.is_ranked and not is_target)):
            rows_with[value] += count
    if len(rows_with) > MAX_CATEGORIES:
        raise LimitError(
            f"{column.table.place(column.name)} has {len(rows_with):,} categories, and the limit "
            f"is {MAX_CATEGORIES:,}; group the rare ones, or leave the column out"
        )
    declared = {value: value for value in rows_with}
    if merge_spellings and isinstance(next(iter(rows_with), None), str):
        declared = _merge_spellings(column, rows_with)
    categories = list(dict.fromkeys(declared.values()))
    feature = Feature(
        column.name,
        Kind.BOOLEAN if categories and isinstance(categories[0], bool) else Kind.CATEGORY,
        tuple(categories if column.is_ranked else sorted(categories)),
        tuple(
            sorted(((str(s), str(c)) for s, c in declared.items() if s != c), key=lambda p: p[::-1])
        ),
    )
    lost = (own for own, value in zip(raw, values, strict=True) if value is None)
    feature = replace(feature, missing_codes=_codes_among(lost, feature, column))
    coded = [feature.missing_code if v is None else feature.codes.get(v, 0) for v in values]
    return feature, column.spread(np.array(coded, np.int32), feature.missing_code)


def _codes_among(
    lost: Iterable[Category | None], feature: Feature, column: Distinct
) -> tuple[int | str, ...]:
    """The values that were read as missing, which an export would not know to read so."""
    is_text, codes = isinstance(feature.unseen_value, str), set[int | str]()
    for value in lost:
        if isinstance(value, str):
            word = value.strip()
            if is_text or word in column.missing:
                codes.add(value if is_text or (number := integer_in(word)) is None else number)
        elif value is not None:
            codes.add(value)
    return tuple(sorted(codes, key=str))


def _interpret(
    column: Distinct, texts: list[str], is_target: bool, as_typed: bool
) -> list[Category | None]:
    """Applies what a file leaves unsaid: which words mean missing, and the column's type."""
    origin = column.table.origin
    # A CSV file cannot tell empty text from none, so nor may anything else.
    missing = {"", *column.missing}
    if not origin.is_untyped:
        return [None if text.strip() in missing else text for text in texts]
    missing.update(MISSING_WORDS)
    trimmed = [text.strip() for text in texts]
    content = [text for text in trimmed if text not in missing and text not in DOUBTFUL_WORDS]
    # A label keeps its own spelling, so that predictions can be compared with the input.
    if not is_target and content and all(text.lower() in ("true", "false") for text in content):
        return [{"true": True, "false": False}.get(text.lower()) for text in trimmed]
    if content and all(integer_in(text) is not None for text in content):
        return [None if text in missing else integer_in(text) for text in trimmed]
    has_empty_cells = column.counts.sum() < len(column.index)
    for word in sorted(set(trimmed).intersection(DOUBTFUL_WORDS) - missing):
        place = column.table.place(column.name)
        if word in origin.missing_words and not (has_empty_cells or as_typed):
            origin.read_as_missing.setdefault(word, []).append(column.name)
            missing.add(word)
        elif word == "NA":
            notify(f"{place}: kept 'NA' as a value; give --missing NA if it means missing")
    return [None if short in missing else text for text, short in zip(texts, trimmed, strict=True)]


def _merge_spellings(column: Distinct, rows_with: dict[Category, int]) -> dict[Category, Category]:
    """Each spelling's declared form: the commonest, and in a file without the space around it."""
    groups: dict[str, list[str]] = defaultdict(list)
    for text in map(str, rows_with):
        groups[spelling_key(text)].append(text)
    declared: dict[Category, Category] = {}
    for group in groups.values():
        chosen = min(group, key=lambda text: (text != text.strip(), -rows_with[text], text))
        chosen = chosen.strip() if column.table.origin.is_untyped else chosen
        declared |= dict.fromkeys(group, chosen)
    if merged := [sorted(group) for group in groups.values() if len(group) > 1]:
        listed = "; ".join(" and ".join(map(repr, group)) for group in merged[:3])
        option = column.table.origin.option("exact_spelling", True)
        more = f" (and {len(merged) - 3} more)" if len(merged) > 3 else ""
        notify(
            f"{column.table.place(column.name)}: took {listed}{more} as one value; "
            f"{option} keeps them apart"
        )
    return declared
