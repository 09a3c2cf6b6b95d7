"""Checks an import against the fitted model itself, on the user's table."""

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import DataError, notify
from treerules.data.frames import cells_of
from treerules.data.table import Origin, Table
from treerules.importers.fitted.hints import Hints, is_sparse
from treerules.importers.fitted.libraries import own_columns
from treerules.importers.fitted.neutral import FittedModel, NotExact
from treerules.model.links import LinkKind

# A sparse table is made dense in pieces of this many rows.
SPARSE_ROWS = 10_000


def with_names(table: Any, names: Sequence[str]) -> Any:
    """A matrix, sparse or not, with the model's names for its columns. Other tables have names."""
    is_matrix = isinstance(table, np.ndarray) and table.ndim == 2
    if not is_matrix and not is_sparse(table):
        return table
    if table.shape[1] != len(names):
        raise DataError(f"the table has {table.shape[1]} columns, but the model has {len(names)}")
    if is_matrix:
        return Table(names, lambda at: cells_of(np.asarray(table)[:, at]), len(table), Origin())
    columns = table.tocsc()
    return Table(names, lambda at: columns[:, [at]].toarray().ravel(), table.shape[0], Origin())


def require_same(
    fitted: Any, neutral: FittedModel, hints: Hints, answer: Callable[[Any], Array]
) -> None:
    """Refuses an import whose `answer` differs on the table, and says so if it could not tell."""
    if not hints.has_rows:
        return _not_compared("the model cannot read a file; pass the table as a data frame")
    ours = np.concatenate([answer(with_names(rows, neutral.names)) for rows in _pieces(hints)])
    try:
        theirs = _own_answers(fitted, neutral, hints)
    # Each library has errors of its own.
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:200]
        return _not_compared(
            f"the model raised {type(error).__name__} on the table ({cause}); "
            "pass the table in the form that the model was fitted on"
        )
    if theirs.shape != ours.shape or not ours.size:
        return _not_compared(f"it gave answers of shape {theirs.shape}, and the rules {ours.shape}")
    allowed = neutral.tolerance * np.abs(theirs[np.isfinite(theirs)]).max(initial=1.0)
    is_same = np.isclose(ours, theirs, rtol=0, atol=allowed).reshape(len(ours), -1).all(axis=1)
    if is_same.all():
        return None
    stores_zeros = is_sparse(hints.table) and (hints.table.tocsr().data == 0).any()
    raise NotExact(
        f"this model, which answers otherwise on {(~is_same).sum():,} rows of the table "
        f"(first on row {is_same.argmin()}),",
        "XGBoost tells a stored zero from an absent one, and rules cannot. "
        "Call eliminate_zeros() on the matrix, and refit"
        if stores_zeros
        else "check that the table, categories= and missing_value= are as it was fitted, "
        "or refit it on float64 columns, with NaN for every missing value",
    )


def _not_compared(cause: str) -> None:
    notify(f"this import is unconfirmed, as it could not be compared with the model: {cause}")


def _pieces(hints: Hints) -> Iterator[Any]:
    if not is_sparse(hints.table):
        yield hints.table
        return
    rows = hints.table.tocsr()
    for start in range(0, max(1, rows.shape[0]), SPARSE_ROWS):
        yield rows[start : start + SPARSE_ROWS]


def _own_answers(fitted: Any, neutral: FittedModel, hints: Hints) -> Array:
    """A score for each label, or the number predicted."""
    table = hints.table.tocsr() if is_sparse(hints.table) else hints.table
    if type(fitted).__name__ != "Booster":
        recorded = getattr(fitted, "feature_names_in_", None)
        if hints.feature_names is not None and recorded is not None:
            table = _renamed(table, neutral.names, recorded)
        predict = fitted.predict_proba if neutral.labels else fitted.predict
        return np.asarray(predict(own_columns(fitted, _chosen(table, neutral.names))), np.float64)
    table = _chosen(table, neutral.names)
    if hasattr(fitted, "save_raw"):
        said = _xgboost_answers(
            fitted, table, neutral.link is LinkKind.SOFTMAX, hints.missing_value
        )
    else:
        said = np.asarray(fitted.predict(table), np.float64)
    return np.column_stack([1 - said, said]) if neutral.link is LinkKind.LOGISTIC else said


def _chosen(table: Any, names: Sequence[str]) -> Any:
    """Just the model's columns, in its order, if the table is a frame that has them."""
    has_all = hasattr(table, "dtypes") and set(names) <= set(table.columns)
    return table[list(names)] if has_all else table


def _renamed(table: Any, names: Sequence[str], recorded: Sequence[str]) -> Any:
    if hasattr(table, "iloc") and set(names) <= set(table.columns):
        return table[list(names)].set_axis(list(recorded), axis=1)
    return table


def _xgboost_answers(booster: Any, table: Any, is_softmax: bool, missing: float | None) -> Array:
    rows = import_module("xgboost").DMatrix(table, missing=missing, enable_categorical=True)
    # multi:softmax would give labels, and not scores.
    said = booster.predict(rows, output_margin=is_softmax, validate_features=False)
    said = np.asarray(said, np.float64)
    if is_softmax:
        said = np.exp(said - said.max(axis=1, keepdims=True))
        said /= said.sum(axis=1, keepdims=True)
    return np.asarray(said)
