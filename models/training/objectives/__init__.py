"""The subclasses of `Objective` that embedding models share."""
