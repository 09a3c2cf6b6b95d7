"""What is known about SQL engines: their dialects, their literals, and how to run a query."""
