"""What the user says about a model, for the things that the model does not record."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from treerules.common.errors import TreerulesError, did_you_mean
from treerules.importers.fitted.neutral import Input, categories_of, plain_inputs
from treerules.model.features import Category

# In place of a list of categories: the column held the whole numbers that the trees test.
CODES = "codes"


def is_sparse(table: Any) -> bool:
    return hasattr(table, "tocsr")


@dataclass(frozen=True)
class Hints:
    """The arguments of `from_model` of the same names."""

    feature_names: Sequence[str] | None = None
    table: Any = None
    categories: Mapping[str, Any] = field(default_factory=dict)
    missing_value: float | None = None

    @property
    def has_rows(self) -> bool:
        """A table in a file does not show in what form the model was given it."""
        return self.table is not None and not isinstance(self.table, str | os.PathLike)

    def inputs(self, recorded: Sequence[str]) -> list[Input]:
        """One for each column that the model was fitted on, whose names are `recorded`."""
        own = [
            f"x{at}" if name in (f"Column_{at}", str(at)) else str(name)
            for at, name in enumerate(recorded)
        ]
        # LightGBM turns spaces in names into underscores.
        spaced = {
            name.replace(" ", "_"): name for name in self._column_names() if isinstance(name, str)
        }
        names = (
            [spaced.get(name, name) for name in own]
            if self.feature_names is None
            else list(self.feature_names)
        )
        if len(set(names)) != len(own) or len(names) != len(own):
            raise TreerulesError(
                f"feature_names must be {len(own)} different names, one for each column"
            )
        for name in self.categories.keys() - names:
            raise TreerulesError(
                f"categories names {name!r}, which is not a column of the model"
                f"{did_you_mean(name, names)}"
            )
        form = is_sparse(self.table) if self.has_rows else None
        return [replace(source, is_sparse=form) for source in plain_inputs(names)]

    def typed(self, inputs: Sequence[Input]) -> list[Input]:
        """The inputs with the types of the table's columns, on which a scaler's rounding hangs."""
        if not self.has_rows:
            return list(inputs)
        if is_sparse(self.table) or isinstance(self.table, np.ndarray):
            return [replace(source, dtype=self.table.dtype) for source in inputs]
        # scikit-learn widens all but numpy's own types to float64.
        wide = np.dtype(np.float64)
        if not hasattr(self.table, "iloc"):
            return [replace(source, dtype=wide) for source in inputs]
        own = {name: d if isinstance(d, np.dtype) else wide for name, d in self._dtypes().items()}
        return [replace(source, dtype=own.get(source.feature.name)) for source in inputs]

    def _column_names(self) -> Any:
        is_arrow = isinstance(self.table, pa.Table)
        return self.table.column_names if is_arrow else getattr(self.table, "columns", ())

    def _dtypes(self) -> dict[str, Any]:
        """Those of a pandas frame, by the names that its columns have as features."""
        keys = self.table.columns.tolist()
        names = [f"x{key}" for key in keys] if keys == list(range(len(keys))) else map(str, keys)
        return dict(zip(names, self.table.dtypes, strict=True))

    def stated(self, inputs: Sequence[Input]) -> dict[int, tuple[Category, ...] | None]:
        """The categories given for each input, in the order of their codes; None for `CODES`."""
        return {
            at: _checked(source.feature.name, self.categories[source.feature.name])
            for at, source in enumerate(inputs)
            if source.feature.name in self.categories
        }

    def in_table(self, inputs: Sequence[Input]) -> dict[int, list[Any]]:
        """The categories of each input that comes straight from a pandas category column."""
        if not hasattr(self.table, "iloc"):
            return {}
        dtypes = self._dtypes()
        return {
            at: list(dtypes[source.feature.name].categories)
            for at, source in enumerate(inputs)
            if source.is_raw
            and not source.steps
            and hasattr(dtypes.get(source.feature.name), "categories")
        }


def require_enough(name: str, categories: Sequence[Any], codes: set[int]) -> None:
    if max(codes, default=0) >= len(categories):
        raise TreerulesError(
            f"{name!r} is given {len(categories)} categories, but the model was fitted on at least "
            f"{max(codes) + 1}; give all that the column had, in the order of its cat.categories"
        )


def _checked(name: str, values: Any) -> tuple[Category, ...] | None:
    if isinstance(values, str) and values == CODES:
        return None
    if isinstance(values, str | set | frozenset) or not hasattr(values, "__iter__"):
        raise TreerulesError(
            f"the categories of {name!r} must be a list in the order of their codes, or {CODES!r}"
        )
    categories = categories_of(values, f"the categories of {name!r},")
    if not categories or len(set(categories)) < len(categories):
        raise TreerulesError(f"the categories of {name!r} must list each value once")
    return categories
