"""An evaluation's tables as text, which the terminal and the report both show."""

from collections.abc import Sequence
from typing import NamedTuple

from treerules.common.wording import figure, percent
from treerules.model.language.spelling import spell_name, spell_value
from treerules.review.gains_table import Band
from treerules.review.groups import GroupResult
from treerules.review.rule_evidence import RuleEvidence


class TextTable(NamedTuple):
    """The first `n_left` columns hold names, and the others figures."""

    columns: dict[str, list[str]]
    n_left: int = 1

    def by_weight(self) -> "TextTable":
        names = {"rows": "weight", "cum. rows": "cum. weight"}
        return self._replace(columns={names.get(n, n): own for n, own in self.columns.items()})

    @property
    def rows(self) -> list[Sequence[str]]:
        """The headings first."""
        return [list(self.columns), *zip(*self.columns.values(), strict=True)]


def _names(listed: Sequence[RuleEvidence]) -> dict[str, list[str]]:
    if listed[0].outcome is None:
        return {"score": [own.rule for own in listed]}
    return {
        "rule": [spell_name(own.rule) for own in listed],
        "says": [spell_value(own.outcome) for own in listed],
    }


def _evidence(
    listed: Sequence[RuleEvidence], title: str, is_rate: bool, with_stored: bool
) -> dict[str, list[str]]:
    spell = percent if is_rate else figure
    bands = [own for own in listed if isinstance(own, Band)]
    is_partial = any(own.n_known < own.n_rows * (1 - 1e-9) for own in bands)
    columns = {
        "rows": [figure(own.n_rows) for own in listed],
        "share": [percent(own.share) for own in listed],
        "stored share": [percent(own.stored_share) for own in listed],
        **({"with an outcome": [figure(own.n_known) for own in bands]} if is_partial else {}),
        title: [spell(own.observed) for own in listed],
        "95% interval": [
            f"{spell(own.low)} to {spell(own.high)}" if own.low == own.low else "–"
            for own in listed
        ],
        f"stored {title.split()[-1]}": [spell(own.stored) for own in listed],
        "lift": [figure(own.lift, ".2f") for own in listed],
    }
    return {
        name: cells
        for name, cells in columns.items()
        if not name.startswith("stored") or (with_stored and set(cells) != {"–"})
    }


def _extras(listed: Sequence[RuleEvidence]) -> dict[str, list[str]]:
    columns = {
        f"{share:.0%}": [figure(own.quantiles[share]) for own in listed]
        for share in listed[0].quantiles
    }
    for name in listed[0].sums:
        columns[f"sum of {spell_name(name)}"] = [figure(own.sums[name]) for own in listed]
        if bands := [own for own in listed if isinstance(own, Band)]:
            columns[f"events' {spell_name(name)}"] = [figure(own.event_sums[name]) for own in bands]
    if any(own.drifted for own in listed):
        columns[""] = ["drifted" if own.drifted else "" for own in listed]
    return columns


def decision_table(bands: Sequence[Band], has_actions: bool, with_stored: bool) -> TextTable:
    columns = {"action" if has_actions else "prediction": [spell_value(b.outcome) for b in bands]}
    columns |= _evidence(bands, "event rate", True, with_stored)
    columns["events"] = [figure(band.n_events) for band in bands]
    columns["of all events"] = [percent(band.event_share) for band in bands]
    return TextTable(columns | _extras(bands))


def rule_table(listed: Sequence[RuleEvidence], has_labels: bool, with_stored: bool) -> TextTable:
    gains = [own for own in listed if isinstance(own, Band)]
    title = "event rate" if gains else "precision" if has_labels else "mean"
    names = _names(listed)
    columns = names | _evidence(listed, title, has_labels, with_stored)
    if gains:
        columns["cum. rows"] = [percent(band.cumulative_share) for band in gains]
        columns["cum. events"] = [percent(band.cumulative_event_share) for band in gains]
    return TextTable(columns | _extras(listed), len(names))


def group_table(by: str, groups: Sequence[GroupResult], has_labels: bool) -> TextTable:
    first = groups[0]
    columns = {
        f"by {spell_name(by)}": [spell_value(own.group) for own in groups],
        "rows": [figure(own.n_rows) for own in groups],
        "share": [percent(own.share) for own in groups],
    }
    if first.observed is not None and has_labels:
        columns["event rate"] = [percent(own.observed) for own in groups]
    elif first.observed is not None:
        columns["mean"] = [figure(own.observed) for own in groups]
    for decision in first.rates:
        columns[f"gets {spell_value(decision)}"] = [percent(own.rates[decision]) for own in groups]
    for name in first.metrics:
        columns[name.replace("_", " ")] = [figure(own.metrics[name]) for own in groups]
    if first.impact_ratio is not None:
        columns["impact ratio"] = [figure(own.impact_ratio, ".2f") for own in groups]
    return TextTable(columns)
