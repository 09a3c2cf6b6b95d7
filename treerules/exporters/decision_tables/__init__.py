"""Decision tables: a row for each rule and a column for each feature."""
