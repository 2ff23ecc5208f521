"""The `survey` query."""
