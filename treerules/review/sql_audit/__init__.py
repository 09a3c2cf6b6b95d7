"""Audits the CASE expressions in SQL files."""
