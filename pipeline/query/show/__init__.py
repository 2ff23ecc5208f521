"""Describe one product and its label."""
