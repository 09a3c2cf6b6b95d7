"""Tables too large for memory, made once and kept: the same rows on every run."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet

N_FEATURES, ROWS_IN_A_FILE = 20, 2_000_000


def rows_of(n_rows: int, seed: int, is_rare: bool = False) -> dict[str, Any]:
    """Half the columns matter. A rare event is one row in 20,000."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((N_FEATURES, n_rows), np.float32)
    odds = 1.5 * x[0] - x[1] + x[2] * x[3] + np.abs(x[4]) + np.sin(2 * x[5]) - 0.8
    odds += 0.3 * x[6:10].sum(axis=0)
    odds = odds - 13.0 if is_rare else 1.5 * odds
    label = (rng.random(n_rows) < 1 / (1 + np.exp(-odds))).astype(np.int32)
    return {f"x{at}": column for at, column in enumerate(x)} | {"label": label}


def folder_of(root: Path, n_rows: int, kind: str = "plain") -> Path:
    """`kind` is plain, rare, or the column that all the rows are sorted by."""
    folder = root / f"{kind}-{n_rows}"
    if not folder.exists():
        (draft := folder.with_suffix(".draft")).mkdir(parents=True, exist_ok=True)
        seeds = range(1, 1 + n_rows // ROWS_IN_A_FILE)
        parts: Any = (pa.table(rows_of(ROWS_IN_A_FILE, seed, kind == "rare")) for seed in seeds)
        if kind not in ("plain", "rare"):
            whole = pa.concat_tables(parts).sort_by(kind)
            parts = (whole[at : at + ROWS_IN_A_FILE] for at in range(0, n_rows, ROWS_IN_A_FILE))
        for at, part in enumerate(parts):
            path = draft / f"{at:03}.parquet"
            pyarrow.parquet.write_table(part, path, row_group_size=250_000, use_dictionary=False)
        draft.rename(folder)
    return folder
