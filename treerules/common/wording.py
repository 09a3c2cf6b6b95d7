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
