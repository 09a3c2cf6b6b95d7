"""What a reviewer asks of a model. Answers about rules are exact over every possible row."""
