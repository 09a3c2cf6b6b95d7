"""Tests as SQL predicates. Each is true on exactly its rows; elsewhere it may be false or NULL."""

import sys
from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, time

from treerules.common.errors import LimitError
from treerules.data.sql.dialects import Dialect
from treerules.data.sql.literals import (
    moment_literal,
    quote_name,
    string_literal,
    threshold_literal,
)
from treerules.data.sql.storage import Storage
from treerules.exporters.sql.columns import adapted, guards
from treerules.model.conditions import bounds_at
from treerules.model.features import EXTENT, Feature, Kind
from treerules.model.runtime.chains import Test

LARGEST = sys.float_info.max


class Predicates:
    """`qualifier` goes before each column's name. `told` is how some features are stored, and
    `columns` what they are called, where that differs.
    """

    def __init__(
        self,
        dialect: Dialect,
        qualifier: str,
        told: Mapping[str, Storage],
        columns: Mapping[str, str] | None = None,
    ) -> None:
        self._columns = columns or {}
        self.dialect, self._qualifier, self._told = dialect, qualifier, told
        self._operands: dict[str, tuple[str, str]] = {}

    def all_of(self, tests: Sequence[Test]) -> list[str]:
        """Predicates to join with AND."""
        if 3 * len(tests) > self.dialect.max_conjuncts:
            raise LimitError(
                f"a rule with {len(tests)} conditions is too long for {self.dialect.name}; "
                "use the fast style"
            )
        spelled = [self._alternatives(test) for test in tests]
        return [
            f"({' OR '.join(ways)})" if len(ways) > 1 < len(tests) else " OR ".join(ways)
            for ways in spelled
        ]

    def guards(self, features: Sequence[Feature]) -> list[str]:
        """Conditions that are never true, but stop the query if a column would be misread."""
        return [
            guard
            for f in features
            for guard in guards(
                self.column(f.name), self._read(f)[0], f, self._told.get(f.name), self.dialect
            )
        ]

    def column(self, name: str) -> str:
        quoted = quote_name(self._columns.get(name, name), self.dialect)
        return quoted if quoted.startswith("IDENTIFIER") else self._qualifier + quoted

    def operand(self, feature: Feature) -> str:
        return self._read(feature)[1]

    def _read(self, feature: Feature) -> tuple[str, str]:
        """The bare column, and the column as it is compared."""
        if feature.name not in self._operands:
            storage = self._told.get(feature.name)
            column = adapted(self.column(feature.name), feature, storage, self.dialect)
            if storage is Storage.INSTANT:
                pattern = "{}"
            elif feature.kind is not Kind.CATEGORY:
                pattern = getattr(self.dialect, feature.kind)
            else:
                pattern = self.dialect.text if isinstance(feature.unseen_value, str) else "{}"
            if feature.kind is not Kind.NUMBER:
                for word in self._stored_words(feature):
                    column = f"NULLIF({column}, {word})"
            self._operands[feature.name] = column, pattern.format(column)
        return self._operands[feature.name]

    def _stored_words(self, feature: Feature) -> list[str]:
        """The words for missing that may stand among values of another type."""
        words = [word for word in feature.missing_words if word not in feature.missing_values]
        return [string_literal(word, self.dialect) for word in words if self.dialect.mixes_types]

    def _misplaced_codes(self, test: Test, operand: str) -> list[str]:
        """For each code for missing that the test would treat unlike missing: that it is there,
        if missing values pass, and otherwise that it is not.
        """
        feature, dialect, found = test.feature, self.dialect, []
        for code in feature.missing_values if test.missing is not None else ():
            passes = test.accepts_present and (
                (test.above is None or test.above < code)
                and (test.up_to is None or code <= test.up_to)
                if feature.is_ordered
                else test.negated or not test.values
            )
            if passes == test.missing or (code == "" and not dialect.has_empty_string):
                continue
            if feature.is_ordered:
                found.append(self._equality(feature, operand, code, negated=passes))
            else:
                found += self._membership(test._replace(values=(code,), negated=passes), operand)
        if feature.kind is Kind.NUMBER and test.missing is not None:
            column = self._read(feature)[0]
            found += [
                f"{column} {'=' if test.missing else '<>'} {w}" for w in self._stored_words(feature)
            ]
        return found

    def _equality(self, feature: Feature, operand: str, position: float, negated: bool) -> str:
        if feature.kind is Kind.NUMBER and abs(position) < 2**53:
            return (
                f"{operand} {'<>' if negated else '='} {threshold_literal(position, self.dialect)}"
            )
        first, last = EXTENT[feature.kind]
        cuts = []
        if position > first:
            cuts.append((feature.before(position), negated))
        if position < last:
            cuts.append((position, not negated))
        ends = [self._comparison(feature, operand, cut, is_upper) for cut, is_upper in cuts]
        return f"({(' OR ' if negated else ' AND ').join(ends)})"

    def _alternatives(self, test: Test) -> list[str]:
        """Predicates to join with OR."""
        dialect, feature = self.dialect, test.feature
        column, operand = self._read(feature)
        nullable = operand if feature.kind in (Kind.DATE, Kind.TIMESTAMP) else column
        is_nan = (
            dialect.is_nan.format(operand)
            if dialect.is_nan and feature.kind is Kind.NUMBER
            else None
        )
        required = (
            self._ends(test, operand) if feature.is_ordered else self._membership(test, operand)
        )
        admits_nan = not required or (dialect.nan_is_greatest and test.up_to is None)
        if test.accepts_present and not required:
            required = [f"{nullable} IS NOT NULL"]
        if is_nan and admits_nan and test.missing is False:
            required.append(
                f"NOT {is_nan}" if is_nan.startswith(("is", "IS")) else f"NOT ({is_nan})"
            )
        codes = self._misplaced_codes(test, operand) if feature.missing_codes else []
        required += [] if test.missing else codes
        ways = [" AND ".join(required)] if test.accepts_present else []
        if test.missing:
            ways += [f"{nullable} IS NULL", *codes]
            if is_nan and not (admits_nan and test.accepts_present):
                ways.append(is_nan)
        return ways

    def _ends(self, test: Test, operand: str) -> list[str]:
        return [
            self._comparison(test.feature, operand, cut, is_upper)
            for cut, is_upper in ((test.above, False), (test.up_to, True))
            if cut is not None
        ]

    def _comparison(self, feature: Feature, operand: str, cut: float, is_upper: bool) -> str:
        if feature.kind is not Kind.NUMBER:
            # By the first moment above the cut, which is right for columns with finer values too.
            moment = feature.value_at(feature.after(cut))
            assert not isinstance(moment, float)
            literal = moment_literal(_as_stored(moment, self._told.get(feature.name)), self.dialect)
            return f"{operand} {'<' if is_upper else '>='} {literal}"
        end, _ = bounds_at(feature, cut)
        position, is_inside = end.position, end.closed
        if abs(position) > LARGEST:
            position, is_inside = (LARGEST, True) if position > 0 else (-LARGEST, False)
        if self.dialect.wide_number and abs(position) >= 2**53:
            operand = self.dialect.wide_number.format(operand)
        below, above = ("<=", ">") if is_inside else ("<", ">=")
        operator = below if is_upper else above
        return f"{operand} {operator} {threshold_literal(position, self.dialect)}"

    def _membership(self, test: Test, operand: str) -> list[str]:
        dialect = self.dialect
        if not test.values:
            return []
        if test.feature.kind is Kind.BOOLEAN:
            return [f"{operand} {'=' if test.values[0] == test.negated else '<>'} 0"]
        values = [
            dialect.compared_string.format(string_literal(v, dialect))
            if isinstance(v, str)
            else str(v)
            for v in test.values
        ]
        if len(values) == 1:
            return [f"{operand} {'<>' if test.negated else '='} {values[0]}"]
        operator = "NOT IN" if test.negated else "IN"
        lists = [
            f"{operand} {operator} ({', '.join(values[at : at + dialect.max_list])})"
            for at in range(0, len(values), dialect.max_list)
        ]
        return lists if test.negated or len(lists) == 1 else [f"({' OR '.join(lists)})"]


def _as_stored(moment: date | datetime, storage: Storage | None) -> date | datetime:
    """Where the column and the feature differ in having a time zone, that zone is UTC."""
    if storage is Storage.INSTANT:
        whole = moment if isinstance(moment, datetime) else datetime.combine(moment, time())
        return whole.replace(tzinfo=UTC)
    is_naive = storage in (Storage.DATE, Storage.TIMESTAMP)
    return moment.replace(tzinfo=None) if is_naive and isinstance(moment, datetime) else moment
