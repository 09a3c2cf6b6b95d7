"""Plumbing that every part shares: errors, options, files, threads, templates and compiling."""
