"""From a dataset to a pruned tree: the algorithms, and how each chooses its size."""
