"""scikit-learn estimators that take raw data frames."""

from typing import Any, Self, Unpack

import numpy as np

from treerules.api.options import EstimatorArguments
from treerules.common.arguments import public_with, with_defaults
from treerules.common.arrays import Array
from treerules.common.options import declared

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
except ImportError as error:
    raise ImportError("the estimators need scikit-learn: pip install scikit-learn") from error
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from treerules.api.learning import learn
from treerules.data.frames import table_of
from treerules.data.options import read_options
from treerules.data.table import Table

# scikit-learn's own tools do the scoring.
_PARAMETERS = with_defaults(declared(EstimatorArguments), {"cross_validate": False})


class _TreeEstimator(BaseEstimator):  # type: ignore[misc]
    strict: bool

    @public_with(cross_validate=False)
    def __init__(self, **options: Unpack[EstimatorArguments]) -> None:
        """The parameters are those of `treerules.learn`, and are checked by `fit`."""
        for name, (_, option) in _PARAMETERS.items():
            setattr(self, name, options.get(name, option.default))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Any, reset: bool) -> Table:
        if not hasattr(X, "columns"):
            is_mixed = isinstance(X, list | tuple) or getattr(X, "dtype", None) in (
                object,
                *map(np.dtype, "US"),
            )
            has_text = is_mixed and any(isinstance(cell, str) for cell in np.array(X, object).flat)
            is_text = has_text or getattr(getattr(X, "dtype", None), "kind", "") == "U"
            X = check_array(
                X, dtype=object if is_text else "numeric", ensure_all_finite=False, estimator=self
            )
        validate_data(self, X, reset=reset, skip_check_array=True)
        table = table_of(X, read_options({}))
        if reset:
            self._names = table.names
        # Columns go by position when either side has no names, as elsewhere in scikit-learn.
        return table.renamed(self._names)

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any, task: str) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        table, name = self._table(X, reset=True), getattr(y, "name", None)
        values = column_or_1d(
            check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True
        )
        check_consistent_length(np.empty(table.n_rows), values)
        if task == "classification":
            check_classification_targets(values)
        parameters = {name: getattr(self, name) for name in _PARAMETERS if name != "strict"}
        if sample_weight is not None:
            sample_weight = np.asarray(sample_weight, np.float64)
            sample_weight = (
                np.full(len(values), sample_weight) if not sample_weight.ndim else sample_weight
            )
        self.model_ = learn(
            table,
            values,
            target=name if isinstance(name, str) else None,
            sample_weight=sample_weight,
            groups=groups,
            task=task,
            exact_labels=True,
            **parameters,
        )
        return np.asarray(values)

    def _rows(self, X: Any) -> Table:
        check_is_fitted(self)
        return self._table(X, reset=False)

    def apply(self, X: Any) -> Array:
        """The name of the rule that fires on each row."""
        rows = self._rows(X)
        return self.model_.apply(rows, strict=self.strict)

    @property
    def feature_importances_(self) -> Array:
        """Each column's share of the impurity that the splits remove."""
        check_is_fitted(self)
        importances = self.model_.feature_importances
        return np.array([importances.get(name, 0.0) for name in self._names])

    def get_depth(self) -> int:
        """Of the tree, before its rules were simplified."""
        check_is_fitted(self)
        assert self.model_.tree is not None
        return self.model_.tree.depth

    def get_n_leaves(self) -> int:
        """Of the tree, before its rules were simplified."""
        check_is_fitted(self)
        assert self.model_.tree is not None
        return self.model_.tree.n_leaves


class TreeClassifier(ClassifierMixin, _TreeEstimator):  # type: ignore[misc]
    """Learns rules for labels. Once fitted, `model_` is the `treerules.Model`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learns the rules. Rows with the same value in `groups` stay in one fold."""
        self.classes_ = np.unique(self._fit(X, y, sample_weight, groups, "classification"))
        place = {label: at for at, label in enumerate(self.classes_.tolist())}
        self._columns = np.array([place[label] for label in self.model_.labels])
        return self

    def predict(self, X: Any) -> Array:
        """What the rule that fires on each row says."""
        rows = self._rows(X)
        return np.asarray(
            self.model_.predict(rows, strict=self.strict).astype(self.classes_.dtype, copy=False)
        )

    def predict_proba(self, X: Any) -> Array:
        """Each row's scores, in the order of `classes_`."""
        rows = self._rows(X)
        scores = np.zeros((rows.n_rows, len(self.classes_)))
        scores[:, self._columns] = self.model_.predict_proba(rows, strict=self.strict)
        return scores


class TreeRegressor(RegressorMixin, _TreeEstimator):  # type: ignore[misc]
    """Learns rules for a number. Once fitted, `model_` is the `treerules.Model`."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learns the rules. Rows with the same value in `groups` stay in one fold."""
        self._fit(X, y, sample_weight, groups, "regression")
        return self

    def predict(self, X: Any) -> Array:
        """What the rule that fires on each row says."""
        rows = self._rows(X)
        return self.model_.predict(rows, strict=self.strict)
