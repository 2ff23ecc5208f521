"""Readers of the reference files of the FDA and DailyMed."""
