"""Trees and pruning curves on matplotlib axes."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

from treerules.common.errors import TreerulesError
from treerules.exporters.pictures import layout
from treerules.exporters.pictures.outline import Outline
from treerules.exporters.pictures.shading import GREY, PALETTE

# matplotlib's own font has no Chinese, Japanese or Korean, so it falls back on any of these.
WIDE_FONTS = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "Noto Sans SC", "Source Han Sans SC", "PingFang SC"),
    *("Microsoft YaHei", "SimHei", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Arial Unicode MS"),
)
POINTS_PER_INCH = 72
MAX_PIXELS = 40_000_000


def _new_axes(width: float, height: float, in_pyplot: bool) -> Any:
    """Only pyplot's figures show themselves, but they also stay open."""
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise TreerulesError("this needs matplotlib: pip install matplotlib") from None
    if in_pyplot:
        from matplotlib import pyplot

        return pyplot.figure(figsize=(width, height)).add_subplot()
    return Figure(figsize=(width, height)).add_subplot()


def draw_tree(outline: Outline, max_leaves: int, axes: Any = None, in_pyplot: bool = True) -> Any:
    drawing = layout.lay_out(outline, max_leaves)
    if axes is None:
        axes = _new_axes(
            drawing.width / POINTS_PER_INCH, drawing.height / POINTS_PER_INCH, in_pyplot
        )
        axes.set_position((0, 0, 1, 1))
    from matplotlib import font_manager
    from matplotlib.patches import Rectangle

    axes.set(xlim=(0, drawing.width), ylim=(drawing.height, 0), aspect="equal")
    axes.axis("off")
    axes.apply_aspect()
    scale = axes.get_window_extent().width / axes.figure.dpi * POINTS_PER_INCH / drawing.width
    installed = {font.name for font in font_manager.fontManager.ttflist}
    family = ["DejaVu Sans", *(name for name in WIDE_FONTS if name in installed)]

    def write(x: float, y: float, text: str, **style: Any) -> None:
        size = 0.95 * layout.FONT_SIZE * scale
        axes.text(x, y, text, family=family, fontsize=size, parse_math=False, usetex=False, **style)

    for y, caption in drawing.captions:
        write(layout.MARGIN, y, caption)
    for x, y, colour, label in drawing.legend:
        axes.add_patch(Rectangle((x, y - 6), 12, 12, fc=colour, ec=GREY, lw=scale))
        write(x + 16, y + 4, label)
    for box in drawing.boxes:
        top = box.y - layout.BOX_HEIGHT / 2
        if box.edge:
            axes.plot(*zip(*box.edge, strict=True), color=GREY, linewidth=scale)
            write(box.x - layout.PADDING, box.y - 5, box.edge_label, ha="right")
        axes.add_patch(
            Rectangle(
                (box.x, top), box.width, layout.BOX_HEIGHT, fc=box.fill, ec=box.line, lw=scale
            )
        )
        bar = top + layout.BOX_HEIGHT - layout.BAR_HEIGHT
        for colour, start, share in box.mix:
            corner = (box.x + start * box.width, bar)
            axes.add_patch(Rectangle(corner, share * box.width, layout.BAR_HEIGHT, fc=colour))
        write(
            box.x + layout.PADDING,
            top + 17,
            box.title,
            weight="bold" if box.title.isascii() else None,
        )
        write(box.x + layout.PADDING, top + 32, box.detail, color="#30353b")
    return axes


def draw_curve(
    points: Sequence[tuple[int, float, float]],
    metric: str,
    chosen: int,
    axes: Any = None,
    in_pyplot: bool = True,
) -> Any:
    """Each point is a number of leaves, its score and that score's standard error."""
    axes = axes or _new_axes(7, 4.5, in_pyplot)
    leaves, scores, errors = zip(*points, strict=True)
    axes.errorbar(
        leaves, scores, errors, marker="o", markersize=3, color=PALETTE[0], elinewidth=0.6
    )
    axes.axvline(chosen, color=PALETTE[1], label=f"this model: {chosen:,} leaves")
    axes.set(xscale="log", xlabel="leaves", ylabel=metric)
    axes.xaxis.set_major_formatter("{x:,.0f}")
    axes.grid(alpha=0.3)
    axes.legend()
    return axes


def image_of(axes: Any, file_format: str) -> bytes:
    width, height = axes.figure.get_size_inches()
    image = BytesIO()
    dpi = min(144, (MAX_PIXELS / (width * height)) ** 0.5, 60_000 / max(width, height))
    axes.figure.savefig(image, format=file_format, dpi=dpi)
    return image.getvalue()
