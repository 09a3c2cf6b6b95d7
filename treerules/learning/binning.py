"""For ID3, which knows only categories: cuts ordered features into bins, and back."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from datetime import date
from numbers import Integral

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import TreerulesError, did_you_mean
from treerules.learning.grow.dividing import MAX_EMPTY_BRANCHES
from treerules.learning.grow.layout import row_of
from treerules.learning.grow.sample import Sample
from treerules.learning.grow.thresholds import thresholds_for
from treerules.learning.options import Bins
from treerules.model.dataset import Column, Dataset
from treerules.model.features import Feature, Kind, position_of
from treerules.model.splits import NO_ROUTES
from treerules.model.tree import Tree

DEFAULT_BINS = 3
MAX_BINS = MAX_EMPTY_BRANCHES


@dataclass(frozen=True)
class Binning:
    """A bin holds its upper edge. `features` are the originals, with their stand-ins."""

    features: tuple[Feature, ...]
    edges: dict[int, Array]

    @classmethod
    def of(cls, sample: Sample, bins: Bins | None) -> "Binning":
        features = sample.dataset.features
        ordered = [feature.name for feature in features if feature.is_ordered]
        given = bins if isinstance(bins, Mapping) else dict.fromkeys(ordered, bins)
        for name in given.keys() - {*ordered, *sample.dataset.left_out}:
            raise TreerulesError(
                f"bins names {name!r}, which is not a number or a date{did_you_mean(name, ordered)}"
            )
        edges = {
            index: _edges(sample, index, given.get(feature.name))
            for index, feature in enumerate(features)
            if feature.is_ordered
        }
        return cls(features, edges)

    def apply(self, dataset: Dataset) -> Dataset:
        features, columns = list(self.features), list(dataset.columns)
        for index, edges in self.edges.items():
            stand_in = features[index].missing_as
            binned = features[index] = Feature(
                features[index].name,
                Kind.CATEGORY,
                tuple(range(len(edges) + 1)),
                missing_as=None
                if stand_in is None
                else int(np.searchsorted(edges, float(stand_in))),
            )
            values = columns[index].astype(np.float64)
            columns[index] = np.where(
                np.isnan(values), binned.missing_code, np.searchsorted(edges, values)
            )
        return replace(
            dataset, features=tuple(features), columns=tuple(columns), ranked=frozenset()
        )

    def undo(self, tree: Tree) -> Tree:
        """Each bin has its own branch, in order, so the branches become ranges."""
        splits = deepcopy(tree.splits)
        for index, edges in self.edges.items():
            nodes = np.flatnonzero(splits.feature == index)
            splits.upper[splits.first_child[nodes, None] + np.arange(len(edges))] = edges
            missing_code = tree.features[index].missing_code
            splits.missing_branch[nodes] = splits.routes[splits.route_start[nodes] + missing_code]
            splits.route_start[nodes] = NO_ROUTES
        return replace(tree, features=self.features, splits=splits)


def _edges(sample: Sample, index: int, given: int | Sequence[float | date] | None) -> Array:
    feature = sample.dataset.features[index]
    given = DEFAULT_BINS if given is None else given
    if isinstance(given, Integral | int):
        if not 2 <= int(given) <= MAX_BINS:
            raise TreerulesError(f"bins is {given} but must be from 2 to {MAX_BINS}")
        return _equal_frequency_edges(sample, index, int(given))
    try:
        if any(
            type(feature.value_at(0.0)) is not (type(e) if isinstance(e, date) else float)
            for e in given
        ):
            raise TypeError
        edges = np.unique([position_of(edge) for edge in given])
    except (TypeError, ValueError):
        raise TreerulesError(
            f"the bins of {feature.name!r} must be a count, or a list of {feature.kind}s"
        ) from None
    if not 0 < len(edges) < MAX_BINS or not np.isfinite(edges).all():
        raise TreerulesError(f"{feature.name!r} needs from 1 to {MAX_BINS - 1} finite bin edges")
    return edges


def _equal_frequency_edges(sample: Sample, index: int, n_bins: int) -> Array:
    """The same bins as pandas' `qcut`, with short edges."""
    survey, dataset = sample.surveys[index], sample.dataset
    rows = row_of(sample.lists[index, : survey.n_present])
    values: Column = dataset.columns[index][rows].astype(np.float64)
    if not len(values):
        return np.empty(0)
    weights = np.ones(len(rows)) if dataset.weights is None else dataset.weights[rows]
    seen = np.cumsum(weights / weights.mean())
    wanted = np.floor(np.arange(1, n_bins) * (seen[-1] - 1) / n_bins + 1e-9)
    below = np.unique(values[np.searchsorted(seen, wanted, side="right")])
    # A common top value would otherwise share its bin with everything below it.
    if below[-1] == values[-1] and values[0] < values[-1]:
        below[-1] = values[np.searchsorted(values, values[-1]) - 1]
    below = np.unique(below[below < values[-1]])
    above = values[np.searchsorted(values, below, side="right")]
    return thresholds_for(dataset.features[index].kind, below, above, survey.is_whole)
