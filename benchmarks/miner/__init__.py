"""Fit and cross-validate the weights of `pipeline mine`."""
