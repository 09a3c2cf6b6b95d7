"""Columns whose storage could change an answer: read as the export was told, or else guarded.

A guard is a first branch that is never taken, but stops the query with a message.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from treerules.common.errors import TreerulesError, did_you_mean
from treerules.common.names import names_match
from treerules.data.sql.dialects import Dialect
from treerules.data.sql.literals import GUARD, string_literal
from treerules.data.sql.storage import MYSQL_IN_UTC, Storage, natural_storages, storage_of
from treerules.model.features import Feature, Kind


class _Guards(NamedTuple):
    """Tests of a column `{c}` that are true where its usual SQL could be wrong."""

    # From `{test}` and `{message}`.
    stop: str
    # For a feature with no time zone, for one in UTC, and for text that lists `{values}`.
    is_instant: str | None = None
    is_not_instant: str | None = None
    is_padded: str | None = None
    # By the kind of feature. The last is for any, once its text has been trimmed.
    is_misread: Mapping[Storage, str] = {}


def _stop_by(function: str) -> str:
    return f"CASE WHEN {{test}} THEN {function} ELSE FALSE END"


_PLAIN = "'^ *[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)? *$'"
_NOT_A_NUMBER = (
    f"CHARSET({{c}}) <> 'binary' AND NOT (CONCAT({{c}}) REGEXP {_PLAIN} AND {{c}} + 0 = "
    f"CONCAT({{c}}) + 0)"
)
# No function tells a TIMESTAMP from a DATETIME, but in a session in UTC they are alike.
_IS_SHIFTED = (
    "CHAR_LENGTH({c}) > 10 AND CONCAT(FROM_UNIXTIME(86400), FROM_UNIXTIME(1593561600)) <> "
    "'1970-01-02 00:00:002020-07-01 00:00:00'"
)
_GUARDS = {
    "sqlite": _Guards(
        _stop_by("json_extract('0', {message} || {c})"),
        is_misread={
            Storage.BOOLEAN: "{c} NOT IN (0, 1, '0', '1')",
            Storage.INTEGER: "{c} <> +CAST({c} AS INTEGER)",
            Storage.TEXT: "{c} <> CAST({c} AS NUMERIC)",
        },
    ),
    "duckdb": _Guards(
        _stop_by("error({message})"),
        "typeof({c}) = 'TIMESTAMP WITH TIME ZONE'",
        "typeof({c}) <> 'TIMESTAMP WITH TIME ZONE'",
    ),
    "postgres": _Guards(
        _stop_by("CAST({message} || CAST({c} AS text) AS boolean)"),
        # COALESCE looks through a domain.
        "pg_typeof(COALESCE({c}, NULL)) = CAST('timestamptz' AS regtype)",
        "pg_typeof(COALESCE({c}, NULL)) <> CAST('timestamptz' AS regtype)",
    ),
    "mysql": _Guards(
        # The error quotes the expression, and so the message.
        _stop_by("EXP(1000 + LENGTH(CONCAT({message}, {c}))) > 0"),
        _IS_SHIFTED,
        _IS_SHIFTED,
        is_misread=dict.fromkeys(
            (Storage.NUMBER, Storage.INTEGER, Storage.BOOLEAN, Storage.TEXT), _NOT_A_NUMBER
        ),
    ),
    "clickhouse": _Guards(
        "throwIf(ifNull({test}, 0), {message})",
        "toTypeName({c}) LIKE '%DateTime%' AND (timezone() != 'UTC' OR "
        "timezoneOf(toDateTime64({c}, 0)) != 'UTC')",
        "toTypeName({c}) NOT LIKE '%DateTime%'",
    ),
    "spark": _Guards(
        _stop_by("raise_error({message})"),
        "typeof({c}) = 'timestamp'",
        "typeof({c}) <> 'timestamp'",
        # Only against a CHAR column are literals padded.
        "CAST({c} AS STRING) LIKE '% ' AND {c} IN ({values}) AND CAST({c} AS STRING) NOT IN "
        "({values})",
    ),
    "trino": _Guards(
        _stop_by("fail({message})"),
        "typeof({c}) LIKE '%time zone'",
        "typeof({c}) NOT LIKE '%time zone'",
        "typeof({c}) LIKE 'char%'",
    ),
}
_GUARDS |= {"databricks": _GUARDS["spark"], "athena": _GUARDS["trino"]}
# These compare the two kinds of timestamp by the session's zone, and no guard was run on them.
_MUST_BE_TOLD = ("snowflake", "oracle", "redshift")
_TRUTH = {"true": 1, "t": 1, "1": 1, "1.0": 1, "false": 0, "f": 0, "0": 0, "0.0": 0}


def told_storages(
    types: Mapping[str, str] | None, features: Sequence[Feature], dialect: Dialect
) -> dict[str, Storage]:
    """By feature. A whole table's types may be given, but a slip of a feature's name is refused."""
    told: dict[str, Storage] = {}
    names = [feature.name for feature in features]
    for column, type_name in (types or {}).items():
        alike = [column] if column in names else [own for own in names if names_match(own, column)]
        untold = [own for own in names if not any(names_match(own, other) for other in types or ())]
        if not alike and (hint := did_you_mean(column, untold, 0.8)):
            raise TreerulesError(f"types names {column!r}, which is not a feature{hint}")
        if alike and (storage := storage_of(str(type_name), dialect.name)) is Storage.OTHER:
            raise TreerulesError(
                f"{column!r} cannot be read from the type {type_name!r}; give its SQL type, such "
                "as varchar, char, integer, double, boolean, date, timestamp or timestamptz"
            )
        told |= dict.fromkeys(alike, storage) if alike else {}
    return told


def adapted(column: str, feature: Feature, storage: Storage | None, dialect: Dialect) -> str:
    """The column as the feature's own kind of value, but for its time zone."""
    natural, is_time = natural_storages(feature), feature.kind in (Kind.DATE, Kind.TIMESTAMP)
    if storage is None and feature.kind is Kind.TIMESTAMP and dialect.name in _MUST_BE_TOLD:
        raise TreerulesError(
            f"on {dialect.name} the answer depends on whether {feature.name!r} has a time zone; "
            f"give its type, as types={{{feature.name!r}: 'timestamp'}} (--type) or 'timestamptz'"
        )
    if storage is Storage.INSTANT and is_time:
        return MYSQL_IN_UTC.format(column) if dialect.name == "mysql" else column
    if storage is Storage.CHAR and storage in natural:
        return f"RTRIM({dialect.as_text.format(column)})"
    if storage is Storage.BOOLEAN and feature.kind is Kind.NUMBER:
        is_true = f"{dialect.boolean.format(column)} <> 0"
        return f"CASE WHEN {is_true} THEN 1 WHEN {column} IS NOT NULL THEN 0 END"
    if (
        storage is None
        or storage in natural
        or (storage is Storage.TEXT and is_time and dialect.timestamps_are_text)
    ):
        return column
    if is_time and storage in (Storage.DATE, Storage.TIMESTAMP):
        return column
    if storage in (Storage.TEXT, Storage.CHAR) and not is_time:
        text = _trimmed(column, feature, dialect)
        if feature.kind is Kind.BOOLEAN:
            ways = " ".join(f"WHEN '{word}' THEN {truth}" for word, truth in _TRUTH.items())
            return f"CASE LOWER({text}) {ways} END"
        return f"CAST({text} AS NUMERIC)" if dialect.mixes_types else dialect.number.format(text)
    if not is_time and storage in (Storage.NUMBER, Storage.INTEGER):
        return column
    raise TreerulesError(
        f"{feature.name!r} is a {feature.kind}, which cannot be read from a column of {storage}; "
        "cast it in a view or a subquery"
    )


def _trimmed(column: str, feature: Feature, dialect: Dialect) -> str:
    text = f"TRIM({dialect.as_text.format(column)})"
    empty = [""] if dialect.has_empty_string else []
    for word in dict.fromkeys([*empty, *feature.missing_words]):
        text = f"NULLIF({text}, {string_literal(word, dialect)})"
    return text


def guards(
    column: str, read: str, feature: Feature, storage: Storage | None, dialect: Dialect
) -> Iterator[str]:
    """`read` is the column as the tests see it."""
    if (own := _GUARDS.get(dialect.name)) is None:
        return
    usual, test, remedy = natural_storages(feature)[0], None, "give its type to the export (--type)"
    if storage in (Storage.TEXT, Storage.CHAR) and usual in (
        Storage.NUMBER,
        Storage.INTEGER,
        Storage.BOOLEAN,
    ):
        text, remedy = _trimmed(column, feature, dialect), "correct it"
        test, read = own.is_misread.get(Storage.TEXT), text
        if usual is Storage.BOOLEAN:
            words = ", ".join(f"'{word}'" for word in _TRUTH)
            test = f"LOWER({{c}}) NOT IN ({words})"
    elif storage is None:
        by_storage = {Storage.INSTANT: own.is_not_instant, Storage.TEXT: own.is_padded}
        by_storage |= dict.fromkeys((Storage.DATE, Storage.TIMESTAMP), own.is_instant)
        test = by_storage[usual] if usual in by_storage else own.is_misread.get(usual)
    if test is None or ("{values}" in test and not feature.codes):
        return
    values = (string_literal(str(value), dialect) for value in feature.codes if "{values}" in test)
    name = "".join(c if c.isalnum() or c in "_ " else "_" for c in feature.name)
    message = string_literal(f"{GUARD}{name} is not stored as {usual}, so {remedy}. ", dialect)
    yield own.stop.format(
        test=test.format(c=read, values=", ".join(values)), message=message, c=column
    )
