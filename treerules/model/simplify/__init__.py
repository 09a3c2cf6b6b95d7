"""Fewer and shorter rules that make the same decision on every possible row."""
