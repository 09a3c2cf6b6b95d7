"""Reads a SQL CASE expression as rules."""
