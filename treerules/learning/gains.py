"""The textbook's table: what each feature would gain as the next split."""

from dataclasses import dataclass, replace

import numpy as np

from treerules.common.arrays import Array
from treerules.common.errors import DataError
from treerules.common.wording import plural
from treerules.learning.binning import Binning
from treerules.learning.grow.criteria import CRITERIA
from treerules.learning.grow.grower import Grower
from treerules.learning.grow.layout import MULTIWAY
from treerules.learning.grow.plain import plain_tree
from treerules.learning.grow.sample import Sample
from treerules.learning.grow.settings import Growth
from treerules.learning.options import Bins
from treerules.model.dataset import Dataset
from treerules.model.features import Category, Feature, Kind, Value
from treerules.model.language.results import Columns, Result, columns_of
from treerules.model.language.spelling import spell_value

MAX_VALUES_LISTED = 50


@dataclass(frozen=True)
class Gain:
    """Entropies are in bits. `gini` is what is left after the split that is best by Gini.

    A category has one branch per value; `gini_by_value` has each value against the rest. A number
    is cut at `threshold`, unless it was binned.
    """

    feature: str
    gain: float
    split_information: float
    gain_ratio: float
    gini: float
    threshold: Value
    gini_by_value: dict[Category, float]


@dataclass(frozen=True)
class Gains(Result):
    """The rows' impurity, and what each feature would gain; index it by a feature's name."""

    n_rows: int
    entropy: float
    gini: float
    features: dict[str, Gain]

    def __getitem__(self, feature: str) -> Gain:
        return self.features[feature]

    def _headline(self) -> str:
        return (
            f"{plural(self.n_rows, 'row')}; entropy {self.entropy:.4f} bits; Gini {self.gini:.4f}"
        )

    def _columns(self) -> Columns:
        columns = columns_of(Gain, list(self.features.values()), threshold=spell_value)
        del columns["gini_by_value"]
        return columns


def measure_gains(dataset: Dataset, rows: Array | None, bins: Bins | None) -> Gains:
    """Among `rows`, if given. Bins are cut from all the rows, as ID3 cuts them."""
    if dataset.target.is_number:
        raise DataError(
            f"gains need labels, but {dataset.target.name!r} is a number; "
            "set task to 'classification' if its values are classes"
        )
    dataset = original = replace(dataset, ranked=frozenset())
    if bins is not None:
        dataset = Binning.of(Sample.of(dataset, False, 1), bins).apply(dataset)
    if rows is not None:
        dataset = dataset.take(rows)
    entropy, gains, information = _scores(dataset, "entropy")
    gini, gini_gains, _ = _scores(dataset, "gini")
    features = {
        feature.name: Gain(
            feature.name,
            gains[at],
            information[at],
            gains[at] / information[at] if information[at] else 0.0,
            gini - gini_gains[at],
            _threshold(dataset, at),
            {} if original.features[at].is_ordered else _against_the_rest(dataset, at),
        )
        for at, feature in enumerate(dataset.features)
    }
    return Gains(len(dataset), entropy, gini, features)


def _scores(dataset: Dataset, criterion: str) -> tuple[float, list[float], list[float]]:
    """The impurity, and each feature's gain and split information."""
    grower = Grower(Sample.of(dataset, False, 1), Growth(CRITERIA[criterion], MULTIWAY))
    piece, found = grower.score_features(grower.root())
    weight, has_split = float(piece.nodes["weight"][0]), found["gain"] > -np.inf
    gains, information = (
        np.maximum(found[name], 0) * has_split / weight for name in ("gain", "split_information")
    )
    return float(piece.nodes["impurity"][0]) / weight, gains.tolist(), information.tolist()


def _threshold(dataset: Dataset, at: int) -> Value:
    feature = dataset.features[at]
    if not feature.is_ordered:
        return None
    stump = plain_tree(dataset.with_features([at]), max_depth=1)
    is_cut = stump.n_nodes > 1 and np.isfinite(stump.splits.upper[1])
    return feature.value_at(float(stump.splits.upper[1])) if is_cut else None


def _against_the_rest(dataset: Dataset, at: int) -> dict[Category, float]:
    feature, column = dataset.features[at], dataset.columns[at]
    codes = np.unique(column[column < feature.other_code]).tolist()
    if len(codes) > MAX_VALUES_LISTED:
        return {}
    indicators = replace(
        dataset,
        features=tuple(Feature(str(code), Kind.BOOLEAN) for code in codes),
        columns=tuple((column == code).astype(np.int32) for code in codes),
    )
    gini, gains, _ = _scores(indicators, "gini")
    return {feature.categories[code]: gini - gain for code, gain in zip(codes, gains, strict=True)}
