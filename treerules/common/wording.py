"""Counts and lists as messages give them."""

import math
from collections.abc import Sequence


def figure(number: float | None, form: str = ".4g") -> str:
    if number is None or math.isnan(number):
        return "–"
    is_count = form == ".4g" and (abs(number) >= 1000 or number % 1 == 0) and abs(number) < 1e15
    return f"{number:,.0f}" if is_count else f"{number:{form}}"


def plural(count: float, noun: str) -> str:
    return f"{figure(count)} {noun}" if count == 1 else f"{figure(count)} {noun}s"


def first_few(items: Sequence[str], most: int) -> str:
    return ", ".join(items if len(items) <= most else [*items[:most], "…"])


def and_more(items: Sequence[str], most: int, more: str = "more") -> str:
    listed = ", ".join(items[:most])
    return listed if len(items) <= most else f"{listed} and {len(items) - most:,} {more}"


def percent(share: float | None) -> str:
    """Never 0.0% or 100.0% for what is neither, and with more digits for a rare event."""
    if share is not None and 0 < share < 0.01:
        return f"{100 * share:.2g}%" if share >= 1e-6 else "<0.0001%"
    return ">99.9%" if share is not None and 0.9995 <= share < 1 - 1e-12 else figure(share, ".1%")
