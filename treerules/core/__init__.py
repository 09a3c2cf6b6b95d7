"""The types and the set algebra that every stage shares. Imports nothing else of ours."""
