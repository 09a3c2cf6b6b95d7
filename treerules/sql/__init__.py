"""SQL in and out: the dialects, the writer, and the reader of CASE expressions."""
