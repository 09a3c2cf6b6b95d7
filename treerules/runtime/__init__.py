"""Runs a plan on columns of rows."""
