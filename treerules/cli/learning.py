"""learn, distill and gains."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import treerules
from treerules.api.options import GainsArguments, LearnArguments, TableArguments
from treerules.cli.common import (
    AsJson,
    DataPath,
    ModelPath,
    Output,
    Weight,
    conclude,
    deliver,
    print_json,
    progress_bar,
    refuse_to_overwrite,
)
from treerules.cli.flags import with_flags
from treerules.common.errors import TreerulesError, require_choice

TargetColumn = Annotated[
    str, Option("--target", metavar="COLUMN", help="The column to predict.", show_default=False)
]


@with_flags(LearnArguments)
def learn(
    data: DataPath,
    target: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="The column to predict; with --start, that file's by default."
        ),
    ] = None,
    output: Output = None,
    start: Annotated[
        str | None,
        Option(metavar="FILE", help="Keep these rules, and grow those that say 'then learn'."),
    ] = None,
    weight: Weight = None,
    groups: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Keeps rows with one value, such as a customer's, in a fold."
        ),
    ] = None,
    validation: Annotated[
        str | None,
        Option(metavar="FILE", help="Rows to score on; rep and early stopping use them."),
    ] = None,
    frontier: Annotated[
        str | None,
        Option(metavar="FILE", help="Also write score against size, as .csv, .png, .svg or .pdf."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="With -o, give the summary as JSON.")] = False,
    *,
    options: dict[str, Any],
) -> None:
    """Learn rules from a table."""
    for destination in (output, frontier):
        refuse_to_overwrite(destination, data, validation, start)
    if target is None and start is None:
        raise TreerulesError("say what to predict, with --target COLUMN")
    if as_json and not output:
        raise TreerulesError("--json needs -o, since the rules would share its output")
    if frontier:
        require_choice(
            "the ending of --frontier",
            Path(frontier).suffix.lower(),
            (".csv", ".png", ".svg", ".pdf"),
        )
    options.setdefault("cross_validate", True)
    with progress_bar("Learning") as progress:
        model = treerules.learn(
            data,
            target=target,
            sample_weight=weight,
            groups=groups,
            validation=validation,
            start=start,
            progress=progress,
            **options,
        )
    deliver(model.to_text(), output)
    assert model.training is not None
    if frontier:
        deliver(_frontier(model, Path(frontier).suffix.lower()[1:]), frontier)
    if as_json:
        from treerules.learning.summary import summary_document

        print_json(summary_document(model.training, model.ruleset))
    else:
        print(model.summary(), file=sys.stderr)


def _frontier(model: Any, file_format: str) -> str | bytes:
    from treerules.exporters.pictures.plots import draw_curve, image_of
    from treerules.exporters.tables import write_csv

    if file_format == "csv":
        return write_csv([model.pruning_path[0]._fields, *model.pruning_path])
    points, metric, chosen = model.training.curve()
    return image_of(draw_curve(points, metric, chosen, in_pyplot=False), file_format)


@with_flags(TableArguments)
def distill(
    model: ModelPath,
    data: DataPath,
    output: Output = None,
    *,
    options: dict[str, Any],
) -> None:
    """Learn one small ruleset that imitates a larger model or an ensemble; by default, 20 rules."""
    refuse_to_overwrite(output, model, data)
    deliver(
        treerules.distill(treerules.load(model), data, **options).to_text(),
        output,
    )


@with_flags(GainsArguments)
def gains(
    data: DataPath,
    target: TargetColumn,
    where: Annotated[
        str | None, Option(help="Only the rows that meet conditions, such as 'age > 30'.")
    ] = None,
    weight: Weight = None,
    as_json: AsJson = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show each feature's entropy gain, gain ratio and Gini."""
    conclude(
        treerules.gains(data, target=target, where=where, sample_weight=weight, **options),
        as_json,
    )
