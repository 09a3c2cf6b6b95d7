"""Models that were made elsewhere."""

import os
from typing import Any, Unpack

from treerules.api.loading import load
from treerules.api.model import Model
from treerules.common.arguments import public
from treerules.common.files import PathLike
from treerules.common.options import settled
from treerules.importers.fitted.importer import FittedOptions
from treerules.importers.sql.importer import SqlImportOptions


@public
def from_sql(
    text: str,
    like: Model | PathLike | None = None,
    *,
    path: PathLike = "<sql>",
    **options: Unpack[SqlImportOptions],
) -> Model:
    """Reads a CASE expression, or one output of a SELECT. `path` names it in messages.

    `like` lends its target and its features' types, so that the two can be compared with `diff`.
    """
    from treerules.importers.sql.reader import read_sql

    own = settled(SqlImportOptions, options)
    like = load(like) if isinstance(like, str | os.PathLike) else like
    lent = like.content.spelled_out() if like else None
    return Model(read_sql(text, own, lent, os.fspath(path)))


@public
def from_model(fitted: Any, **options: Unpack[FittedOptions]) -> Model:
    """A fitted scikit-learn, LightGBM or XGBoost model, or a model file, as exact rules."""
    from treerules.importers.fitted.importing import import_fitted

    if isinstance(own := getattr(fitted, "model_", None), Model):
        return own
    return Model(import_fitted(fitted, settled(FittedOptions, options)))
