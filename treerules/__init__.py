"""Decision trees as short, exclusive rules that compile to SQL and standalone Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from treerules.common.errors import (
    ArgumentError,
    DataError,
    LimitError,
    Notice,
    RuleFileError,
    TreerulesError,
)

if TYPE_CHECKING:
    from treerules.api.auditing import check_sql
    from treerules.api.databases import database
    from treerules.api.decision_tables import from_dmn, from_xlsx
    from treerules.api.estimators import TreeClassifier as TreeClassifier
    from treerules.api.estimators import TreeRegressor as TreeRegressor
    from treerules.api.importing import from_model, from_sql
    from treerules.api.learning import distill, gains, learn
    from treerules.api.loading import load, parse
    from treerules.api.model import Model

# The estimators are left out, so that `import *` works without scikit-learn.
__all__ = [
    "ArgumentError",
    "DataError",
    "LimitError",
    "Model",
    "Notice",
    "RuleFileError",
    "TreerulesError",
    "check_sql",
    "database",
    "distill",
    "from_dmn",
    "from_model",
    "from_sql",
    "from_xlsx",
    "gains",
    "learn",
    "load",
    "parse",
]
_HOMES = {
    "Model": "model",
    "check_sql": "auditing",
    "database": "databases",
    **dict.fromkeys(("load", "parse"), "loading"),
    **dict.fromkeys(("learn", "gains", "distill"), "learning"),
    **dict.fromkeys(("from_model", "from_sql"), "importing"),
    **dict.fromkeys(("from_dmn", "from_xlsx"), "decision_tables"),
    **dict.fromkeys(("TreeClassifier", "TreeRegressor"), "estimators"),
}
__version__: str

# Hidden from type checkers, which would otherwise take any misspelt name for one of ours.
if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Imports on first use, which keeps the command line quick to start."""
        if name == "__version__":
            return import_module("importlib.metadata").version("treerules")
        if name not in _HOMES:
            raise AttributeError(f"module 'treerules' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"treerules.api.{_HOMES[name]}"), name)
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*__all__, *_HOMES})
