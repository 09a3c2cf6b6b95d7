"""Chooses the number to print for a cut: short, and well inside the gap between two values."""

import numpy as np

from treerules.common.arrays import Array
from treerules.model.features import EXTENT, Kind

# A day, an hour, a minute, a second and a millisecond, in microseconds.
_TIME_STEPS = (86_400e6, 3600e6, 60e6, 1e6, 1e3)


def short_thresholds(below: Array, above: Array, is_whole: Array | bool) -> Array:
    """For each gap, the shortest decimal t in its middle half, so below <= t < above.

    The edges are avoided because a float32 copy of a fractional value may land either side of it.
    Between whole numbers the threshold is whole too.
    """
    with np.errstate(all="ignore"):
        low = np.where(np.isinf(below), above - 2 * np.maximum(np.abs(above), 1), below)
        high = np.where(np.isinf(above), below + 2 * np.maximum(np.abs(below), 1), above)
        middle = np.nan_to_num(low / 2 + high / 2, nan=0.0)
        reach = high / 4 - low / 4
        best = np.where(is_whole, np.floor(middle), middle)
        best = np.where((below <= best) & (best < above), best, below)
        # The middle half surely holds a multiple of this power of ten, and at most one of the next.
        exponent = np.floor(np.log10(2 * reach))
        for power in (exponent, exponent + 1):
            power = np.where(is_whole, np.maximum(power, 0), power)
            step = 10.0 ** np.abs(power)
            rounded = np.where(
                power < 0, np.rint(middle * step) / step, np.rint(middle / step) * step
            )
            # Beyond 1e22 a power of ten is not exact, so only text gives the nearest float.
            for at in np.flatnonzero((np.abs(power) > 22) & np.isfinite(rounded)):
                rounded[at] = float(f"{rounded[at]:.15g}")
            fits = (np.abs(rounded - middle) <= reach) & (below <= rounded) & (rounded < above)
            fits &= ~(is_whole & (high - low <= 1))
            best = np.where(fits, rounded, best)
    return np.asarray(best + 0.0)


def thresholds_for(kind: Kind, below: Array, above: Array, is_whole: Array | bool) -> Array:
    if kind is Kind.NUMBER:
        return short_thresholds(below, above, is_whole)
    middle = np.floor(below / 2 + above / 2)
    if kind is Kind.TIMESTAMP:
        best = middle
        for step in reversed(_TIME_STEPS):
            # One microsecond less, so that it is written as "before" a round time.
            rounded = np.ceil(middle / step - 0.5) * step - 1
            best = np.where((below <= rounded) & (rounded < above), rounded, best)
        middle = np.clip(best, EXTENT[kind][0] + 1, EXTENT[kind][1] - 2)
    return np.asarray(middle)
