"""Writes a model as code or as a table."""
