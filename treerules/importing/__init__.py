"""Models fitted by other libraries, as exact rules. Nothing is ever approximated."""
