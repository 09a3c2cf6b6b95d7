"""A comment after a feature, with how often it was missing or unlisted in the counted rows.

It is a comment so that every release can open the file, and the fingerprint ignores it.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from treerules.model.dataset import Column, Dataset
from treerules.model.features import Feature

_RATE = r"([0-9.]+(?:e-[0-9]+)?)% (missing|unlisted)"
_COMMENT = re.compile(rf"^# {_RATE}(?:, {_RATE})?(?:$|;)")


def gaps_in(feature: Feature, column: Column) -> tuple[Column, Column]:
    """Marks the rows that are missing, and those with a category that is not declared."""
    if feature.is_ordered:
        return np.isnan(column), np.zeros(len(column), np.bool_)
    return column == feature.missing_code, column == feature.other_code


def with_gap_rates(
    features: Sequence[Feature], rows: Dataset, every: bool = False
) -> tuple[Feature, ...]:
    """Learning gives a number a stand-in only if none is missing, so `every` counts those too."""
    known, noted = {feature.name for feature in rows.features}, []
    for feature in features:
        is_whole = feature.is_ordered and not (
            feature.keeps_missing or feature.source.line or every
        )
        if feature.name in known and not is_whole:
            (column,) = rows.encoded_for([feature]).columns
            rates = (np.average(own, weights=rows.weights) for own in gaps_in(feature, column))
            pairs = zip(rates, ("missing", "unlisted"), strict=True)
            ours = ", ".join(f"{100 * rate:.3g}% {what}" for rate, what in pairs if rate)
            theirs = _COMMENT.sub("#", feature.source.comment_after or "#")
            comment = theirs if not ours else f"# {ours}" + (f";{theirs[1:]}" if theirs[1:] else "")
            source = replace(feature.source, comment_after=None if comment == "#" else comment)
            feature = replace(feature, source=source)
        noted.append(feature)
    return tuple(noted)


def stored_gap_rates(feature: Feature) -> dict[str, float]:
    """By "missing" and "unlisted", where the comment gives them."""
    found = _COMMENT.match(feature.source.comment_after or "")
    return {what: float(rate) / 100 for rate, what in re.findall(_RATE, found[0] if found else "")}
