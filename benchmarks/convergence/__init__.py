"""Validation MRR against training time, for this project's ComplEx and for each peer's."""
