"""Columns as a data frame of the user's choice."""

from importlib import import_module
from typing import Any

from treerules.common.errors import TreerulesError, require_choice


def frame_of(columns: dict[str, list[Any]], library: str) -> Any:
    require_choice("library", library, ("pandas", "polars", "pyarrow"))
    try:
        module = import_module(library)
    except ImportError:
        raise TreerulesError(
            f"this needs {library}: pip install {library}, or give library='pyarrow'"
        ) from None
    return module.table(columns) if library == "pyarrow" else module.DataFrame(columns)
