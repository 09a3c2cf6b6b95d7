"""Sets of rows as bit masks, so that questions about every possible row have exact answers."""
