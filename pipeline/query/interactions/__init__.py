"""Query the interaction statements of the labels for each pair of requested drugs."""
