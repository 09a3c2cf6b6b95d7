"""predict and explain."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import Annotated, Any, BinaryIO

from typer import Option

import treerules
from treerules.cli.common import (
    AsJson,
    DataPath,
    ModelPath,
    Output,
    conclude,
    progress_bar,
    refuse_to_overwrite,
)
from treerules.cli.flags import reads_data
from treerules.common.errors import DataError, TreerulesError
from treerules.common.files import replacing
from treerules.data.options import read_options

Fixed = Annotated[
    list[str] | None,
    Option(metavar="FEATURE", help="A feature that a change may not touch; repeatable."),
]
Wanted = Annotated[
    str | None, Option("--to", metavar="LABEL", help="The label that a change must give.")
]


@contextmanager
def _whole_or_nothing(output: str | None) -> Iterator[BinaryIO]:
    if output not in (None, "-"):
        with replacing(str(output)) as draft, draft.open("wb") as file:
            yield file
        return
    with TemporaryFile() as spool:
        yield spool
        spool.seek(0)
        shutil.copyfileobj(spool, sys.stdout.buffer, 1 << 20)


@reads_data
def predict(
    model: ModelPath,
    data: DataPath,
    output: Output = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add each label's score.")
    ] = False,
    reasons: Annotated[
        bool, Option("--reasons", help="Add each row's reason, and its smallest change.")
    ] = False,
    fixed: Fixed = None,
    to: Wanted = None,
    *,
    options: dict[str, Any],
) -> None:
    """Write the table with a prediction and a rule for each row.

    The output is CSV, unless its name ends in .tsv, .jsonl, .parquet or .xlsx.
    """
    from treerules.api.scoring import Scorer
    from treerules.data.files import read_batches
    from treerules.data.output import writer_for

    refuse_to_overwrite(output, model, data)
    if (fixed or to) and not reasons:
        raise TreerulesError(
            "--fixed and --to shape the change that --reasons gives; add --reasons"
        )
    scorer = Scorer(treerules.load(model), probabilities, reasons, fixed or (), to)
    with (
        _whole_or_nothing(output) as file,
        writer_for(output, file) as writer,
        progress_bar("Predicting", None) as progress,
    ):
        scorer.write(read_batches(data, read_options(options)), writer, progress)


@reads_data
def explain(
    model: ModelPath,
    data: DataPath,
    row: Annotated[
        int,
        Option(metavar="N", help="Which row: 1 is the first below the header.", show_default=False),
    ],
    fixed: Fixed = None,
    to: Wanted = None,
    as_json: AsJson = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show why one row gets its prediction, and what would change it."""
    from treerules.data.encoding import Encoder
    from treerules.data.files import read_batches
    from treerules.review.explain_ordered import explainer_for

    loaded, n_before = treerules.load(model), 0
    explainer = explainer_for(loaded.program, fixed or (), to)
    if row < 1:
        raise DataError(f"there is no row {row}; the first row below the header is 1")
    for table in read_batches(data, read_options(options)):
        if row <= n_before + table.n_rows:
            rows = Encoder(loaded.program.features).rows(table)
            return conclude(
                next(explainer.explain(rows.only(slice(row - n_before - 1, row - n_before)))),
                as_json,
            )
        n_before += table.n_rows
    raise DataError(f"{data} has only {n_before:,} rows, so there is no row {row}")
