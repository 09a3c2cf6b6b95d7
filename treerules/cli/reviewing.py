"""check, diff, simplify and fmt."""

import sys
from typing import Annotated, Any

import typer
from typer import Argument, Option

import treerules
from treerules.cli.common import (
    AsJson,
    DataOption,
    ModelPath,
    Output,
    TrueValues,
    Weight,
    conclude,
    deliver,
    print_json,
)
from treerules.cli.flags import reads_data
from treerules.common.errors import TreerulesError
from treerules.common.files import read_text

ModelPaths = Annotated[
    list[str], Argument(metavar="MODEL...", help="Rule files.", show_default=False)
]


def check(models: ModelPaths, as_json: AsJson = False) -> None:
    """Find overlaps, gaps, broken policies and needless parts, over every possible row."""
    results, is_unreadable = [], False
    for path in models:
        # An error in reading names the file already.
        place = ""
        try:
            model, place = treerules.load(path), f"{path}: "
            results.append(model.check())
        except TreerulesError as error:
            print(f"{place}{error}", file=sys.stderr)
            is_unreadable = True
    documents = [result.to_dict() for result in results] if as_json else []
    if documents:
        print_json(documents[0] if len(models) == 1 else documents)
    for result in () if as_json else results:
        print(result)
    raise typer.Exit(2 if is_unreadable else int(not all(results)))


@reads_data
def diff(
    old: Annotated[str, Argument(help="The earlier rule file.", show_default=False)],
    new: Annotated[str, Argument(help="The later one.", show_default=False)],
    data: DataOption = None,
    target: TrueValues = None,
    weight: Weight = None,
    as_json: AsJson = False,
    *,
    options: dict[str, Any],
) -> None:
    """Show where two models decide or score differently, by old rule and new rule."""
    result = treerules.load(old).diff(
        treerules.load(new), data, target, sample_weight=weight, **options
    )
    conclude(
        result,
        as_json,
        has_findings=result.has_differences,
    )


def simplify(
    model: ModelPath,
    keep: Annotated[
        str,
        Option(metavar="scores|labels", help="With labels, rules with different scores may merge."),
    ] = "scores",
    otherwise: Annotated[
        bool, Option("--otherwise", help="Fold the bulkiest label into 'otherwise'.")
    ] = False,
    form: Annotated[
        str | None,
        Option(metavar="exclusive|list", help="Convert to this form; by default, keep the form."),
    ] = None,
    output: Output = None,
) -> None:
    """Write the same decisions in fewer and shorter rules."""
    before = treerules.load(model)
    after = before.simplify(keep, otherwise, form)
    deliver(after.to_text(), output)
    print(
        f"{before.n_rules:,} rules with {before.n_conditions:,} conditions are now "
        f"{after.n_rules:,} with {after.n_conditions:,}",
        file=sys.stderr,
    )


def fmt(
    models: ModelPaths,
    check: Annotated[
        bool, Option("--check", help="Change nothing; exit with 1 if a file would change.")
    ] = False,
) -> None:
    """Lay rule files out in the standard way, in place, keeping comments and names."""
    texts = {path: read_text(path) for path in models}
    formatted = {path: treerules.parse(text, path).to_text() for path, text in texts.items()}
    changed = [path for path in texts if formatted[path] != texts[path].replace("\r\n", "\n")]
    for path in changed:
        if check:
            print(f"{path}: would be reformatted")
        else:
            deliver(formatted[path], path)
            print(f"{path}: reformatted", file=sys.stderr)
    raise typer.Exit(int(check and bool(changed)))
