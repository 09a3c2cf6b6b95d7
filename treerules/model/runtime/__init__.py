"""Lowers a model to a program, and runs that on columns of rows."""
