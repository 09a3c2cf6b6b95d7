"""Reads the models that scikit-learn, LightGBM and XGBoost fit."""
