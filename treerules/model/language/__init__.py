"""The rule file: reading it into a model, and writing it back."""
