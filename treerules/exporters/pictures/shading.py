"""The colours of a picture: by event rate or value where nodes have one, and else by decision."""

import colorsys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from treerules.common.wording import figure, percent
from treerules.exporters.pictures.outline import Outline, OutlineNode

# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555")
GREY, EVENT_COLOUR, VALUE_COLOUR = "#8a9199", PALETTE[5], PALETTE[0]
# How much of its colour a node is filled with. Black text stays legible on the strongest.
FAINT, PLAIN, STRONG = 0.04, 0.15, 0.6


def colour_of(index: int) -> str:
    if index < len(PALETTE):
        return PALETTE[index]
    red, green, blue = colorsys.hls_to_rgb(index * 0.381966 % 1, 0.4 + index % 3 / 10, 0.6)
    return f"#{int(red * 255):02x}{int(green * 255):02x}{int(blue * 255):02x}"


def tint(colour: str, strength: float) -> str:
    """Mixed with white."""
    parts = (round(255 - strength * (255 - part)) for part in bytes.fromhex(colour[1:]))
    return f"#{bytes(parts).hex()}"


@dataclass(frozen=True)
class Shading:
    """`levels` are the lowest and the highest among the nodes that are drawn, if any has one."""

    outline: Outline
    levels: Sequence[float]

    @property
    def _colour(self) -> str:
        return EVENT_COLOUR if self.outline.event else VALUE_COLOUR

    def colours(self, node: OutlineNode) -> tuple[str, str]:
        """Of its inside, and of its edge."""
        decisions = self.outline.target.decisions
        if node.level is not None:
            low, high = self.levels
            place = (node.level / 2 - low / 2) / (high / 2 - low / 2) if high > low else 1.0
            return tint(self._colour, FAINT + place * (STRONG - FAINT)), GREY
        if self.levels or node.children or node.outcome not in decisions:
            return tint(GREY, FAINT * 2), GREY
        colour = colour_of(decisions.index(node.outcome))
        return tint(colour, PLAIN), colour

    def key(self, short: Callable[[object], str]) -> list[tuple[str, str]]:
        event = self.outline.event
        if not self.levels:
            return [
                (colour_of(at), short(own)) for at, own in enumerate(self.outline.target.decisions)
            ]
        ends = self.levels
        texts = [
            f"{percent(end)} {short(self.outline.event_name)}" if event else figure(end)
            for end in ends
        ]
        if event and event.is_assumed:
            texts[1] += " (the rarer label)"
        pairs = zip((FAINT, STRONG), texts, strict=True)
        return [(tint(self._colour, strength), text) for strength, text in pairs][
            ends[0] == ends[1] :
        ]
