"""learn, distill and gains."""

import sys
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import Option

import treerules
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
    reads_data,
    refuse_to_overwrite,
    with_options,
)
from treerules.core.errors import TreerulesError, require_choice

T = TypeVar("T")
TargetColumn = Annotated[
    str, Option("--target", metavar="COLUMN", help="The column to predict.", show_default=False)
]
BinsOption = Annotated[
    list[str] | None, Option(metavar="N|COLUMN=EDGE,…", help="Bins for numbers in ID3; repeatable.")
]


def _selection(
    features: Annotated[
        list[str] | None,
        Option("--feature", metavar="COLUMN", help="Use only these columns; repeatable."),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Leave a column out; repeatable.")
    ] = None,
    categorical: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Read a column as categories; repeatable.")
    ] = None,
    number: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Read a column as numbers, even 007; repeatable."),
    ] = None,
    ordered: Annotated[
        list[str] | None,
        Option(metavar="COLUMN=LOW,…,HIGH", help="Categories with an order; repeatable."),
    ] = None,
    task: Annotated[str, Option(metavar="auto|classification|regression")] = "auto",
    exact_spelling: Annotated[
        bool, Option("--exact-spelling", help="Keep 'Basic' and 'basic' apart.")
    ] = False,
) -> None:
    """Only its signature is used."""


def _algorithm(
    algorithm: Annotated[str, Option(metavar="auto|id3|c45|cart")] = "auto",
    prune: Annotated[str, Option(metavar="auto|none|rep|pep|ebp|ccp")] = "auto",
    objective: Annotated[str, Option(metavar="auto|labels|scores")] = "auto",
    max_rules: Annotated[
        int | None, Option(help="The best model with at most this many rules.")
    ] = None,
    max_conditions: Annotated[
        int | None, Option(help="At most this many conditions in a rule.")
    ] = None,
    class_weight: Annotated[
        list[str] | None, Option(metavar="balanced|LABEL=WEIGHT", help="Repeatable.")
    ] = None,
    costs: Annotated[
        list[str] | None,
        Option(
            "--cost", metavar="TRUE:PREDICTED=COST", help="A mistake's cost, else 1; repeatable."
        ),
    ] = None,
    monotonic_cst: Annotated[
        list[str] | None,
        Option(
            "--monotone",
            metavar="COLUMN=1|-1",
            help="The last label's score never falls (1) or rises (-1) with it.",
        ),
    ] = None,
    weights_as: Annotated[
        str, Option(metavar="importance|counts", help="With counts, a weight of 3 is three rows.")
    ] = "importance",
    many_valued: Annotated[
        str,
        Option(metavar="auto|screen|keep", help="Whether columns of many categories are tested."),
    ] = "auto",
    outliers: Annotated[
        str, Option(metavar="auto|resist|keep", help="For extreme values of a number target.")
    ] = "auto",
    simplify: Annotated[bool, Option(help="Without it, one rule per leaf.")] = True,
    otherwise: Annotated[
        bool, Option("--otherwise", help="Fold the bulkiest label into 'otherwise'.")
    ] = False,
    criterion: Annotated[
        str, Option(help="gini, entropy, gain_ratio, squared_error or absolute_error.")
    ] = "auto",
    category_splits: Annotated[str, Option(metavar="auto|subsets|one_vs_rest|multiway")] = "auto",
    bins: BinsOption = None,
    max_depth: int | None = None,
    max_leaf_nodes: int | None = None,
    min_samples_split: Annotated[float, Option(help="Rows, or a fraction of them.")] = 2,
    min_samples_leaf: Annotated[float | None, Option(help="Rows, or a fraction of them.")] = None,
    min_impurity: Annotated[float, Option(help="Do not split a node purer than this.")] = 0.0,
    min_impurity_decrease: Annotated[float, Option(help="As in scikit-learn.")] = 0.0,
    min_gain: Annotated[float, Option(help="The least gain at a node.")] = 0.0,
    early_stopping: Annotated[
        bool, Option("--early-stopping", help="Refuse splits that do not help on held-out rows.")
    ] = False,
    validation: Annotated[
        str | None,
        Option(metavar="FILE", help="Rows to score on; rep and early stopping use them."),
    ] = None,
    validation_fraction: Annotated[
        float, Option(help="The share to hold out without a file.", show_default="1/3")
    ] = 1 / 3,
    ccp_alpha: Annotated[
        float | None, Option(help="The price of a leaf; without it, cross-validated.")
    ] = None,
    ccp_cost: Annotated[str, Option(metavar="auto|errors|impurity")] = "auto",
    cv: Annotated[int, Option(help="Folds.")] = 5,
    standard_errors: Annotated[
        float | None, Option(help="Take the smallest tree within this many of the best.")
    ] = None,
    cross_validate: Annotated[
        bool, Option(help="Score the whole procedure on held-out rows.")
    ] = True,
    confidence: Annotated[float, Option(help="For error-based pruning; lower prunes more.")] = 0.25,
    subtree_raising: bool = True,
    random_state: Annotated[int | None, Option(help="Chooses other folds.")] = None,
    n_jobs: Annotated[int | None, Option(help="Threads; by default, every core.")] = None,
) -> None:
    """Only its signature is used."""


def _pairs(
    entries: list[str],
    option: str,
    read: Callable[[str], T],
    split: Callable[[str, str], tuple[str, str, str]] = str.rpartition,
) -> dict[str, T]:
    try:
        parts = [split(entry, "=") for entry in entries]
        if all(mark for _, mark, _ in parts):
            return {name: read(value) for name, _, value in parts}
    except ValueError:
        pass
    raise TreerulesError(f"cannot read --{option} {' '.join(entries)}; see --help for its form")


def _edges(text: str) -> list[float | date]:
    return [
        date.fromisoformat(edge) if edge.count("-") == 2 else float(edge)
        for edge in text.split(",")
    ]


def _as_parameters(given: dict[str, Any]) -> dict[str, Any]:
    """From the command line's text to what Python takes."""
    parameters = dict(given)
    if entries := given.get("ordered"):
        parameters["ordered"] = _pairs(
            entries, "ordered", lambda text: text.split(","), str.partition
        )
    if entries := given.get("class_weight"):
        parameters["class_weight"] = (
            "balanced" if entries == ["balanced"] else _pairs(entries, "class-weight", float)
        )
    if entries := given.get("monotonic_cst"):
        parameters["monotonic_cst"] = _pairs(entries, "monotone", int)
    if entries := given.get("bins"):
        is_count = len(entries) == 1 and entries[0].isdecimal()
        parameters["bins"] = int(entries[0]) if is_count else _pairs(entries, "bins", _edges)
    if entries := given.get("costs"):
        parameters["costs"] = {}
        for mistake, cost in _pairs(entries, "cost", float).items():
            truth, _, said = mistake.partition(":")
            parameters["costs"].setdefault(truth, {})[said] = cost
    for name in ("min_samples_split", "min_samples_leaf"):
        if given.get(name, 0) >= 1 and given[name] % 1 == 0:
            parameters[name] = int(given[name])
    return parameters


@reads_data
@with_options(_selection, "selection")
@with_options(_algorithm, "algorithm_options")
def learn(
    data: DataPath,
    target: TargetColumn,
    output: Output = None,
    weight: Weight = None,
    groups: Annotated[
        str | None,
        Option(
            metavar="COLUMN", help="Keeps rows with one value, such as a customer's, in a fold."
        ),
    ] = None,
    frontier: Annotated[
        str | None,
        Option(metavar="FILE", help="Also write score against size, as .csv, .png, .svg or .pdf."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="With -o, give the summary as JSON.")] = False,
    *,
    algorithm_options: dict[str, Any],
    selection: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Learn rules from a table."""
    for destination in (output, frontier):
        refuse_to_overwrite(destination, data, algorithm_options.get("validation"))
    if as_json and not output:
        raise TreerulesError("--json needs -o, since the rules would share its output")
    if frontier:
        require_choice(
            "the ending of --frontier",
            Path(frontier).suffix.lower(),
            (".csv", ".png", ".svg", ".pdf"),
        )
    parameters = _as_parameters({"cross_validate": True} | algorithm_options | selection | reading)
    with progress_bar("Learning") as progress:
        model = treerules.learn(
            data,
            target=target,
            sample_weight=weight,
            groups=groups,
            progress=progress,
            **parameters,
        )
    deliver(model.to_text(), output)
    assert model.account is not None
    if frontier:
        deliver(_frontier(model, Path(frontier).suffix.lower()[1:]), frontier)
    if as_json:
        print_json(model.account.document(model.ruleset))
    else:
        print(model.summary(), file=sys.stderr)


def _frontier(model: Any, file_format: str) -> str | bytes:
    from treerules.draw.plots import draw_curve, image_of
    from treerules.emit.tables import write_csv

    if file_format == "csv":
        return write_csv([model.pruning_path[0]._fields, *model.pruning_path])
    points, metric, chosen = model.account.curve()
    return image_of(draw_curve(points, metric, chosen, in_pyplot=False), file_format)


@reads_data
def distill(
    model: ModelPath,
    data: DataPath,
    max_rules: Annotated[int, Option(help="At most this many rules.")] = 20,
    output: Output = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Learn one small ruleset that imitates a larger model or an ensemble."""
    refuse_to_overwrite(output, model, data)
    deliver(
        treerules.distill(treerules.load(model), data, max_rules=max_rules, **reading).to_text(),
        output,
    )


@reads_data
@with_options(_selection, "selection")
def gains(
    data: DataPath,
    target: TargetColumn,
    where: Annotated[
        str | None, Option(help="Only the rows that meet conditions, such as 'age > 30'.")
    ] = None,
    bins: BinsOption = None,
    weight: Weight = None,
    as_json: AsJson = False,
    *,
    selection: dict[str, Any],
    reading: dict[str, Any],
) -> None:
    """Show each feature's entropy gain, gain ratio and Gini."""
    parameters = _as_parameters({"bins": bins} | selection | reading)
    conclude(
        treerules.gains(data, target=target, where=where, sample_weight=weight, **parameters),
        as_json,
    )
