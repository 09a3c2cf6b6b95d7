"""Runs exported code for real, on rows chosen to expose any disagreement with the model."""
