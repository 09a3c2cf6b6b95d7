"""Writes batches of columns as CSV."""

from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from treerules.data.grids import text_of
from treerules.data.table import Cells, contains_any

_TEXT = pa.large_string()


def csv_cells(cells: Cells) -> Cells:
    """As text, quoted only where CSV needs it."""
    try:
        text = cells.cast(_TEXT)
    except pa.ArrowException:
        text = pa.array(map(text_of, cells.to_pylist()), _TEXT)
    if not contains_any(text, b',"\r\n'):
        return text
    quote, nothing = pa.scalar('"', _TEXT), pa.scalar("", _TEXT)
    quoted = pc.binary_join_element_wise(
        quote, pc.replace_substring(text, '"', '""'), quote, nothing
    )
    return pc.if_else(pc.match_substring_regex(text, '[,"\r\n]'), quoted, text)


def text_column(values: Sequence[object]) -> Cells:
    return csv_cells(pa.array(map(text_of, values), _TEXT))


def write_rows(file: BinaryIO, columns: Sequence[Cells]) -> None:
    """For columns from `csv_cells`."""
    comma, newline, nothing = (pa.scalar(text, _TEXT) for text in (",", "\n", ""))
    last = pc.binary_join_element_wise(columns[-1], newline, nothing, null_handling="replace")
    lines = pc.binary_join_element_wise(*columns[:-1], last, comma, null_handling="replace")
    if len(lines):
        _, offsets, data = lines.buffers()
        file.write(data[: int(np.frombuffer(offsets, np.int64)[len(lines)])])
