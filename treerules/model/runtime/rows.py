"""Encoded rows, handed to a kernel a chunk at a time."""

from collections.abc import Callable, Sequence

import numpy as np

from treerules.common.arrays import Array
from treerules.common.threads import spread
from treerules.model.dataset import Column, Dataset
from treerules.model.runtime.kernels import BLOCK_ROWS, Block

CHUNK_CELLS = 250_000
# In rows times trees.
MIN_WORK_FOR_THREADS = 30_000
MAX_WORK_PER_CALL = 20_000_000


class Rows:
    """`columns` are by feature name. With a float `matrix`, they are its column numbers."""

    def __init__(
        self, columns: dict[str, Column] | dict[str, int], n_rows: int, matrix: Array | None = None
    ) -> None:
        self.columns, self.n_rows, self.matrix = columns, n_rows, matrix

    def column(self, name: str) -> Column:
        found = self.columns[name]
        return np.asarray(found) if self.matrix is None else self.matrix[:, found]

    def only(self, part: slice) -> "Rows":
        columns = {name: self.column(name)[part] for name in self.columns}
        return Rows(columns, len(range(self.n_rows)[part]))

    def positions(self, names: Sequence[str]) -> tuple[int, ...]:
        """Where each of these features stands in the chunks that `each_chunk` gives for them."""
        return tuple(
            range(len(names)) if self.matrix is None else (int(self.columns[n]) for n in names)
        )

    def each_chunk(
        self, names: Sequence[str], n_trees: int, threads: int, run: Callable[[Block, slice], None]
    ) -> None:
        threads = threads if self.n_rows * n_trees >= MIN_WORK_FOR_THREADS else 1
        share = max(BLOCK_ROWS, min(-(-self.n_rows // threads), MAX_WORK_PER_CALL // n_trees))
        columns = [self.column(name) for name in names]

        def run_share(start: int) -> None:
            stop = min(start + share, self.n_rows)
            if self.matrix is not None:
                return run(Block.of(self.matrix[start:stop]), slice(start, stop))
            size = max(2 * BLOCK_ROWS, CHUNK_CELLS // max(1, len(names)))
            # Rows a few cache lines longer than a power of two do not evict each other.
            buffer = np.zeros((max(1, len(names)), min(size, stop - start) | 8))
            block = Block.of(buffer.T)
            for at in range(start, stop, size):
                part = slice(at, min(at + size, stop))
                for row, column in zip(buffer, columns, strict=False):
                    row[: part.stop - at] = column[part]
                run(block, part)
            return None

        spread(run_share, range(0, self.n_rows, share), threads)


def rows_of(dataset: Dataset) -> Rows:
    names = (feature.name for feature in dataset.features)
    return Rows(dict(zip(names, dataset.columns, strict=True)), len(dataset))
