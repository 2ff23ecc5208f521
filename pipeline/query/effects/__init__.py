"""Query the text triples: by condition, by label and by drug."""
