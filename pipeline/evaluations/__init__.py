"""Writing, opening and comparing evaluations, and the scores of other tools."""
