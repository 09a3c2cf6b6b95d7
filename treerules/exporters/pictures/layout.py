"""Places a tree's boxes, growing to the right, with a row for each leaf.

A subtree keeps to its own band of rows and lies right of its root, so nothing can overlap.
"""

import colorsys
import heapq
from dataclasses import dataclass

from treerules.exporters.pictures.outline import Outline, OutlineNode, edge_text
from treerules.model.features import Target
from treerules.model.language.spelling import spell_number, text_width, visible

FONT_SIZE = 12
BOX_HEIGHT, ROW_HEIGHT, BAR_HEIGHT, PADDING, MARGIN = 44, 54, 5, 8, 12
LEGEND_HEIGHT = 20
MAX_TEXT, MAX_RULE_TEXT = 44, 120
# Okabe and Ito's colours, which stay apart for colour-blind readers.
PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#555555")


@dataclass(frozen=True)
class PlacedNode:
    """`y` is its middle. `mix` is each class's colour, start and share. `edge` ends at its left."""

    node: int
    parent: int | None
    x: float
    y: float
    width: float
    title: str
    detail: str
    mix: list[tuple[str, float, float]]
    colour: str | None
    edge_label: str
    full_condition: str
    edge: list[tuple[float, float]]


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    boxes: list[PlacedNode]
    legend: list[tuple[float, float, str, str]]


def colour_of(index: int) -> str:
    if index < len(PALETTE):
        return PALETTE[index]
    red, green, blue = colorsys.hls_to_rgb(index * 0.381966 % 1, 0.4 + index % 3 / 10, 0.6)
    return f"#{int(red * 255):02x}{int(green * 255):02x}{int(blue * 255):02x}"


def _width(text: str) -> float:
    """Generous, since the font is the viewer's."""
    broad = sum(c in "mwMW@%" or c.isupper() for c in text)
    return FONT_SIZE * (0.62 * text_width(text) + 0.25 * broad)


def _short(value: object, most: int = MAX_TEXT) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else visible(str(value))
    return text if len(text) <= most else text[: most - 1] + "…"


def _edge_label(outline: Outline, node: OutlineNode) -> str:
    is_rule = outline.nodes[node.parent or 0].is_ordered
    return _short(edge_text(outline, node), MAX_RULE_TEXT if is_rule else MAX_TEXT)


def _opened(outline: Outline, max_leaves: int) -> set[int]:
    """The nodes whose children are shown: the heaviest first, or else the shallowest."""
    opened, frontier, n_leaves = set(), [(0.0, 0, 0)], 1
    while frontier:
        at = heapq.heappop(frontier)[2]
        children = outline.nodes[at].children
        if children and (n_leaves + len(children) - 1 <= max_leaves or not at):
            opened.add(at)
            n_leaves += len(children) - 1
            for child in children:
                node = outline.nodes[child]
                heapq.heappush(frontier, (-sum(node.counts or ()), node.depth, child))
    return opened


def _detail(node: OutlineNode) -> str:
    counts = node.counts or ()
    noun = "row" if sum(counts) == 1 else "rows"
    size = f"{spell_number(round(sum(counts), 2))} {noun}" if counts else ""
    if 1 < len(counts) <= 4:
        size = " / ".join(spell_number(round(count, 2)) for count in counts)
    return " · ".join(filter(None, [node.rule and _short(node.rule), size]))


def _mix(counts: tuple[float, ...]) -> list[tuple[str, float, float]]:
    total, start, mix = sum(counts), 0.0, []
    for index, count in enumerate(counts):
        if count:
            mix.append((colour_of(index), start, count / total))
            start += count / total
    return mix


def _legend(target: Target, width: float) -> list[tuple[float, float, str, str]]:
    legend, x, y = [], float(MARGIN), MARGIN + LEGEND_HEIGHT / 2
    for index, label in enumerate(target.labels):
        size = _width(_short(label)) + 30
        if x > MARGIN and x + size > width:
            x, y = MARGIN, y + LEGEND_HEIGHT
        legend.append((x, y, colour_of(index), _short(label)))
        x += size
    return legend


def lay_out(outline: Outline, max_leaves: int) -> Drawing:
    nodes, target, opened = outline.nodes, outline.target, _opened(outline, max_leaves)
    shown = [at for at, node in nodes.items() if node.parent is None or node.parent in opened]
    left, widths, texts = {0: float(MARGIN)}, {}, {}
    for at in shown:
        node = nodes[at]
        title = _short(node.feature if node.children else node.outcome)
        if node.children and at not in opened:
            title += " …"
        texts[at] = title, _detail(node)
        widths[at] = max(_width(title) * 1.1, _width(texts[at][1]), 40) + 2 * PADDING
        if at in opened:
            reach = max(_width(_edge_label(outline, nodes[child])) for child in node.children)
            left |= dict.fromkeys(node.children, left[at] + widths[at] + reach + 3 * PADDING)
    width = max(left[at] + widths[at] for at in shown) + MARGIN
    legend = _legend(target, max(width, 400))
    width = max([width, *(x + _width(text) + 30 for x, _, _, text in legend)])
    top = MARGIN + (legend[-1][1] if legend else 0)
    ends = [at for at in shown if at not in opened]
    middle = {at: top + (row + 0.5) * ROW_HEIGHT for row, at in enumerate(ends)}
    for at in reversed(shown):
        if at in opened:
            middle[at] = (middle[nodes[at].children[0]] + middle[nodes[at].children[-1]]) / 2
    boxes = []
    for at in shown:
        node, edge = nodes[at], []
        if (parent := node.parent) is not None:
            start = left[parent] + widths[parent]
            bend = start + PADDING
            edge = [
                (start, middle[parent]),
                (bend, middle[parent]),
                (bend, middle[at]),
                (left[at], middle[at]),
            ]
        is_labelled = target.labels and not node.children
        boxes.append(
            PlacedNode(
                at,
                parent,
                left[at],
                middle[at],
                widths[at],
                *texts[at],
                _mix(node.counts or ()) if target.labels else [],
                colour_of(target.labels.index(node.outcome)) if is_labelled else None,
                _edge_label(outline, node) if edge else "",
                node.condition,
                edge,
            )
        )
    return Drawing(width, top + len(ends) * ROW_HEIGHT + MARGIN, boxes, legend)
