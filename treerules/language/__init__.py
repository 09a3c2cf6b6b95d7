"""The rule file: reading it into a ruleset, and writing it back."""
