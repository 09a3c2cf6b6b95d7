"""The options for pictures."""

from typing import Annotated, TypedDict

from treerules.common.options import Option

MAX_LEAVES = 200


class PictureOptions(TypedDict, total=False):
    max_leaves: Annotated[
        int, Option(MAX_LEAVES, "Past this many leaves, the lightest branches are folded.")
    ]
