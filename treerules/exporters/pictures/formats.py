"""Pictures as export targets."""

from treerules.exporters.exporter import Exporter
from treerules.exporters.pictures.options import PictureOptions
from treerules.exporters.pictures.outline import outline_of
from treerules.exporters.pictures.plots import draw_tree, image_of
from treerules.exporters.pictures.svg import write_dot, write_svg
from treerules.model.runtime.program import Program


def _svg(program: Program, options: PictureOptions) -> str:
    return write_svg(outline_of(program), options["max_leaves"])


def _dot(program: Program, options: PictureOptions) -> str:
    return write_dot(outline_of(program), options["max_leaves"])


def _png(program: Program, options: PictureOptions) -> bytes:
    return image_of(draw_tree(outline_of(program), options["max_leaves"], in_pyplot=False), "png")


SVG = Exporter(_svg, PictureOptions)
DOT = Exporter(_dot, PictureOptions)
PNG = Exporter(_png, PictureOptions, is_binary=True)
TEXT = Exporter(lambda program, _: outline_of(program).to_text())
