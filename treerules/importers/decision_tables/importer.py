"""Workbooks and DMN as importers."""

from typing import Annotated, TypedDict

from treerules.common.options import Option
from treerules.importers.importer import COLUMN_HELP, Importer
from treerules.model.features import Label
from treerules.model.rule_model import RuleModel


class WorkbookOptions(TypedDict, total=False):
    column: Annotated[
        str | None,
        Option(None, COLUMN_HELP),
    ]


class DmnOptions(WorkbookOptions, total=False):
    decision: Annotated[
        str | None, Option(None, "For DMN: the decision to read, if several have tables.")
    ]
    otherwise: Annotated[
        Label | float | None,
        Option(
            None,
            "For DMN: the outcome where no rule matches, if the table has no default.",
            metavar="VALUE",
            typed_as=str,
        ),
    ]


def _read_workbook(path: str, options: WorkbookOptions) -> RuleModel:
    from treerules.importers.decision_tables.workbook import read_workbook

    return read_workbook(path, options["column"])


def _read_dmn(path: str, options: DmnOptions) -> RuleModel:
    from treerules.importers.decision_tables.dmn import read_dmn

    return read_dmn(path, options)


# The other kinds of workbook are taken so as to be refused with the remedy.
WORKBOOK_FILE = Importer(
    "a workbook", (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods"), WorkbookOptions, _read_workbook
)
DMN_FILE = Importer("DMN", (".dmn", ".xml"), DmnOptions, _read_dmn)
