"""The groups of options that the ways of learning take."""

from typing import Annotated

from treerules.common.options import Option
from treerules.data.options import ColumnTypes, ReadOptions, Selection
from treerules.learning.options import BinOptions, LearnOptions, TreeOptions

DISTILLED_RULES = 20


class LearnArguments(LearnOptions, Selection, ReadOptions, total=False):
    pass


class GainsArguments(BinOptions, Selection, ReadOptions, total=False):
    pass


class EstimatorArguments(TreeOptions, ColumnTypes, total=False):
    strict: Annotated[
        bool, Option(True, "Refuse to predict for a category that differs only in case or space.")
    ]
