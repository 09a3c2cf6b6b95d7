"""Tables in and out: files and data frames, what their columns mean, and CSV output."""
