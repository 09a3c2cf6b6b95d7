"""What differs between SQL engines. In each pattern, `{}` stands for a column or a literal."""

import math
from dataclasses import dataclass, replace
from enum import Enum, auto

from treerules.common.errors import require_choice

# NULL for 0000-00-00 and the like, which would come before every date.
MYSQL_REAL_DATE = "({} + INTERVAL 0 DAY)"
LOWER_CASE_NAME, PLAIN_NAME = "[a-z][a-z0-9_]*", "[A-Za-z][A-Za-z0-9_]*"


class Escapes(Enum):
    """How a literal spells a character that is not safe to write as it is."""

    FUNCTION = auto()
    BACKSLASH = auto()
    HEX = auto()


@dataclass(frozen=True)
class Dialect:
    name: str
    # Its name in sqlglot.
    grammar: str
    name_quotes: str = '""'
    names_ignore_case: bool = True
    # A regular expression for the names that are taken to be stored in capitals.
    capitalised: str = "$^"
    names_take_backslashes: bool = False
    max_name_bytes: int | None = None
    # A regular expression for what no name may contain.
    forbidden_in_names: str = r"\0"
    # The same for a table's name, if that differs.
    forbidden_in_tables: str | None = None

    # How a column is read, so that its declared type and collation make no difference.
    number: str = "CAST({} AS DOUBLE)"
    # Where `number` does not cast: for thresholds so large that integers must be rounded first.
    wide_number: str | None = None
    text: str = "{}"
    as_text: str = "CAST({} AS VARCHAR)"
    boolean: str = "CAST({} AS INTEGER)"
    date: str = "{}"
    timestamp: str = "{}"
    is_nan: str | None = None
    nan_is_greatest: bool = False
    # Whether a column of numbers or dates can hold a word as well.
    mixes_types: bool = False

    threshold: str = "{}"
    double: str = "{}"
    string: str = "{}"
    compared_string: str = "{}"
    booleans: tuple[str, str] = ("FALSE", "TRUE")
    date_literal: str = "DATE '{}'"
    timestamp_literal: str = "TIMESTAMP '{}'"
    utc_literal: str = "TIMESTAMP '{}'"
    escapes: Escapes = Escapes.FUNCTION
    # For FUNCTION, a character by its code point; for BACKSLASH, a control character.
    character: str = "chr({})"
    concatenation: str = " || "
    # Characters that must be escaped besides control characters, and those that cannot be held.
    unsafe: str = ""
    forbidden: str = ""
    has_empty_string: bool = True
    # The magnitudes that a literal other than zero can have.
    magnitudes: tuple[float, float] = (0.0, math.inf)
    years: tuple[int, int] = (1, 9999)
    # Whether it may round a literal twice, and whether it compares timestamps as text.
    rounds_twice: bool = False
    timestamps_are_text: bool = False
    # For reading: whether a bare name is folded, FLOAT has 64 bits, and = on text ignores case.
    folds_bare_names: bool = False
    float_is_double: bool = False
    text_ignores_case: bool = False

    greatest: str = "GREATEST"
    # Keeps the planner from copying a subquery's expressions into every use.
    subquery_fence: str = ""
    # Whether a SELECT gains by finding the rule once, and taking each output from a list.
    looks_up: bool = False
    # Whether a subquery may give two columns one name, which then means the first.
    first_name_wins: bool = False
    # Whether `* EXCEPT (name)` is accepted where there is no such column.
    can_leave_out: bool = False

    max_nesting: int = 64
    max_list: int = 20_000
    max_conjuncts: int = 4000
    max_branches: int = 1_000_000
    max_bytes: int | None = None
    max_view_bytes: int | None = None
    # In one expression: tests and branches.
    max_terms: int | None = None
    # Has an expression compiled apart, so that its terms do not count in the one around it.
    apart: str | None = None
    # A condition that is never true, but has a long expression compiled in small methods.
    splitter: str | None = None


DIALECTS = {
    dialect.name: dialect
    for dialect in (
        Dialect(
            "sqlite",
            "sqlite",
            # A name in double quotes that matches no column would be read as a string.
            name_quotes="``",
            # A cast on the literal costs nothing per row, yet makes text columns compare as
            # numbers. Other text, such as an empty cell from a CSV import, then acts as NaN.
            number="{}",
            mixes_types=True,
            first_name_wins=True,
            wide_number="CAST(NULLIF({}, '') AS REAL)",
            threshold="CAST({} AS REAL)",
            is_nan="{} > CAST(9e999 AS REAL)",
            nan_is_greatest=True,
            text="{} COLLATE BINARY",
            as_text="{}",
            date="NULLIF({}, '')",
            timestamp="NULLIF(RTRIM(REPLACE({}, 'T', ' '), 'Z'), '')",
            date_literal="'{}'",
            timestamp_literal="'{}'",
            utc_literal="'{}'",
            character="char({})",
            rounds_twice=True,
            timestamps_are_text=True,
            float_is_double=True,
            greatest="max",
            subquery_fence="LIMIT -1 OFFSET 0",
            # Before 3.46 its parser has room for 12 levels inside a typical query.
            max_nesting=9,
            max_conjuncts=900,
        ),
        Dialect(
            "duckdb",
            "duckdb",
            text='CAST({} AS VARCHAR) COLLATE "C"',
            is_nan="isnan({})",
            nan_is_greatest=True,
            utc_literal="TIMESTAMPTZ '{}+00'",
            looks_up=True,
            first_name_wins=True,
        ),
        Dialect(
            "postgres",
            "postgres",
            names_ignore_case=False,
            max_name_bytes=63,
            folds_bare_names=True,
            number="CAST({} AS float8)",
            text='CAST({} AS text) COLLATE "C"',
            is_nan="{} = 'NaN'",
            nan_is_greatest=True,
            double="CAST({} AS float8)",
            utc_literal="TIMESTAMPTZ '{}+00'",
            # So that the meaning does not hang on standard_conforming_strings.
            unsafe="\\",
            forbidden="\0",
            subquery_fence="OFFSET 0",
        ),
        Dialect(
            "mysql",
            "mysql",
            name_quotes="``",
            forbidden_in_names=r"[\0\U00010000-\U0010ffff]|\s\Z",
            # MySQL and MariaDB share no name for a binary collation that keeps trailing spaces.
            text="CAST(CONVERT({} USING utf8mb4) AS BINARY)",
            as_text="CONCAT({})",
            date=MYSQL_REAL_DATE,
            timestamp=MYSQL_REAL_DATE,
            text_ignores_case=True,
            boolean="{}",
            string="_utf8mb4{}",
            # Hex, so that the meaning does not hang on NO_BACKSLASH_ESCAPES.
            escapes=Escapes.HEX,
            unsafe="\\",
            max_bytes=16_000_000,
        ),
        Dialect(
            "clickhouse",
            "clickhouse",
            can_leave_out=True,
            name_quotes="``",
            names_ignore_case=False,
            names_take_backslashes=True,
            number="toFloat64({})",
            text="toString({})",
            as_text="toString({})",
            boolean="toInt64({})",
            date="toDate32({})",
            is_nan="isNaN({})",
            date_literal="toDate32('{}')",
            timestamp_literal="toDateTime64('{}', 6)",
            utc_literal="toDateTime64('{}', 6, 'UTC')",
            escapes=Escapes.BACKSLASH,
            character="\\x{:02x}",
            years=(1900, 2299),
            max_bytes=262_144,
        ),
        Dialect(
            "spark",
            "spark",
            name_quotes="``",
            # Casting drops a column's collation, and also parses where COLLATE is unknown.
            text="CAST({} AS STRING)",
            is_nan="isnan({})",
            nan_is_greatest=True,
            timestamp_literal="TIMESTAMP_NTZ '{}'",
            utc_literal="TIMESTAMP '{}Z'",
            as_text="CAST({} AS STRING)",
            # It would substitute a variable for ${name}, even inside a literal, and what a
            # backslash means hangs on escapedStringLiterals.
            unsafe="$\\'",
            # Whole-stage code is one method, which past 8,000 bytes the JVM only interprets. This
            # function cannot be part of such code.
            splitter="{0} IS NULL AND size(map_filter(map({1}, {0}), (k, v) -> FALSE)) > 0",
        ),
        Dialect(
            "bigquery",
            "bigquery",
            name_quotes="``",
            names_take_backslashes=True,
            forbidden_in_names=r"""[\0-\x1f!"$()*,./;?@[\\\]^`{}~]""",
            number="CAST({} AS FLOAT64)",
            forbidden_in_tables=r"[\0-\x1f`\\]",
            text="COLLATE({}, '')",
            as_text="CAST({} AS STRING)",
            max_view_bytes=256_000,
            boolean="CAST({} AS INT64)",
            date="DATE({})",
            is_nan="IS_NAN({})",
            timestamp_literal="DATETIME '{}'",
            utc_literal="TIMESTAMP '{}+00'",
            escapes=Escapes.BACKSLASH,
            character="\\u{:04x}",
            max_bytes=1_000_000,
        ),
        Dialect(
            "snowflake",
            "snowflake",
            names_ignore_case=False,
            capitalised=LOWER_CASE_NAME,
            folds_bare_names=True,
            float_is_double=True,
            text="COLLATE({}, '')",
            is_nan="{} = 'NaN'",
            nan_is_greatest=True,
            # From text, because a numeric literal is first read as a fixed-point number.
            threshold="CAST('{}' AS DOUBLE)",
            double="CAST('{}' AS DOUBLE)",
            timestamp_literal="CAST('{}' AS TIMESTAMP_NTZ)",
            utc_literal="CAST('{} +00:00' AS TIMESTAMP_TZ)",
            escapes=Escapes.BACKSLASH,
            character="\\u{:04x}",
            max_list=16_000,
            max_bytes=1_000_000,
        ),
        Dialect(
            "sqlserver",
            "tsql",
            name_quotes="[]",
            float_is_double=True,
            text_ignores_case=True,
            number="CAST({} AS FLOAT)",
            # Even its binary collations ignore trailing spaces.
            text="CAST(CAST({} AS NVARCHAR(MAX)) AS VARBINARY(MAX))",
            as_text="CAST({} AS NVARCHAR(MAX))",
            # It takes 65,535 names and constants, and a test has two.
            max_terms=32_000,
            string="N{}",
            compared_string="CAST({} AS VARBINARY(MAX))",
            booleans=("CAST(0 AS BIT)", "CAST(1 AS BIT)"),
            date_literal="CAST('{}' AS DATE)",
            timestamp_literal="CAST('{}' AS DATETIME2)",
            utc_literal="CAST('{} +00:00' AS DATETIMEOFFSET)",
            character="NCHAR({})",
            concatenation=" + ",
            magnitudes=(2.23e-308, 1.79e308),
            max_nesting=9,
        ),
        Dialect(
            "trino",
            "trino",
            text="CAST({} AS VARCHAR)",
            is_nan="is_nan({})",
            utc_literal="TIMESTAMP '{} UTC'",
            max_bytes=1_000_000,
            # An expression or a lambda becomes one method of the JVM, which has at most 64 KB.
            max_terms=800,
            apart="transform(ARRAY[0], treerules_part -> {})[1]",
        ),
        Dialect(
            "redshift",
            "redshift",
            max_name_bytes=127,
            folds_bare_names=True,
            number="CAST({} AS float8)",
            # Its = on text ignores trailing spaces, and may ignore case.
            text="CAST(CAST({} AS VARCHAR(MAX)) AS VARBYTE)",
            as_text="CAST({} AS VARCHAR(MAX))",
            compared_string="CAST({} AS VARBYTE)",
            is_nan="{} = 'NaN'",
            nan_is_greatest=True,
            # From text, because a numeric literal has at most 38 digits.
            threshold="CAST('{}' AS float8)",
            double="CAST('{}' AS float8)",
            utc_literal="CAST('{}+00' AS TIMESTAMPTZ)",
            unsafe="\\",
            forbidden="\0",
            max_bytes=16_000_000,
        ),
        Dialect(
            "oracle",
            "oracle",
            names_ignore_case=False,
            capitalised=LOWER_CASE_NAME,
            folds_bare_names=True,
            float_is_double=True,
            number="CAST({} AS BINARY_DOUBLE)",
            text="{} COLLATE BINARY",
            as_text="TO_CHAR({})",
            is_nan="{} = BINARY_DOUBLE_NAN",
            nan_is_greatest=True,
            forbidden_in_names=r'[\0"]',
            threshold="CAST({} AS BINARY_DOUBLE)",
            double="CAST({} AS BINARY_DOUBLE)",
            magnitudes=(1e-130, 9e125),
            booleans=("0", "1"),
            utc_literal="TIMESTAMP '{} +00:00'",
            has_empty_string=False,
            max_list=1000,
            max_branches=32_000,
        ),
    )
}
DIALECTS["databricks"] = replace(DIALECTS["spark"], name="databricks", grammar="databricks")
DIALECTS["athena"] = replace(DIALECTS["trino"], name="athena", max_bytes=262_144)
_ALIASES = {"postgresql": "postgres", "mariadb": "mysql", "mssql": "sqlserver", "tsql": "sqlserver"}


def dialect_named(name: str) -> Dialect:
    name = _ALIASES.get(str(name).lower(), str(name).lower())
    require_choice("the dialect", name, DIALECTS)
    return DIALECTS[name]
