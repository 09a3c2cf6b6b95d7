"""SQL as an export target."""

from treerules.exporters.exporter import Exporter, Verifier
from treerules.exporters.sql.options import SqlOptions
from treerules.exporters.sql.writer import write_sql


def _verifier() -> Verifier:
    from treerules.exporters.sql.running import VERIFIER

    return VERIFIER


SQL = Exporter(write_sql, SqlOptions, verifier=_verifier)
