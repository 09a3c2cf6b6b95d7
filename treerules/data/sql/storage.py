"""How a column is stored, as far as that can change what a comparison gives."""

import re
from enum import StrEnum

from treerules.model.features import Feature, Kind


class Storage(StrEnum):
    NUMBER = "number"
    INTEGER = "integer"
    BOOLEAN = "boolean"
    TEXT = "text"
    # Text that is padded with spaces.
    CHAR = "char"
    DATE = "date"
    TIMESTAMP = "timestamp without time zone"
    INSTANT = "timestamp with time zone"
    OTHER = "other"


_NAMES = {
    Storage.INSTANT: r"timestamptz|timestamp_l?tz|datetimeoffset|timestamp with( local)? time zone",
    Storage.TIMESTAMP: r"timestamp(_ntz|_ns|_ms|_s| without time zone)?|(small)?datetime2?",
    Storage.DATE: r"date(32)?",
    Storage.BOOLEAN: r"bool(ean)?|bit",
    Storage.INTEGER: r"u?(tiny|small|medium|big|huge)?int(eger|\d+)?|long|short|byte|year",
    Storage.NUMBER: r"double( precision)?|float\d*|real|(big)?numeric|decimal\d*|number|binary_\w+",
    Storage.CHAR: r"n?char(acter)?|bpchar",
    Storage.TEXT: r"n?varchar2?|character varying|(tiny|medium|long|ci)?text|string|enum\d*|uuid",
}
# Where these names are of an instant, which is shown in the session's time zone.
_INSTANTS = {
    **dict.fromkeys(("mysql", "spark", "databricks", "bigquery"), "timestamp"),
    "clickhouse": "datetime(64)?",
}
# A MySQL instant, whatever the session's zone.
MYSQL_IN_UTC = (
    "TIMESTAMPADD(MICROSECOND, NULLIF(UNIX_TIMESTAMP({}), 0) * 1000000, "
    "TIMESTAMP '1970-01-01 00:00:00')"
)


def storage_of(type_name: str, dialect: str) -> Storage:
    name = re.sub(r"(nullable|lowcardinality)\(", "", type_name.lower())
    name = " ".join(re.sub(r"\(.*\)|\)| unsigned| collate .*", " ", name, flags=re.DOTALL).split())
    if re.fullmatch(_INSTANTS.get(dialect, "$^"), name):
        return Storage.INSTANT
    return next((own for own, names in _NAMES.items() if re.fullmatch(names, name)), Storage.OTHER)


def natural_storages(feature: Feature) -> tuple[Storage, ...]:
    """Those that hold the feature's values as they are, the usual one first."""
    match feature.kind:
        case Kind.NUMBER:
            return Storage.NUMBER, Storage.INTEGER, Storage.BOOLEAN
        case Kind.BOOLEAN:
            return Storage.BOOLEAN, Storage.INTEGER
        case Kind.DATE:
            return Storage.DATE, Storage.TIMESTAMP
        case Kind.TIMESTAMP:
            return (Storage.INSTANT,) if feature.utc else (Storage.TIMESTAMP, Storage.DATE)
    return (
        (Storage.TEXT, Storage.CHAR)
        if isinstance(feature.unseen_value, str)
        else (Storage.INTEGER,)
    )
