"""Places a tree's boxes, growing to the right, with a row for each leaf.

A subtree keeps to its own band of rows and lies right of its root, so nothing can overlap.
"""

import heapq
from dataclasses import dataclass

from treerules.common.wording import figure, percent, plural
from treerules.exporters.pictures.outline import Outline, OutlineNode, edge_text
from treerules.exporters.pictures.shading import EVENT_COLOUR, Shading, colour_of
from treerules.model.language.spelling import text_width, visible

FONT_SIZE = 12
BOX_HEIGHT, ROW_HEIGHT, BAR_HEIGHT, PADDING, MARGIN = 44, 54, 5, 8, 12
LEGEND_HEIGHT = 20
MAX_TEXT, MAX_RULE_TEXT = 44, 120


@dataclass(frozen=True)
class PlacedNode:
    """`y` is its middle. `mix` is each bar's colour, start and share. `edge` ends at its left."""

    node: int
    parent: int | None
    x: float
    y: float
    width: float
    title: str
    detail: str
    mix: list[tuple[str, float, float]]
    fill: str
    line: str
    edge_label: str
    full_condition: str
    edge: list[tuple[float, float]]


@dataclass(frozen=True)
class Drawing:
    width: float
    height: float
    boxes: list[PlacedNode]
    legend: list[tuple[float, float, str, str]]
    captions: list[tuple[float, str]]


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


def _detail(outline: Outline, node: OutlineNode) -> str:
    counts, labels = node.counts or (), outline.target.labels
    size, level = plural(round(sum(counts), 2), "row") if counts else "", ""
    if outline.event and node.level is not None:
        level = f"{percent(node.level)} {_short(outline.event_name)}"
    elif node.level is not None and node.children:
        level = f"mean {figure(node.level)}"
    elif labels and any(counts):
        level = f"{percent(max(counts) / sum(counts))} {_short(labels[counts.index(max(counts))])}"
    return " · ".join(filter(None, [node.rule and _short(node.rule), size, level]))


def _mix(outline: Outline, node: OutlineNode) -> list[tuple[str, float, float]]:
    if outline.event:
        return [(EVENT_COLOUR, 0.0, node.level)] if node.level else []
    counts, start, mix = (node.counts or ()) if outline.target.labels else (), 0.0, []
    for index, count in enumerate(counts):
        if count:
            mix.append((colour_of(index), start, count / sum(counts)))
            start += count / sum(counts)
    return mix


def _legend(
    key: list[tuple[str, str]], width: float, top: float
) -> list[tuple[float, float, str, str]]:
    legend, x, y = [], float(MARGIN), top + MARGIN + LEGEND_HEIGHT / 2
    for colour, text in key:
        size = _width(text) + 30
        if x > MARGIN and x + size > width:
            x, y = MARGIN, y + LEGEND_HEIGHT
        legend.append((x, y, colour, text))
        x += size
    return legend


def lay_out(outline: Outline, max_leaves: int) -> Drawing:
    nodes, opened = outline.nodes, _opened(outline, max_leaves)
    shown = [at for at, node in nodes.items() if node.parent is None or node.parent in opened]
    left, widths, texts = {0: float(MARGIN)}, {}, {}
    for at in shown:
        node = nodes[at]
        title = _short(node.feature if node.children else node.outcome)
        if node.children and at not in opened:
            title += " …"
        texts[at] = title, _detail(outline, node)
        widths[at] = max(_width(title) * 1.1, _width(texts[at][1]), 40) + 2 * PADDING
        if at in opened:
            reach = max(_width(_edge_label(outline, nodes[child])) for child in node.children)
            left |= dict.fromkeys(node.children, left[at] + widths[at] + reach + 3 * PADDING)
    width = max(left[at] + widths[at] for at in shown) + MARGIN
    captions = [
        (MARGIN + (at + 0.7) * LEGEND_HEIGHT, _short(text, MAX_RULE_TEXT))
        for at, text in enumerate(outline.captions)
    ]
    width = max([width, *(1.1 * _width(text) + 2 * MARGIN for _, text in captions)])
    levels = sorted(level for at in shown if (level := nodes[at].level) is not None)
    shading = Shading(outline, levels[:1] + levels[-1:])
    legend = _legend(shading.key(_short), max(width, 400), len(captions) * LEGEND_HEIGHT)
    width = max([width, *(x + _width(text) + 30 for x, _, _, text in legend)])
    top = MARGIN + (legend[-1][1] if legend else len(captions) * LEGEND_HEIGHT)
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
        boxes.append(
            PlacedNode(
                at,
                parent,
                left[at],
                middle[at],
                widths[at],
                *texts[at],
                _mix(outline, node),
                *shading.colours(node),
                _edge_label(outline, node) if edge else "",
                node.condition,
                edge,
            )
        )
    return Drawing(width, top + len(ends) * ROW_HEIGHT + MARGIN, boxes, legend, captions)
