"""A tree as SVG, or as DOT for Graphviz."""

from treerules.common.templates import Templates
from treerules.exporters.pictures import layout
from treerules.exporters.pictures.outline import Outline


def _dot_string(*lines: str) -> str:
    """Graphviz reads HTML entities even in a plain string."""
    escaped = (
        line.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        for line in lines
        if line
    )
    return '"' + "\\n".join(escaped) + '"'


_TEMPLATES = Templates(
    {
        "px": lambda length: f"{length:.1f}".removesuffix(".0"),
        "dot": _dot_string,
        "lines": lambda lines: _dot_string(*lines),
    }
)


def write_svg(outline: Outline, max_leaves: int) -> str:
    return _TEMPLATES.render(
        "draw/tree.svg.j2", drawing=layout.lay_out(outline, max_leaves), size=layout
    )


def write_dot(outline: Outline, max_leaves: int) -> str:
    return _TEMPLATES.render("draw/tree.dot.j2", drawing=layout.lay_out(outline, max_leaves))
