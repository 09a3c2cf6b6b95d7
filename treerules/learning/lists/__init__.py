"""Searches for a better list of ordered rules, starting from a tree's."""
