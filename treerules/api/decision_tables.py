"""Decision tables as models."""

import os
from typing import Unpack

from treerules.api.model import Model
from treerules.common.arguments import public
from treerules.common.files import PathLike
from treerules.common.options import settled
from treerules.importers.decision_tables.importer import (
    DMN_FILE,
    WORKBOOK_FILE,
    DmnOptions,
    WorkbookOptions,
)


@public
def from_xlsx(path: PathLike, **options: Unpack[WorkbookOptions]) -> Model:
    """Reads the decision table in a workbook, such as an edited one from `to_xlsx`."""
    return Model(WORKBOOK_FILE.read(os.fspath(path), settled(WorkbookOptions, options)))


@public
def from_dmn(path: PathLike, **options: Unpack[DmnOptions]) -> Model:
    """Reads one output of a DMN table whose hit policy is UNIQUE, ANY, FIRST or PRIORITY."""
    return Model(DMN_FILE.read(os.fspath(path), settled(DmnOptions, options)))
