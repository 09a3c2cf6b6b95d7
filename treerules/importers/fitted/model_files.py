"""Opens a booster's model file, or says what it is instead."""

import json
import re
from pathlib import Path

from treerules.common.errors import TreerulesError
from treerules.common.files import PathLike, read_text
from treerules.importers.fitted.boosters import BOOSTERS
from treerules.importers.fitted.hints import Hints
from treerules.importers.fitted.neutral import FittedModel

_PICKLE = (
    "a pickle, which can run any code and so is never opened here; load it in Python if you trust "
    "it, and pass the model to treerules.from_model"
)
_AS_JSON = 'xgboost.Booster(model_file=FILE).save_model("model.json")'
# How each kind of file that cannot be read begins.
_UNREADABLE = (
    (rb"\x80[\x02-\x05]|\x78[\x01\x5e\x9c\xda]|\x1f\x8b", _PICKLE),
    (
        rb"binf|CONFIG-offset:|(?=.{0,8}\x00).{136,200}\x00(gbtree|dart|gblinear)",
        "in XGBoost's old binary format; with XGBoost 3.0 or older, the last to read it, save it "
        f"again as JSON: {_AS_JSON}",
    ),
    (
        rb"\{[LlIiU][\x00-\x20]",
        f"in XGBoost's binary format, UBJSON; save it again with a .json name: {_AS_JSON}",
    ),
    (
        rb'booster\[0\]|\s*\[\s*\{\s*"nodeid"',
        "from XGBoost's dump_model, which leaves out the objective and the base score; "
        'save the model with save_model("model.json")',
    ),
)


def read_file(path: PathLike, hints: Hints) -> FittedModel:
    if Path(path).is_file():
        with Path(path).open("rb") as opened:
            start = opened.read(256)
        for pattern, kind in _UNREADABLE:
            if re.match(pattern, start, re.DOTALL):
                raise TreerulesError(f"{path} is {kind}")
    text = read_text(path).lstrip()
    try:
        document = text if text.startswith("tree") else json.loads(text)
        (file,) = filter(None, (own.of_document(document) for own in BOOSTERS.values()))
        inputs = hints.inputs(file.names)
        model = file.model(inputs, (), hints).named(inputs)
        _require_well_formed(model)
    except TreerulesError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, ArithmeticError):
        raise TreerulesError(
            f"{path} is not a whole LightGBM model (text or JSON) or XGBoost model (JSON); "
            "save it again with the library's save_model"
        ) from None
    return model


def _require_well_formed(model: FittedModel) -> None:
    for tree in model.trees:
        inner, size = tree.left >= 0, len(tree.left)
        children, columns = (tree.left[inner], tree.right[inner]), tree.column[inner]
        lengths = set(map(len, (tree.right, tree.threshold, tree.missing_left, tree.values)))
        is_inside = (
            all(((own > 0) & (own < size)).all() for own in children)
            and ((columns >= 0) & (columns < len(model.inputs))).all()
        )
        if lengths != {size} or not is_inside or not 0 <= tree.total < len(model.base):
            raise ValueError
    if not model.trees:
        raise ValueError
