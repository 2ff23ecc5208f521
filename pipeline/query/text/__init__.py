"""Search the prose of the labels."""
