"""SQL that was written elsewhere."""

import os

from treerules.common.arguments import public
from treerules.common.files import PathLike
from treerules.review.sql_audit.findings import SqlCheck


@public
def check_sql(text: str, dialect: str | None = None, *, path: PathLike = "<sql>") -> SqlCheck:
    """Audits every CASE in a script, for branches that never fire and holes between bands.

    `path` names it in messages. Without a dialect, the likely ones are tried in turn.
    """
    from treerules.review.sql_audit.audit import audit_sql

    return audit_sql(text, dialect, os.fspath(path))
