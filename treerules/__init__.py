"""Decision trees as short, exclusive rules that compile to SQL and standalone Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from treerules.core.errors import DataError, LimitError, Notice, RuleFileError, TreerulesError

if TYPE_CHECKING:
    from treerules.api import distill, from_model, from_sql, gains, learn, load, parse
    from treerules.estimators import TreeClassifier as TreeClassifier
    from treerules.estimators import TreeRegressor as TreeRegressor
    from treerules.model import Model

# The estimators are left out, so that `import *` works without scikit-learn.
__all__ = [
    "DataError",
    "LimitError",
    "Model",
    "Notice",
    "RuleFileError",
    "TreerulesError",
    "distill",
    "from_model",
    "from_sql",
    "gains",
    "learn",
    "load",
    "parse",
]
_ESTIMATORS = ("TreeClassifier", "TreeRegressor")


def __getattr__(name: str) -> Any:
    """Imports on first use, which keeps the command line quick to start."""
    if name == "__version__":
        return import_module("importlib.metadata").version("treerules")
    if name not in (*__all__, *_ESTIMATORS):
        raise AttributeError(f"module 'treerules' has no attribute {name!r}")
    module = "estimators" if name in _ESTIMATORS else "model" if name == "Model" else "api"
    globals()[name] = getattr(import_module(f"treerules.{module}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, *_ESTIMATORS]
