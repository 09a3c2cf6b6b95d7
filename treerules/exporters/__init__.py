"""Writes a model as code, as a table or as a picture."""
