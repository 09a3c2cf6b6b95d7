"""A comment after a feature, with how often it was missing or unlisted in the counted rows.

It is a comment so that every release can open the file, and the fingerprint ignores it.
"""

import re
from collections.abc import Mapping, Sequence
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


def gap_rates_in(features: Sequence[Feature], rows: Dataset) -> dict[str, list[float]]:
    """Of the rows that were learned from, where a number has a stand-in only if none is missing."""
    known, rates = {feature.name for feature in rows.features}, {}
    for feature in features:
        is_whole = feature.is_ordered and not (feature.keeps_missing or feature.source.line)
        if feature.name in known and not is_whole:
            marks = gaps_in(feature, rows.encoded_for([feature]).columns[0])
            rates[feature.name] = [float(np.average(own, weights=rows.weights)) for own in marks]
    return rates


def with_gap_rates(
    features: Sequence[Feature], rates: Mapping[str, Sequence[float]]
) -> tuple[Feature, ...]:
    """A person's own words stay, after ours."""

    def noted(feature: Feature) -> Feature:
        pairs = zip(rates[feature.name], ("missing", "unlisted"), strict=True)
        ours = ", ".join(f"{100 * rate:.3g}% {what}" for rate, what in pairs if rate)
        theirs = _COMMENT.sub("#", feature.source.comment_after or "#")[1:]
        comment = ";".join(filter(None, [ours and f" {ours}", theirs]))
        return replace(
            feature,
            source=replace(feature.source, comment_after=f"#{comment}" if comment else None),
        )

    return tuple(noted(own) if own.name in rates else own for own in features)


def stored_gap_rates(feature: Feature) -> dict[str, float]:
    """By "missing" and "unlisted", where the comment gives them."""
    found = _COMMENT.match(feature.source.comment_after or "")
    return {what: float(rate) / 100 for rate, what in re.findall(_RATE, found[0] if found else "")}
