"""Strategies: rules grown within a person's own, and actions given to shares of the rows."""
