"""Models that were made elsewhere, as exact rules. Nothing is ever approximated."""
