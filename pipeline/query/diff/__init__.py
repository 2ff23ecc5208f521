"""Compare two directories of tables."""
