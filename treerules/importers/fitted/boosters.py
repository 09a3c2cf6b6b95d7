"""The table of boosting libraries, by the name of their package."""

from collections.abc import Sequence
from typing import Any, Protocol, Self

from treerules.importers.fitted.hints import Hints
from treerules.importers.fitted.lightgbm_models import LightGBMFile
from treerules.importers.fitted.neutral import FittedModel, Input
from treerules.importers.fitted.xgboost_models import XGBoostFile
from treerules.model.features import Label


class BoosterFile(Protocol):
    """A saved booster. `names` are those of the columns that it was fitted on."""

    @property
    def names(self) -> Sequence[str]: ...

    @classmethod
    def of_fitted(cls, model: Any) -> Self: ...

    @classmethod
    def of_document(cls, document: Any) -> Self | None:
        """From a file's JSON or text; None if that is another library's."""

    def model(
        self, inputs: Sequence[Input], labels: tuple[Label, ...], hints: Hints
    ) -> FittedModel: ...


BOOSTERS: dict[str, type[BoosterFile]] = {"xgboost": XGBoostFile, "lightgbm": LightGBMFile}
