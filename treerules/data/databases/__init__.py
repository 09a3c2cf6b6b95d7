"""Tables that stay where they live: in databases, in folders of Parquet, and on Spark."""
