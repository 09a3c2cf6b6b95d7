"""Where the marks of the report's charts go, on axes from 0 to 1."""

from collections.abc import Sequence
from typing import NamedTuple

from treerules.common.wording import percent
from treerules.model.language.spelling import visible
from treerules.review.contributions import Importances
from treerules.review.evaluation import Evaluation
from treerules.review.monitor import Stability

MAX_BARS, MAX_NAME = 16, 22
Point = tuple[float, float]


class GainsChart(NamedTuple):
    """Shares of rows against shares of events. `marks` are where each decision ends."""

    curve: list[Point]
    stored: list[Point]
    perfect: list[Point]
    marks: list[tuple[float, float, str]]


class Bar(NamedTuple):
    name: str
    length: float
    text: str
    earlier: float | None = None
    is_alarming: bool = False


def gains_chart(result: Evaluation, stored: Evaluation | None) -> GainsChart | None:
    def curve(own: Evaluation) -> list[Point]:
        return [(0.0, 0.0), *((b.cumulative_share, b.cumulative_event_share) for b in own.gains)]

    if not (n_events := sum(band.n_events for band in result.gains)):
        return None
    rate = n_events / sum(band.n_rows for band in result.gains)
    ends = result.decisions[:-1] if result.actions else result.decisions[:1]
    return GainsChart(
        curve(result),
        curve(stored)
        if stored and stored is not result and any(b.n_events for b in stored.gains)
        else [],
        [(0.0, 0.0), (rate, 1.0), (1.0, 1.0)],
        [(b.cumulative_share, b.cumulative_event_share, _short(b.rule)) for b in ends if b.n_rows],
    )


def stability_bars(result: Stability) -> list[Bar]:
    """Of many rules, those that add most to the index."""
    shown = sorted(result.rules, key=lambda own: -own.psi)[:MAX_BARS]
    longest = max(max(own.share, own.stored_share) for own in shown) or 1.0
    return [
        Bar(
            _short(own.name),
            own.share / longest,
            f"{percent(own.stored_share)} → {percent(own.share)}",
            own.stored_share / longest,
            own.drifted,
        )
        for own in result.rules
        if own in shown
    ]


def importance_bars(result: Importances) -> list[Bar]:
    shown: Sequence[tuple[str, float]] = list(result.shares.items())[:MAX_BARS]
    return [
        Bar(_short(name), share / (shown[0][1] or 1.0), percent(share)) for name, share in shown
    ]


def _short(name: str) -> str:
    text = visible(name)
    return text if len(text) <= MAX_NAME else text[: MAX_NAME - 1] + "…"
