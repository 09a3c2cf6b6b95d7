"""The table of criteria: each name that users give, and what it means to the kernel."""

from typing import NamedTuple

from treerules.learning.grow.layout import ABSOLUTE, ENTROPY, GINI, SQUARED


class Criterion(NamedTuple):
    """`code` chooses the kernel's impurity. One for numbers names the `loss` of its trees."""

    code: int
    loss: str | None = None
    by_gain_ratio: bool = False
    # Leaves predict medians, for which the kernel keeps a list of rows in the target's order.
    uses_medians: bool = False

    @property
    def is_for_numbers(self) -> bool:
        return self.loss is not None


CRITERIA = {
    "gini": Criterion(GINI),
    "entropy": Criterion(ENTROPY),
    "log_loss": Criterion(ENTROPY),
    "gain_ratio": Criterion(ENTROPY, by_gain_ratio=True),
    "squared_error": Criterion(SQUARED, "squared_error"),
    "absolute_error": Criterion(ABSOLUTE, "absolute_error", uses_medians=True),
}
