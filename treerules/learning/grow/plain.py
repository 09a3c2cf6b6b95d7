"""A plain greedy tree, for the questions that the learner asks of a table along the way."""

from typing import Any

from treerules.learning.grow.criteria import CRITERIA
from treerules.learning.grow.finishing import finish
from treerules.learning.grow.grower import Grower
from treerules.learning.grow.sample import Sample
from treerules.learning.grow.settings import Growth
from treerules.model.dataset import Dataset
from treerules.model.tree import Tree


def plain_tree(rows: Dataset, threads: int = 1, **settings: Any) -> Tree:
    """`settings` are those of `Growth`."""
    sample = Sample.of(rows, False, threads)
    growth = Growth(CRITERIA["entropy" if rows.target.labels else "squared_error"], **settings)
    return finish(Grower(sample, growth).grow(threads), sample)
