"""`precedent` for an inductive split, in which a held-out head is known only by its given facts."""
