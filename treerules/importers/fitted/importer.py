"""Fitted models as an importer."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from treerules.common.errors import TreerulesError
from treerules.common.options import Option, settled
from treerules.data.options import ReadOptions
from treerules.importers.importer import Importer
from treerules.model.rule_model import RuleModel


def _categories(options: list[str]) -> dict[str, Any]:
    """From NAME=A,B,C, NAME=codes, or NAME and a JSON list."""
    found: dict[str, Any] = {}
    for option in options:
        name, _, text = option.partition("=")
        if not text or name in found:
            raise TreerulesError(f"--categories {option}: give NAME=A,B,C, once for each column")
        if text.startswith("["):
            try:
                found[name] = json.loads(text)
            except ValueError:
                raise TreerulesError(f"--categories {option}: this is not a JSON list") from None
            continue
        words = [word.strip() for word in text.split(",")]
        are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]*", word) for word in words)
        found[name] = text if text == "codes" else list(map(int, words)) if are_whole else words
    return found


class _Shared(ReadOptions, total=False):
    target: Annotated[str, Option("target", "For a fitted model: a name for what it predicts.")]
    feature_names: Annotated[
        Sequence[str] | None,
        Option(
            None,
            "For a fitted model: a name for each column that it was fitted on.",
            flag="--feature-name",
            metavar="NAME",
        ),
    ]
    categories: Annotated[
        Mapping[str, Any] | None,
        Option(
            None,
            "For a booster: a column's categories in the order of their codes, or 'codes' if it "
            "held those. On the command line, a list or JSON.",
            metavar="NAME=A,B,C",
            from_text=_categories,
        ),
    ]
    missing_value: Annotated[
        float | None,
        Option(
            None,
            "For XGBoost: the number that it read as missing; 0 for a sparse matrix.",
            metavar="NUMBER",
        ),
    ]


class FittedOptions(_Shared, total=False):
    table: Annotated[
        Any,
        Option(
            None,
            "The training data, in the form that the model was given it. It settles what the model "
            "does not record, and the rules are compared with the model on it.",
        ),
    ]
    shorten: Annotated[
        bool, Option(False, "Drop the digits of each threshold that make no difference on `table`.")
    ]
    simplify: Annotated[bool, Option(True, "Simplify a single tree, which changes no score.")]


class ModelFileOptions(_Shared, total=False):
    shorten: Annotated[
        str | None,
        Option(
            None,
            "For a fitted model: shorten thresholds, changing no row of this table.",
            metavar="DATA",
            is_input=True,
        ),
    ]


def _read(path: str, options: ModelFileOptions) -> RuleModel:
    from treerules.importers.fitted.importing import import_fitted

    table = options["shorten"]
    if options["from_table"] and not table:
        raise TreerulesError("--table only says which table of a database --shorten reads")
    given = {**options, "table": table, "shorten": bool(table)}
    return import_fitted(path, settled(FittedOptions, given))


MODEL_FILE = Importer("a model file", (), ModelFileOptions, _read)
