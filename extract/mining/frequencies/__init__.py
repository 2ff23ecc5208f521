"""Read how often a reaction occurred with the drug and with placebo, from tables and from prose."""
