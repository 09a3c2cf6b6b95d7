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
from treerules.common.threads import thread_count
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
    contributions: Annotated[
        str | None,
        Option(metavar="FILE", help="Add what each feature adds, against the rows of this table."),
    ] = None,
    *,
    options: dict[str, Any],
) -> None:
    """Write the table with a prediction and a rule for each row.

    The output is CSV, unless its name ends in .tsv, .jsonl, .parquet or .xlsx.
    """
    from treerules.api.scoring import Scorer
    from treerules.data.files import read_batches
    from treerules.data.output import writer_for

    refuse_to_overwrite(output, model, data, contributions)
    if (fixed or to) and not reasons:
        raise TreerulesError(
            "--fixed and --to shape the change that --reasons gives; add --reasons"
        )
    scorer = Scorer(treerules.load(model), probabilities, reasons, fixed or (), to)
    if contributions:
        scorer.add_contributions(contributions, options)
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
    """Show why one row gets its prediction, and what would change it.

    For an ensemble, it shows what each feature adds, against the other rows of the table.
    """
    from treerules.data.encoding import Encoder
    from treerules.data.files import read_batches
    from treerules.review.explain_ordered import explainer_for

    loaded, n_before = treerules.load(model), 0
    if row < 1:
        raise DataError(f"there is no row {row}; the first row below the header is 1")
    if loaded.program.groups:
        if fixed:
            raise TreerulesError("an ensemble is explained by contributions, so leave out --fixed")
        return conclude(_contributions(loaded, data, row, to, options), as_json)
    explainer = explainer_for(loaded.program, fixed or (), to)
    for table in read_batches(data, read_options(options)):
        if row <= n_before + table.n_rows:
            rows = Encoder(loaded.program.features).rows(table)
            return conclude(
                next(explainer.explain(rows.only(slice(row - n_before - 1, row - n_before)))),
                as_json,
            )
        n_before += table.n_rows
    raise DataError(f"the table has only {n_before:,} rows, so there is no row {row}")


def _contributions(
    model: Any, data: str, row: int, label: str | None, options: dict[str, Any]
) -> Any:
    from treerules.api.tables import whole
    from treerules.review.contributions import Attributor

    rows = whole(data, model.program.features, options)
    if row > rows.n_rows:
        raise DataError(f"the table has only {rows.n_rows:,} rows, so there is no row {row}")
    attributor = Attributor(model.predictor, rows, thread_count(None))
    return attributor.contributions(rows.only(slice(row - 1, row)), label)
