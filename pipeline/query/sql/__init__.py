"""Read-only SQL queries of the tables, the text triples and the links."""
