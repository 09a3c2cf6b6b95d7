"""The groups of options that the ways of learning take."""

from typing import Annotated, TypedDict

from treerules.common.options import Option, whole_from
from treerules.data.options import ColumnTypes, ReadOptions, Selection
from treerules.learning.options import BinOptions, LearnOptions, TreeOptions

DISTILLED_RULES = 20


class SampleOptions(TypedDict, total=False):
    all_rows: Annotated[
        bool, Option(False, "Learn from every row of a large file or database, not from a sample.")
    ]
    sample_rows: Annotated[
        int | None,
        Option(
            None,
            "Learn from about this many rows of a file or database, and count all.",
            allowed=whole_from(100),
        ),
    ]


class TableArguments(LearnOptions, Selection, ReadOptions, total=False):
    pass


class LearnArguments(TableArguments, SampleOptions, total=False):
    pass


class GainsArguments(BinOptions, Selection, ReadOptions, total=False):
    pass


class EstimatorArguments(TreeOptions, ColumnTypes, total=False):
    strict: Annotated[
        bool, Option(True, "Refuse to predict for a category that differs only in case or space.")
    ]
