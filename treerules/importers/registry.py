"""The table of importers, and the choice among them."""

from collections.abc import Collection
from pathlib import Path

from treerules.common.options import declared
from treerules.importers.decision_tables.importer import DMN_FILE, WORKBOOK_FILE
from treerules.importers.fitted.importer import MODEL_FILE
from treerules.importers.importer import Importer
from treerules.importers.sql.importer import SQL_FILE

# The last takes any file that no other does.
IMPORTERS = (SQL_FILE, DMN_FILE, WORKBOOK_FILE, MODEL_FILE)


def importer_for(path: str, options: Collection[str]) -> Importer:
    """By the file's ending, or else by the options that were given."""
    by_suffix = (own for own in IMPORTERS if Path(path).suffix.lower() in own.suffixes)
    telling = set(options) - declared(IMPORTERS[-1].options).keys()
    by_option = (own for own in IMPORTERS if declared(own.options).keys() & telling)
    return next(by_suffix, None) or next(by_option, IMPORTERS[-1])
