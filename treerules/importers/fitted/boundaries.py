"""The exact float64 at which a library's comparison flips, whatever it rounds and scales first."""

from collections.abc import Callable

import numpy as np

from treerules.common.arrays import Array

_INFINITY = np.array(np.inf).view(np.int64)


def _float_at(rank: Array) -> Array:
    """Floats in order, numbered from zero both ways."""
    return np.copysign(np.abs(rank).view(np.float64), rank)


def last_passing(passes: Callable[[Array], Array], count: int) -> Array:
    """For `count` tests that each pass up to some value: that value, or NaN if none passes."""
    low, high = np.full(count, -_INFINITY - 1), np.full(count, _INFINITY + 1)
    with np.errstate(all="ignore"):
        while (unsettled := low + 1 < high).any():
            middle = (low >> 1) + (high >> 1) + (low & high & 1)
            passed = passes(_float_at(middle))
            low, high = (
                np.where(unsettled & passed, middle, low),
                np.where(unsettled & ~passed, middle, high),
            )
    return np.where(low < -_INFINITY, np.nan, _float_at(low))


def shortened(threshold: float, below: float, above: float) -> float:
    """The threshold in the fewest digits that leave it between two values."""
    for digits in range(1, 17):
        short = float(f"{threshold:.{digits}g}")
        # On a fractional value itself, a float32 copy of the column might cross it.
        if below < short < above or (short == below and below.is_integer()):
            return short
    return threshold
