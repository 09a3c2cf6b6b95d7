"""Reads a table's columns as the features of an existing model."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from treerules.common.errors import DataError, notify
from treerules.data.categories import integer_in, spelling_key, typed_values
from treerules.data.distinct import DOUBTFUL_WORDS, MISSING_WORDS, Distinct
from treerules.data.ordered import read_ordered
from treerules.data.table import Table
from treerules.model.dataset import Column
from treerules.model.features import Category, Feature, Kind, Special
from treerules.model.language.gaps import stored_gap_rates
from treerules.model.language.spelling import spell_value
from treerules.model.runtime.rows import Rows

_TRUTH = {"true": True, "t": True, "1": True, "1.0": True} | dict.fromkeys(
    ("false", "f", "0", "0.0"), False
)
# Bounds memory when a stream has no end of unseen values.
MAX_REMEMBERED = 1000
# A feature with a stand-in is reported if more than this share of it is missing.
MANY_GAPS = 0.1
GLANCE = 200


class Encoder:
    """Encodes any number of batches; `report` then gives one notice per feature for all of them."""

    def __init__(self, features: Sequence[Feature], strict: bool = True) -> None:
        self.features = features
        self.strict = strict
        self.unseen: dict[str, Counter[Category]] = defaultdict(Counter)
        self.stood_in, self._n_rows = Counter[str](), 0
        self.cleaned: dict[str, dict[str, Category]] = defaultdict(dict)

    def encode(self, table: Table) -> list[Column]:
        names = [table.require(feature.name) for feature in self.features]
        columns = [
            read_ordered(table, name, feature, may_guess=False)
            if feature.is_ordered
            else self.codes(Distinct(table, name, feature), feature)
            for name, feature in zip(names, self.features, strict=True)
        ]
        self._count_gaps(table, columns)
        return columns

    def _count_gaps(self, table: Table, columns: Sequence[Column]) -> None:
        self._n_rows += table.n_rows
        for feature, column in zip(self.features, columns, strict=True):
            if feature.missing_as is not None:
                is_gap = np.isnan if feature.is_ordered else partial(np.equal, feature.missing_code)
                # A table in memory is one batch, so a glance shows whether a count is worth it.
                if table.origin.path or is_gap(column[:: len(column) // GLANCE + 1]).any():
                    self.stood_in[feature.name] += int(is_gap(column).sum())

    def note_gaps(self, n_rows: int, n_missing: Sequence[int]) -> None:
        """For rows that an engine has counted, by feature."""
        self._n_rows += n_rows
        for feature, n_gaps in zip(self.features, n_missing, strict=True):
            self.stood_in[feature.name] += 0 if feature.keeps_missing else n_gaps

    def rows(self, table: Table) -> Rows:
        """A float matrix is read where it lies."""
        matrix, names = table.matrix, [feature.name for feature in self.features]
        is_plain = (
            type(matrix) is np.ndarray
            and not table.origin.options["missing"]
            and matrix.dtype in (np.float32, np.float64)
            and all(stride >= 0 and not stride % matrix.itemsize for stride in matrix.strides)
        )
        if (
            is_plain
            and names
            and all(f.kind is Kind.NUMBER and not f.missing_codes for f in self.features)
        ):
            places = {name: table.position[table.require(name)] for name in names}
            rows = Rows(places, table.n_rows, matrix)
            self._count_gaps(table, list(map(rows.column, names)))
            return rows
        return Rows(dict(zip(names, self.encode(table), strict=True)), table.n_rows)

    def report(self) -> None:
        for feature in self.features:
            if (n_gaps := self.stood_in[feature.name]) > MANY_GAPS * self._n_rows:
                notify(
                    f"column {feature.name!r}: {n_gaps:,} of {self._n_rows:,} rows have no value, "
                    f"and were treated as {spell_value(feature.stand_in)}"
                )
            for spelling, category in list(self.cleaned[feature.name].items())[:5]:
                notify(
                    f"column {feature.name!r}: read {spelling!r} as {category!r}. Exported SQL and "
                    f'Python will not, unless the rule file declares "{category}" | "{spelling}"'
                )
            is_expected = feature.keeps_other and "unlisted" in stored_gap_rates(feature)
            if (unseen := self.unseen[feature.name]) and not is_expected:
                examples = ", ".join(repr(value) for value, _ in unseen.most_common(3))
                other = feature.other_as or Special.OTHER
                treated = other.value if isinstance(other, Special) else repr(other)
                # Learning pools rare values into `other`, so it may well have seen these.
                lack = "does not list" if feature.keeps_other else "has not seen"
                rows = f"{unseen.total():,} row{'s have' if unseen.total() > 1 else ' has'}"
                notify(
                    f"column {feature.name!r}: {rows} a value that the model {lack} "
                    f"({examples}), treated as {treated}"
                )

    def codes(self, column: Distinct, feature: Feature) -> Column:
        values = typed_values(column)
        wanted = type(feature.categories[0]) if feature.categories else None
        known = feature.codes
        codes = [known.get(v, -1) if type(v) is wanted and v is not None else -1 for v in values]
        if -1 in codes:
            by_key = {
                spelling_key(text): code for text, code in known.items() if isinstance(text, str)
            }
            for at, count in enumerate(column.counts.tolist()):
                if codes[at] < 0:
                    value = _as_type(column, at, values[at], feature) if count else None
                    codes[at] = self._code(column, at, value, feature, by_key)
        return column.spread(np.array(codes, np.int32), feature.missing_code)

    def _code(
        self,
        column: Distinct,
        at: int,
        value: Category | None,
        feature: Feature,
        by_key: dict[str, int],
    ) -> int:
        origin = column.table.origin
        if value is None:
            return feature.missing_code
        if value in feature.codes:
            return feature.codes[value]
        if value in feature.missing_codes or (type(value) is int and str(value) in column.missing):
            return feature.missing_code
        if isinstance(value, str):
            word = value.strip()
            # Where other values count as missing anyway, a doubtful word needs no notice.
            is_doubtful = word in DOUBTFUL_WORDS and feature.other_as is Special.MISSING
            is_word = word in MISSING_WORDS or is_doubtful
            is_usual = origin.is_untyped and is_word and spelling_key(word) not in by_key
            # A feature that says what means missing is taken at its word, in any kind of table.
            is_usual &= not (feature.missing_codes and feature.keeps_other)
            if is_usual or word in column.table.missing_in(column.name):
                return feature.missing_code
            if (code := by_key.get(spelling_key(value))) is not None and self.strict:
                if origin.path is None:
                    raise DataError(
                        f"{_place(column, at)}: {value!r} is not a category, but differs from "
                        f"{feature.categories[code]!r} only in case or space. Correct it, declare "
                        f'"{feature.categories[code]}" | "{value}" in the rule file, or pass '
                        "strict=False to treat it as other, as exported code does"
                    )
                if len(self.cleaned[feature.name]) < MAX_REMEMBERED:
                    self.cleaned[feature.name][value] = feature.categories[code]
                return code
        unseen = self.unseen[feature.name]
        key = value if value in unseen or len(unseen) < MAX_REMEMBERED else "…"
        unseen[key] += int(column.counts[at])
        return feature.other_code


def _place(column: Distinct, at: int) -> str:
    return column.first(np.arange(len(column)) == at)[0]


def _as_type(
    column: Distinct, at: int, value: Category | None, feature: Feature
) -> Category | None:
    """The value in the type of the feature's categories, where that leaves no doubt."""
    if value is None or not feature.categories or type(value) is type(feature.categories[0]):
        return value
    origin, wanted = column.table.origin, type(feature.categories[0])
    converted: Category | None = None
    if isinstance(value, str):
        word = value.strip()
        if word in (*MISSING_WORDS, *DOUBTFUL_WORDS, *column.missing):
            return None
        if origin.is_untyped:
            converted = _TRUTH.get(word.lower()) if wanted is bool else integer_in(word)
    elif wanted is not str:
        converted = int(value) if wanted is int else _TRUTH.get(str(value))
    elif isinstance(value, bool):
        # A file's True and False are labels as typed, but pandas reads them as booleans.
        spelled = [c for c in feature.categories if str(c).lower() == str(value).lower()]
        converted = spelled[0] if spelled else None
    elif origin.is_untyped:
        converted = str(value)
    if converted is None:
        needed = {str: "text", int: "whole numbers", bool: "true or false"}[wanted]
        raise DataError(
            f"{_place(column, at)}: found {value!r}, but the model takes {needed} here, such as "
            f"{feature.categories[0]!r}; convert the "
            f"column{' from text' if isinstance(value, str) else ''}"
        )
    return converted


def with_values_in(table: Table, feature: Feature) -> Feature:
    """The feature with each of a column's values, and each spelling, as a category of its own."""
    column = Distinct(table, table.require(feature.name), feature)
    found = (_as_type(column, at, value, feature) for at, value in enumerate(typed_values(column)))
    categories = dict.fromkeys([*feature.codes, *(value for value in found if value is not None)])
    return Feature(feature.name, feature.kind, tuple(categories))
