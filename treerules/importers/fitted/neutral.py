"""A fitted model in neutral terms, as each library's reader hands it over."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import TreerulesError
from treerules.model.features import Category, Feature, Kind, Label
from treerules.model.links import LinkKind


class NotExact(TreerulesError):
    """A model has a part that rules cannot represent exactly."""

    def __init__(
        self, what: str, remedy: str = "`distill` can imitate any model approximately"
    ) -> None:
        super().__init__(f"cannot import {what} exactly; {remedy}")


@dataclass(frozen=True)
class Input:
    """One column that the trees see, as a function of one of the user's own features.

    For a number, `steps` never decrease, and are applied in turn. For a category, `table` has the
    column's value for each code. `fill` is what an imputer puts for a missing value.
    """

    feature: Feature
    steps: tuple[Callable[[Array], Array], ...] = ()
    table: Array | None = None
    fill: Any = None
    is_raw: bool = True
    # It says only whether the feature is missing.
    is_indicator: bool = False
    # The type of the column, and whether it is in a sparse matrix; None where nothing shows it.
    dtype: np.dtype[Any] | None = None
    is_sparse: bool | None = None
    # Some of its zeros are stored in the sparse matrix, and others are absent.
    stores_zeros: bool = False
    # What `steps` take for granted, each worded to follow "it assumes".
    assumed: tuple[str, ...] = ()

    def then(self, step: Callable[[Array], Array]) -> "Input":
        if self.table is not None:
            return replace(self, table=step(self.table))
        return replace(self, steps=(*self.steps, step), is_raw=False)

    def values(self, raw: Array) -> Array:
        for step in self.steps:
            raw = step(raw)
        return raw


def plain_inputs(names: Iterable[str]) -> list[Input]:
    return [Input(Feature(str(name), Kind.NUMBER)) for name in names]


def joined(inputs: Sequence[Input]) -> list[Input]:
    """As columns of one array, which has one type."""
    dtypes = {source.dtype for source in inputs}
    known = [
        dtype if dtype.kind in "fiub" else np.dtype(object) for dtype in dtypes if dtype is not None
    ]
    common = np.result_type(*known) if known else None
    # No other column can widen float64.
    if len(known) < len(dtypes) and (common is None or common != np.float64):
        common = None
    return [replace(source, dtype=common) for source in inputs]


def categories_of(values: Iterable[Any], what: str) -> tuple[Category, ...]:
    found = [value.item() if isinstance(value, np.generic) else value for value in values]
    found = [
        int(value) if isinstance(value, float) and value.is_integer() else value for value in found
    ]
    if len(types := set(map(type, found))) > 1 or not types <= {str, int, bool}:
        raise NotExact(f"{what} {found[:4]}", "they must all be text, whole numbers or booleans")
    return tuple(found)


def coded_input(
    source: Input, values: Sequence[Any], codes: Iterable[float], other: float, missing: float
) -> Input:
    """A category feature whose values the trees see as `codes`."""
    name = source.feature.name
    if source.table is not None:
        recoded = dict(zip(values, codes, strict=True))
        table = [missing if np.isnan(old) else recoded.get(old, other) for old in source.table]
        return replace(source, table=np.array(table, np.float64))
    if not source.is_raw:
        raise NotExact(f"{name!r}, which is transformed and then taken as categories,")
    categories = categories_of(values, f"the categories of {name!r},")
    by_value = dict(zip(categories, codes, strict=True))
    feature = Feature(
        name,
        Kind.BOOLEAN if isinstance(next(iter(categories), ""), bool) else Kind.CATEGORY,
        categories,
    )
    missing = missing if source.fill is None else by_value.get(source.fill, other)
    table = [*(by_value.get(category, other) for category in feature.categories), other, missing]
    return Input(
        feature, table=np.array(table, np.float64), is_raw=False, is_sparse=source.is_sparse
    )


@dataclass(frozen=True)
class FittedTree:
    """Node 0 is the root, and a leaf's `left` is negative. Two nodes may share a child.

    At a node in `left_codes`, just those codes go left. `total` is where its `values` are added.
    """

    left: Array
    right: Array
    column: Array
    threshold: Array
    missing_left: Array
    values: Array
    left_codes: dict[int, Array] = field(default_factory=dict)
    counts: Array | None = None
    total: int = 0


@dataclass(frozen=True)
class FittedModel:
    """With the link NONE it is a single tree. `goes_left` compares as the library does.

    `names` are those of all the user's columns. `tolerance` is well above the library's rounding,
    as a share of its largest answer. `assumed` is as for an `Input`.
    """

    inputs: Sequence[Input]
    trees: Sequence[FittedTree]
    goes_left: Callable[[Array, Array], Array]
    labels: tuple[Label, ...] = ()
    link: LinkKind = LinkKind.NONE
    base: tuple[float, ...] = (0.0,)
    second_wins_ties: bool = False
    names: tuple[str, ...] = ()
    tolerance: float = 1e-9
    assumed: tuple[str, ...] = ()

    def named(self, columns: Sequence[Input]) -> "FittedModel":
        return replace(self, names=tuple(source.feature.name for source in columns))

    def tested(self) -> list[Input]:
        """The inputs that some split tests."""
        columns = np.concatenate([tree.column[tree.left >= 0] for tree in self.trees])
        return [self.inputs[at] for at in np.unique(columns).tolist()]

    def assumptions(self) -> list[str]:
        of_inputs = (one for source in self.tested() for one in source.assumed)
        return list(dict.fromkeys([*of_inputs, *self.assumed]))


def codes_in(bitset: Any) -> Array:
    """The positions of the set bits in 32-bit words."""
    return np.flatnonzero(np.unpackbits(np.array(bitset, "<u4").view(np.uint8), bitorder="little"))
