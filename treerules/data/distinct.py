"""A column as its distinct values, which are few enough to look at one by one."""

from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from treerules.data.table import Cells, Table, is_text, to_arrow
from treerules.model.dataset import Column
from treerules.model.features import Feature

Flags = NDArray[np.bool_]

# Missing in any column of a file.
MISSING_WORDS = (
    *("", "?", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "Null", "<NA>", "NaT", "\\N"),
    *("#N/A", "#NA", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!", "(null)"),
)
# Missing among numbers or dates, but each is a real category somewhere.
DOUBTFUL_WORDS = (
    *("NA", "na", "N.A.", "n.a.", "N/a", "None", "none", "NONE", "nil", "missing", "Missing"),
    *("-", "--", "–", "—", ".", ".."),
)


def flags(array: Cells) -> Flags:
    return np.asarray(array.to_numpy(zero_copy_only=False))


class Distinct:
    """`index` gives each row's place in `values`, or one past the end for an empty cell."""

    def __init__(self, table: Table, name: str, feature: Feature | None = None) -> None:
        """With a model's `feature`, nothing about the column may be guessed."""
        self.table, self.name, self.feature = table, name, feature
        self.missing = (*table.missing_in(name), *(feature.missing_words if feature else ()))
        cells = to_arrow(table.cells(name))
        if pa.types.is_null(cells.type):
            cells = cells.cast(pa.string())
        self.is_declared = pa.types.is_dictionary(cells.type)
        self.is_ranked = self.is_declared and cells.type.ordered
        encoded = cells if self.is_declared else cells.dictionary_encode()
        self.values = encoded.dictionary
        if pa.types.is_string_view(self.values.type):
            self.values = self.values.cast(pa.large_string())
        indices = encoded.indices.cast(pa.int32())
        self.index = (indices.fill_null(len(self)) if indices.null_count else indices).to_numpy()

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_text(self) -> bool:
        return is_text(self.values)

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.index, minlength=len(self) + 1)[:-1]

    @cached_property
    def trimmed(self) -> Cells:
        return pc.utf8_trim_whitespace(self.values)

    def stand_for(self, n_rows: Column) -> None:
        """Takes each row as so many, as it is a line of a GROUP BY."""
        self.counts = np.bincount(self.index, n_rows, len(self) + 1)[:-1].astype(np.intp)

    def among(self, *words: str) -> Flags:
        return flags(pc.is_in(self.trimmed, pa.array(words, self.values.type)))

    @cached_property
    def is_vacant(self) -> Flags:
        """The text that would mean missing in a column of numbers or dates."""
        return self.among(*MISSING_WORDS, *DOUBTFUL_WORDS, *map(str.strip, self.missing))

    def matching(self, pattern: str) -> Flags:
        return flags(pc.match_substring_regex(self.trimmed, pattern))

    def first(self, marked: Flags) -> tuple[str, object]:
        """The place and the value of the first row that holds a marked value."""
        row = int(np.argmax(np.append(marked, False)[self.index]))
        return self.table.place(self.name, row), self.values[int(self.index[row])].as_py()

    def spread(self, per_value: Column, for_empty: float) -> Column:
        return np.asarray(np.append(per_value, per_value.dtype.type(for_empty)).take(self.index))
